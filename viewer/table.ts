// The table of functions, for one profile or for a comparison.

import type { Comparison, FunctionChange, Report, Value } from "./data";
import { type Child, element, fill, span } from "./dom";
import { amount, count, growth, share, signedAmount } from "./format";
import type { Matcher } from "./search";

const PAGE = 100;

interface Column<Row> {
  title: string;
  className: string;
  cell(row: Row): Child[];
  /** Rows with a greater key come first. */
  key?(row: Row): number;
}

export interface Table {
  readonly element: HTMLElement;
  /** Shows only the functions that match. */
  filter(matches?: Matcher): void;
}

class SortedTable<Row extends { name: string }> implements Table {
  readonly element = element("div", { id: "functions" });
  private matches?: Matcher;
  private limit = PAGE;

  /** Without `order` the rows stay as given. `unlisted` more functions are not in the page. */
  constructor(
    private readonly rows: Row[],
    private readonly columns: Column<Row>[],
    private readonly unlisted: number,
    private order?: Column<Row>,
  ) {}

  filter(matches?: Matcher): void {
    this.matches = matches;
    this.limit = PAGE;
    this.render();
  }

  private render(): void {
    const rows = this.rows.filter((row) => this.matches?.(row.name) ?? true);
    const key = this.order?.key;
    if (key) rows.sort((a, b) => key(b) - key(a) || (a.name < b.name ? -1 : 1));
    const line = (row: Row) =>
      element(
        "tr",
        {},
        ...this.columns.map(({ className, cell }) => element("td", { className }, ...cell(row))),
      );
    const head = element("tr", {}, ...this.columns.map((column) => this.heading(column)));
    const body = element("tbody");
    for (const row of rows.slice(0, this.limit)) body.append(line(row));
    fill(this.element, [element("table", {}, element("thead", {}, head), body), this.foot(rows)]);
  }

  private heading(column: Column<Row>): HTMLElement {
    const onclick = () => {
      this.order = column;
      this.render();
    };
    const { className, title, key } = column;
    const ariaSort = column === this.order ? "descending" : null;
    const content = key ? element("button", { onclick }, title) : title;
    return element("th", { className, ariaSort, scope: "col" }, content);
  }

  private foot(rows: Row[]): Child {
    const onclick = () => {
      this.limit *= 5;
      this.render();
    };
    if (rows.length > this.limit)
      return element(
        "p",
        {},
        element("button", { onclick }, `${count(rows.length - this.limit)} more`),
      );
    if (this.unlisted)
      return element("p", {}, `${count(this.unlisted)} smaller functions are not in this page.`);
    return (
      !rows.length && element("p", {}, this.matches ? "No function matches." : "No functions.")
    );
  }
}

function nameColumn<Row extends { name: string }>(
  onPick: (name: string) => void,
  mark: (row: Row) => Child = () => null,
): Column<Row> {
  return {
    title: "Function",
    className: "name",
    cell: (row) => [
      mark(row),
      element("button", { title: row.name, onclick: () => onPick(row.name) }, row.name),
    ],
  };
}

export function profileTable(
  report: Report,
  value: Value,
  swatch: (name: number) => Child,
  onPick: (name: string) => void,
): Table {
  const rows = (value.functions ?? []).map(([id, self, total]) => {
    return { id, name: report.names[id], self, total };
  });
  type Row = (typeof rows)[number];
  const measure = (title: string, field: "self" | "total"): Column<Row> => ({
    title,
    className: "measure",
    key: (row) => Math.abs(row[field]),
    cell: (row) => {
      const bar = element("i");
      bar.style.width = `${Math.min(100, 100 * Math.abs(row[field] / value.total) || 0)}%`;
      const text = amount(row[field], value.unit);
      return [
        span("amount", text),
        span("share", share(row[field], value.total)),
        span("bar", bar),
      ];
    },
  });
  const place: Column<Row> = {
    title: "Where",
    className: "place",
    cell: (row) => {
      const title = report.places?.[row.id] ?? "";
      return [element("span", { title }, title.slice(title.lastIndexOf("/") + 1))];
    },
  };
  const columns = [measure("Self", "self"), measure("Total", "total")];
  columns.push(nameColumn(onPick, (row) => swatch(row.id)));
  if (report.places?.some(Boolean)) columns.push(place);
  return new SortedTable(rows, columns, (value.function_count ?? 0) - rows.length, columns[0]);
}

export function verdict({ status, significant, self, total }: FunctionChange): string {
  if (status !== "same") return significant ? status : `${status}, within noise`;
  const least = Math.min(self.detectable ?? Infinity, total.detectable ?? Infinity);
  return least < 9.99 ? `within noise of ${Math.round(100 * least)}%` : "within noise";
}

export function comparisonTable(
  comparison: Comparison,
  unit: string,
  onPick: (name: string) => void,
): Table {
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
  columns.push(nameColumn(onPick));
  const { functions, function_count } = comparison;
  return new SortedTable(functions, columns, function_count - functions.length);
}
