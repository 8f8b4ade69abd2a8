// The table of functions, and beside it the callers, callees and source of one of them.

import { isDark } from "../colours";
import { type Control, chooser } from "../controls";
import { type Child, element, fill, span, swatch } from "../dom";
import { count } from "../format";
import { baseName } from "../labels";
import { Cache, greatest } from "../model/cache";
import type { FunctionRow, Profile } from "../model/profile";
import type { Scene } from "../scene";
import { matcherFor } from "../search";
import { type Column, nameCell, shareColumn, Table } from "../table";
import type { View } from "../view";
import { comparisonTable } from "./comparison_table";
import { sourceListing } from "./source_listing";

/** Few, so that the callees are in view under the callers. */
const FIRST_RELATIVES = 4;
const LOWER_BOUNDS = "The profile is thinned, so these are lower bounds.";

/** A function's name, between the colour of its kind and its place. */
export function functionColumn(
  { names }: Profile,
  title: string,
  onPick: (row: FunctionRow) => void,
): Column<FunctionRow> {
  const cell = (row: FunctionRow) => [
    swatch(names.fill(row.id, isDark()), names.kind(row.id).hatched),
    ...nameCell(names.labels, row.name, () => onPick(row), names.place(row.id)),
  ];
  return { title, className: "name", cell };
}

export class FunctionPanels {
  /** The chosen function or else, unless this is a comparison, the one with the most self. */
  shownName = "";
  private readonly list = element("section", { id: "functions", className: "panel" });
  private readonly title = element("h2");
  private readonly body = element("div", { className: "body" });
  private readonly detail: HTMLElement;
  readonly element: HTMLElement;
  private readonly tabs: Control;
  private readonly functions: Table<FunctionRow>;
  private readonly changes;
  private readonly listed = new Cache<void>();
  private readonly detailed = new Cache<void>();
  private whole = { total: 0, unit: "" };

  constructor(
    private readonly profile: Profile,
    private readonly view: View,
  ) {
    const { report, names } = profile;
    const columns = [
      shareColumn<FunctionRow>(
        "Self",
        (row) => row.self,
        () => this.whole,
      ),
      shareColumn<FunctionRow>(
        "Total",
        (row) => row.total,
        () => this.whole,
      ),
      functionColumn(profile, "Function", (row) => this.pick(row)),
    ];
    this.functions = new Table(columns, columns[0]);
    this.changes =
      report.comparison &&
      comparisonTable(names.labels, report.values[0].unit, (row) => this.pick(row));
    this.list.append((this.changes ?? this.functions).element);
    this.tabs = chooser(view, "detail", "Detail", [
      ["", "Source"],
      ["calls", "Calls"],
    ]);
    const top = element("nav", {}, this.title, this.tabs.element);
    this.detail = element("section", { id: "detail", className: "panel" }, top, this.body);
    this.element = element("div", { className: "below" }, this.list, !this.changes && this.detail);
  }

  show(scene: Scene): void {
    const { profile, view } = this;
    const { value, selection, dark } = scene;
    const { comparison, values } = profile.report;
    const chosen =
      profile.names.find(view.get("function")) === undefined ? "" : view.get("function");
    const rows = comparison ? [] : profile.functions(value, selection);
    this.whole = {
      total: profile.amounts(value, selection).net.total[0],
      unit: values[value].unit,
    };
    const first = comparison?.functions[0] ?? (chosen ? undefined : this.hottest(rows));
    this.shownName = chosen || (first?.name ?? "");
    this.element.hidden = view.has("hide", "table") || !(comparison?.functions ?? rows).length;
    this.listed.get([value, selection, dark, view.get("search")], () => this.showList(scene, rows));
    (this.changes ?? this.functions).mark(comparison ? chosen : this.shownName);
    this.tabs.update();
    if (!comparison)
      this.detailed.get([value, selection, dark, this.shownName, view.get("detail")], () =>
        this.showDetail(scene),
      );
  }

  /** Of those that the search finds, if it finds any. */
  private hottest(rows: FunctionRow[]): FunctionRow | undefined {
    const search = this.view.get("search");
    const matches = matcherFor(search);
    const found = search ? rows.filter(({ name }) => matches(name)) : rows;
    return greatest(found.length ? found : rows, ({ id, self }) =>
      this.profile.names.kind(id).hatched ? 0 : Math.abs(self),
    );
  }

  private pick({ name }: { name: string }): void {
    const isAbout = this.view.get("graph").startsWith("call");
    this.view.set({ function: name, ...(isAbout && { zoom: "" }) });
  }

  private showList({ value, selection }: Scene, rows: FunctionRow[]): void {
    const { comparison, values, tree } = this.profile.report;
    const matches = matcherFor(this.view.get("search"));
    const matching = <Row extends { name: string }>(all: Row[]) =>
      all.filter(({ name }) => matches(name));
    const remark = (shown: unknown[], unlisted: number) => {
      if (tree.thinned_below && !selection.isWhole) return LOWER_BOUNDS;
      if (unlisted > 0) return `${count(unlisted)} smaller functions are not in this page.`;
      return shown.length ? "" : "No function matches.";
    };
    if (comparison) {
      const shown = matching(comparison.functions);
      this.changes?.show(
        shown,
        remark(shown, comparison.function_count - comparison.functions.length),
      );
    } else {
      const shown = matching(rows);
      this.functions.show(shown, remark(shown, (values[value].function_count ?? 0) - rows.length));
    }
  }

  private showDetail(scene: Scene): void {
    const { names } = this.profile;
    const name = names.find(this.shownName);
    this.detail.hidden = name === undefined;
    if (name === undefined) return;
    this.title.title = this.shownName;
    const parts = names.labels.parts(this.shownName);
    fill(this.title, [parts.name, span("quiet", parts.file || baseName(names.place(name)))]);
    const source = sourceListing(scene, name);
    const listing = !this.view.get("detail") && source;
    this.tabs.element.hidden = !source;
    fill(this.body, listing ? [listing] : this.relatives(scene, name));
    const hottest = this.body.querySelector<HTMLElement>(".hottest");
    if (listing && hottest) listing.scrollTop = hottest.offsetTop - listing.clientHeight / 2;
  }

  private relatives({ value, selection }: Scene, name: number): Child[] {
    const { profile } = this;
    const { parents, names } = profile.tree;
    const { net } = profile.amounts(value, selection);
    const table = (title: string, keyOf: (node: number) => number) => {
      const total = shareColumn<FunctionRow>(
        "Total",
        (row) => row.total,
        () => this.whole,
      );
      const columns = [total, functionColumn(profile, title, (row) => this.pick(row))];
      const rows = profile
        .rowsOf(net, keyOf)
        .filter(({ id }) => !id || profile.names.isFunction(id));
      const remark = profile.report.tree.thinned_below ? LOWER_BOUNDS : rows.length ? "" : "None";
      const made = new Table(columns, total, FIRST_RELATIVES).show(rows, remark);
      made.id = title.toLowerCase();
      return made;
    };
    return [
      table("Callers", (node) => (names[node] === name ? names[parents[node]] : -1)),
      table("Callees", (node) => (names[parents[node]] === name ? names[node] : -1)),
    ];
  }
}
