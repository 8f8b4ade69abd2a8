// The table of a comparison.

import type { FunctionChange } from "../data";
import { span } from "../dom";
import { amount, growth, signedAmount } from "../format";
import type { Labels } from "../labels";
import { type Column, nameColumn, Table } from "../table";

export function verdict({ status, significant, self, total }: FunctionChange): string {
  if (status !== "same") return significant ? status : `${status}, within noise`;
  const least = Math.min(self.detectable ?? Infinity, total.detectable ?? Infinity);
  return least < 9.99 ? `within noise of ${Math.round(100 * least)}%` : "within noise";
}

export function comparisonTable(
  labels: Labels,
  unit: string,
  onPick: (row: FunctionChange) => void,
): Table<FunctionChange> {
  const direction = (excess: number) => (excess > 0 ? "grew" : "shrank");
  const measure = (title: string, field: "self" | "total"): Column<FunctionChange>[] => [
    {
      title: `${title} before`,
      className: "number",
      key: (row) => row[field].before,
      cell: (row) => [amount(row[field].before, unit)],
    },
    {
      title: `${title} change`,
      className: "change",
      key: (row) => Math.abs(row[field].change),
      cell: (row) => {
        const { before, after, change, excess, significant } = row[field];
        const parts = [
          span("amount", signedAmount(change, unit)),
          span("share", growth(before, after)),
        ];
        return [span(significant ? direction(excess) : "", ...parts)];
      },
    },
  ];
  const verdicts: Column<FunctionChange> = {
    title: "Verdict",
    className: "verdict",
    key: (row) => Number(row.significant),
    cell: (row) => [span(row.significant ? `pill ${row.status}` : "quiet", verdict(row))],
  };
  const columns = [...measure("Self", "self"), ...measure("Total", "total"), verdicts];
  return new Table([...columns, nameColumn(labels, "Function", onPick)]);
}
