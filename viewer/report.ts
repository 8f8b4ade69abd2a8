// The page: it owns what the user has chosen, and keeps the header, the graph and the table in step.

import { ALL_KINDS, changeColour, type Kind, kindColour, kindOf } from "./colours";
import { type FunctionChange, type Report, unpack, type Value } from "./data";
import { type Child, element, fill, Switch, span } from "./dom";
import { FlameGraph, type FlameOwner, type Look } from "./flame";
import { amount, growth, printable, share, signedAmount } from "./format";
import { CallerFrame, type Frame, NodeFrame, type Pair, ROOT, Tree, type Width } from "./frames";
import { figures, heading, notices, whyEmpty } from "./header";
import { escapeForSearch, matcherFor } from "./search";
import { comparisonTable, profileTable, type Table, verdict } from "./table";
import { Tooltip } from "./tooltip";

const WIDTHS: [string, Width][] = [
  ["Both", ({ base, own }) => base + own],
  ["Before", ({ base }) => base],
  ["After", ({ own }) => own],
];
/** How much of its colour a change within the noise keeps. */
const NOISE_STRENGTH = 0.12;

class Page implements FlameOwner {
  private readonly tree: Tree;
  private readonly invertedTree?: Tree;
  private readonly changes: Map<string, FunctionChange>;
  /** By name, while there is a search. */
  private matched?: boolean[];
  private fills: string[] = [];
  private dark = false;
  private root?: Frame;
  private table?: Table;

  private readonly values: Switch;
  private readonly direction = new Switch("Direction", ["Top down", "Inverted"], 0, () =>
    this.showGraph(),
  );
  private readonly widths = new Switch(
    "Width",
    WIDTHS.map(([label]) => label),
    0,
    () => this.showGraph(),
  );
  private readonly measure = new Switch("Colour", ["Total", "Self"], 0, () => this.flame.draw());
  private readonly changeControls = span(
    "controls",
    "Width",
    this.widths.element,
    "Colour",
    this.measure.element,
  );
  private readonly search = element("input", {
    id: "search",
    type: "search",
    placeholder: "Search by regular expression  ( / )",
    ariaLabel: "Search",
    spellcheck: false,
    oninput: () => this.showSearch(),
  });
  private readonly matchedShare = element("output", { id: "matched" });
  private readonly unzoom = element(
    "button",
    { id: "unzoom", onclick: () => this.flame.zoom(this.root) },
    "Reset zoom",
  );
  private readonly zoomText = element("span", { id: "zoom" });
  private readonly figures = element("dl", { id: "figures" });
  private readonly legend = element("div", { id: "legend" });
  private readonly empty = element("p", { id: "empty" });
  private readonly tablePanel = element("section", { id: "table", className: "panel" });
  private readonly flame = new FlameGraph(this);
  private readonly tooltip = new Tooltip();

  constructor(private readonly report: Report) {
    report.names = report.names.map((name) => printable(name) || "[unknown]");
    for (const change of report.comparison?.functions ?? []) change.name = printable(change.name);
    this.changes = new Map(report.comparison?.functions.map((change) => [change.name, change]));
    this.tree = new Tree(report.tree);
    this.invertedTree = report.inverted_tree && new Tree(report.inverted_tree);
    const names = report.values.map((value) => printable(value.name));
    this.values = new Switch("Value", names, report.first_value, () => this.showValue());

    const theme = element(
      "button",
      { id: "theme", onclick: () => this.setTheme(!this.dark) },
      "Theme",
    );
    document.body.append(
      element("header", {}, heading(report), this.figures),
      notices(report),
      element(
        "nav",
        {},
        names.length > 1 && this.values.element,
        this.direction.element,
        this.changeControls,
        span("spacer"),
        this.matchedShare,
        this.search,
        theme,
      ),
      element(
        "section",
        { id: "graph", className: "panel" },
        this.flame.element,
        this.empty,
        element("footer", {}, this.legend, this.zoomText, this.unzoom),
      ),
      this.tablePanel,
      this.tooltip.element,
    );
    document.onkeydown = (event) => this.onKey(event);
    const preference = matchMedia("(prefers-color-scheme: dark)");
    preference.onchange = () => this.setTheme(preference.matches);
    this.setTheme(preference.matches);
  }

  private get value(): Value {
    return this.report.values[this.values.chosen];
  }

  private get isChange(): boolean {
    return this.value.base_column !== undefined;
  }

  private get width(): Width {
    return WIDTHS[this.isChange ? this.widths.chosen : 0][1];
  }

  private get inverted(): boolean {
    return this.direction.chosen === 1;
  }

  private setTheme(dark: boolean): void {
    this.dark = dark;
    this.fills = [];
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    this.showValue();
  }

  private showValue(): void {
    const { report, value } = this;
    const onPick = (name: string) => this.toggleSearch(`^${escapeForSearch(name)}$`);
    const swatch = (name: number) => this.kindSwatch(kindOf(report, name));
    this.table = report.comparison
      ? comparisonTable(report.comparison, value.unit, onPick)
      : profileTable(report, value, swatch, onPick);
    fill(this.tablePanel, [this.table.element]);
    fill(this.figures, figures(report, value));
    fill(this.legend, this.legendItems());
    this.changeControls.hidden = !this.isChange;
    this.showGraph();
  }

  private showGraph(): void {
    const ready = this.inverted ? this.invertedTree : this.tree;
    const source = { tree: ready ?? this.tree, value: this.value, width: this.width };
    this.root = ready ? new NodeFrame(source) : CallerFrame.root(source);
    const isEmpty = !this.root.width;
    this.empty.textContent = isEmpty ? whyEmpty(this.report, this.value) : "";
    this.flame.element.hidden = isEmpty;
    this.flame.show(sameFrameUnder(this.root, this.flame.zoomedFrame));
    this.showSearch();
  }

  private showSearch(): void {
    const matches = this.search.value ? matcherFor(this.search.value) : undefined;
    this.matched = matches && this.report.names.map(matches);
    this.matchedShare.value = this.matched ? this.describeMatch(this.matched) : "";
    this.table?.filter(matches);
    this.flame.draw();
  }

  private describeMatch(matched: boolean[]): string {
    const { value } = this;
    const sum = this.tree.matchedAmounts(matched, value);
    const part = share(this.width(sum), this.root?.width ?? 0);
    const text = this.isChange
      ? `${amount(sum.base, value.unit)} → ${amount(sum.own, value.unit)}`
      : `${part} (${amount(sum.own, value.unit)})`;
    return `Matched ${this.report.tree.thinned_below ? "at least " : ""}${text}`;
  }

  private toggleSearch(text: string): void {
    this.search.value = this.search.value === text ? "" : text;
    this.showSearch();
  }

  private swatch(colour: string, hatched = false): HTMLElement {
    const swatch = span(hatched ? "swatch hatched" : "swatch");
    swatch.style.backgroundColor = colour;
    return swatch;
  }

  private kindSwatch(kind: Kind): HTMLElement {
    return this.swatch(kindColour(kind, this.dark), kind.hatched);
  }

  private legendItems(): Child[] {
    const { report, dark } = this;
    if (this.isChange) {
      const item = (change: number, label: string) =>
        span("", this.swatch(changeColour(change, dark)), label);
      const noise = report.comparison && item(NOISE_STRENGTH / 2, "within noise");
      return [item(1, "grew"), item(-1, "shrank"), noise];
    }
    const present = new Set(report.names.map((_, name) => kindOf(report, name)));
    return ALL_KINDS.map(
      (kind) => present.has(kind) && span("", this.kindSwatch(kind), kind.label),
    );
  }

  private label(frame: Frame): string {
    return frame.name === ROOT ? "all" : this.report.names[frame.name];
  }

  private changeFill(frame: Frame): string {
    const { base, own } = this.measure.chosen && !this.inverted ? frame.self : frame.total;
    const speed = 1 + (this.report.comparison?.drift ?? 0);
    const part = (own - base * speed) / Math.max(frame.total.base, frame.total.own);
    const isNoise = this.report.comparison && !this.changes.get(this.label(frame))?.significant;
    const strength = Math.sqrt(Math.abs(part)) * (isNoise ? NOISE_STRENGTH : 1.5);
    return changeColour(Math.sign(part) * strength, this.dark);
  }

  look(frame: Frame): Look {
    const label = this.label(frame);
    const kind = kindOf(this.report, frame.name);
    this.fills[frame.name] ??= kindColour(kind, this.dark, label);
    return {
      label,
      fill: this.isChange ? this.changeFill(frame) : this.fills[frame.name],
      hatched: kind.hatched ?? false,
      faded: this.matched !== undefined && !this.matched[frame.name],
    };
  }

  onPoint(frame: Frame | undefined, x: number, y: number): void {
    if (!frame) {
      this.tooltip.hide();
      return;
    }
    const { unit, total } = this.value;
    const row = (label: string, { base, own }: Pair) =>
      this.isChange
        ? [
            label,
            `${amount(base, unit)} → ${amount(own, unit)}`,
            signedAmount(own - base, unit),
            growth(base, own),
          ]
        : [label, amount(own, unit), share(own, total)];
    const rows = this.inverted
      ? [row(frame.depth > 1 ? "Through here" : "Self", frame.total)]
      : [row("Total", frame.total), row("Self", frame.self)];
    this.tooltip.show(x, y, this.label(frame), rows, frame.name !== ROOT && this.note(frame));
  }

  private note(frame: Frame): Child {
    const change = this.changes.get(this.label(frame));
    if (this.report.comparison) return change && `This function, in all: ${verdict(change)}`;
    const place = printable(this.report.places?.[frame.name] ?? "");
    return kindOf(this.report, frame.name).label + (place && ` · ${place}`);
  }

  onZoom(frame: Frame): void {
    this.unzoom.hidden = !frame.parent;
    this.zoomText.textContent = frame.parent
      ? `${share(frame.width, this.root?.width ?? 0)} in ${this.label(frame)}`
      : "Click to zoom · arrow keys move · i inverts";
  }

  private onKey(event: KeyboardEvent): void {
    if (event.key === "Escape") {
      if (event.target !== this.search && this.flame.zoomedFrame?.parent)
        this.flame.zoom(this.root);
      else this.toggleSearch("");
      this.flame.element.focus();
      return;
    }
    if (event.target === this.search || event.altKey || event.ctrlKey || event.metaKey) return;
    const actions: Partial<Record<string, () => void>> = {
      "/": () => this.search.select(),
      i: () => this.direction.next(),
      v: () => this.values.next(),
      t: () => this.setTheme(!this.dark),
    };
    const action = actions[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  focus(): void {
    this.flame.element.focus({ preventScroll: true });
  }
}

/** The frame that the same names lead to, so that a zoom outlasts a change of value; else the root. */
function sameFrameUnder(root: Frame, old?: Frame): Frame {
  const names = [];
  for (let frame = old; frame?.parent; frame = frame.parent) names.push(frame.name);
  let found: Frame | undefined = root;
  for (const name of names.reverse()) found = found?.children.find((child) => child.name === name);
  return found ?? root;
}

unpack<Report>(document.getElementById("data")?.textContent ?? "")
  .then((report) => new Page(report).focus())
  .catch((error) => {
    const advice = "It needs a browser from 2024 or later, and the whole file.";
    document.body.append(element("p", { id: "empty" }, `This report cannot be shown. ${advice}`));
    throw error;
  });
