// The lines of one function, with the amount of each.

import type { SourceFile } from "../data";
import { type Child, element } from "../dom";
import { amount, printable, share } from "../format";
import { greatest } from "../model/cache";
import type { Cost } from "../model/tree";
import type { Scene } from "../scene";

/** As many as src/report/sources.c embeds around a line. */
const CONTEXT_LINES = 6;

function fileRows(
  file: SourceFile,
  costs: Map<number, Cost>,
  whole: number,
  unit: string,
): Child[] {
  const remark = (text: string) =>
    element("tr", { className: "remark" }, element("td", { colSpan: 4 }, text));
  const [hottest, most] = greatest(costs, ([, { total }]) => total) ?? [];
  const near = new Set<number>();
  for (const line of costs.keys())
    for (let step = -CONTEXT_LINES; step <= CONTEXT_LINES; step++) near.add(line + step);
  const lines = file.lines.filter(([number]) => near.has(number));
  const rows = lines.flatMap(([number, text], i) => {
    const cost = costs.get(number);
    const cell = (className: string, content: Child) => element("td", { className }, content);
    const row = element(
      "tr",
      { className: number === hottest ? "hottest" : "" },
      cell("amount", cost && amount(cost.total, unit)),
      cell("share", cost && share(cost.total, whole)),
      cell("line", `${number}`),
      cell("code", text.split("\t").map(printable).join("\t")),
    );
    if (cost && most) row.style.setProperty("--share", `${10 + (45 * cost.total) / most.total}%`);
    return [i > 0 && lines[i - 1][0] < number - 1 && remark("⋮"), row];
  });
  const warning = file.is_newer ? " has changed since the run, so its lines may have moved" : "";
  return [remark(printable(file.path) + warning), ...rows];
}

/** Nothing if the page has none of its source. A line's amount includes what it calls. */
export function sourceListing(
  { profile, value, selection }: Scene,
  name: number,
): HTMLElement | undefined {
  const { report, names, siteTree } = profile;
  if (!report.sources) return undefined;
  const sums = profile.siteSums(value, selection);
  const body = element("tbody");
  for (const file of report.sources) {
    const lineOf = new Map(file.sites.filter(([site]) => names.nameOfSite[site] === name));
    if (!lineOf.size) continue;
    const lines = [...new Set(lineOf.values())];
    const keys = new Map([...lineOf].map(([site, line]) => [site, lines.indexOf(line)]));
    const byKey = sums.costs(lines.length, (node) => keys.get(siteTree.names[node]) ?? -1);
    const costs = new Map([...byKey].map(([key, cost]) => [lines[key], cost]));
    if (!costs.size) continue;
    for (const row of fileRows(file, costs, sums.total[0], report.values[value].unit))
      if (row) body.append(row);
  }
  return body.childElementCount
    ? element("div", { id: "source" }, element("table", {}, body))
    : undefined;
}
