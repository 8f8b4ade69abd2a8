// The first page: the flame graph, over the table of functions and the details of one of them.

import { ALL_KINDS, changeColour, type Kind, kindColour } from "../colours";
import { type Control, checkbox, chooser, searchBox } from "../controls";
import type { FunctionChange } from "../data";
import { type Child, element, fill, span, swatch } from "../dom";
import { FlameGraph, type FlameOwner, type Look } from "../flame";
import { amount, growth, share, signedAmount } from "../format";
import { whyEmpty } from "../header";
import { Cache } from "../model/cache";
import type { Frame, Pair } from "../model/frames";
import { ROOT } from "../model/tree";
import type { Page, Scene, Surroundings } from "../scene";
import { matcherFor } from "../search";
import { verdict } from "./comparison_table";
import { FunctionPanels } from "./function_panels";
import { frameAt, GRAPHS, type GraphKind, Graphs, pathTo } from "./graphs";

/** How much of its colour a change within the noise keeps. */
const NOISE_STRENGTH = 0.12;
const GRAPH_TITLES = ["Top down", "Inverted", "Callers", "Callees"];

export class FlamePage implements Page, FlameOwner {
  readonly element: HTMLElement;
  readonly keys: Page["keys"];
  private readonly flame = new FlameGraph(this);
  readonly focus = this.flame.element;
  private readonly graphs = new Graphs();
  private readonly panels: FunctionPanels;
  private readonly changes: Map<string, FunctionChange>;
  private readonly controls: Control[];
  private readonly changeControls = span("controls");
  private readonly matchedShare = element("output", { id: "matched" });
  private readonly zoomText = element("span", { id: "zoom" });
  private readonly unzoom = element("button", { id: "unzoom", className: "link" }, "Reset zoom");
  private readonly legend = element("div", { id: "legend" });
  private readonly empty = element("p", { id: "empty" });
  private readonly legendDrawn = new Cache<void>();
  private readonly sought = new Cache<void>();
  private readonly revealed = new Cache<void>();
  private readonly matches = new Cache<boolean[] | undefined>();
  private readonly matchText = new Cache<string>();

  // These are set by show(), before anything is drawn.
  private scene!: Scene;
  private kind: GraphKind = "";
  private chosen?: number;
  /** By name, while there is a search. */
  private matched?: boolean[];

  constructor({ profile, view }: Surroundings) {
    this.panels = new FunctionPanels(profile, view);
    this.changes = new Map(profile.report.comparison?.functions.map((each) => [each.name, each]));
    const settings = (kind: string) => ({
      zoom: "",
      ...(kind.startsWith("call") && { function: this.panels.shownName }),
    });
    const kinds = chooser(
      view,
      "graph",
      "Graph",
      GRAPHS.map((kind, i) => [kind, GRAPH_TITLES[i]]),
      settings,
    );
    const widths = chooser(view, "width", "Width", [
      ["", "Both"],
      ["before", "Before"],
      ["after", "After"],
    ]);
    const colours = chooser(view, "colour", "Colour", [
      ["", "Total"],
      ["self", "Self"],
    ]);
    const folds = ["recursion", "libraries"].map((item) =>
      checkbox(view, "fold", item, `Fold ${item}`),
    );
    const search = searchBox(view, "Search by regular expression");
    search.element.onkeydown = ({ key, shiftKey }) => {
      if (key === "Enter") this.flame.step((frame) => this.isMatch(frame), shiftKey ? -1 : 1);
    };
    search.element.onblur = () => this.scene.tooltip.hide();
    const hide = checkbox(view, "hide", "table", "Hide table");
    this.controls = [kinds, widths, colours, ...folds, hide, search];
    this.changeControls.append(
      span("controls", "Width", widths.element),
      span("controls", "Colour", colours.element),
    );
    this.unzoom.onclick = () => view.set({ zoom: "" });
    const choose = (graph: string) => view.set({ graph, ...settings(graph) });
    this.keys = {
      i: () => choose(this.kind === "inverted" ? "" : "inverted"),
      c: () => choose({ callers: "callees", callees: "" }[this.kind as string] ?? "callers"),
      r: () => view.toggle("fold", "recursion"),
      l: () => view.toggle("fold", "libraries"),
      f: () => view.toggle("hide", "table"),
    };
    const tools = [kinds.element, ...folds.map((fold) => fold.element), this.changeControls];
    const hidden = !profile.report.values.some(({ total, is_signed }) => total || is_signed);
    this.element = element(
      "div",
      { className: "page flame-page" },
      element(
        "section",
        { id: "graph", className: "panel" },
        element("nav", { hidden }, ...tools, span("spacer"), this.matchedShare, search.element),
        this.flame.element,
        this.empty,
        element("footer", { hidden }, this.legend, this.zoomText, this.unzoom, hide.element),
      ),
      this.panels.element,
    );
  }

  private get value() {
    return this.scene.profile.report.values[this.scene.value];
  }

  private get isInverted(): boolean {
    return this.kind === "inverted" || this.kind === "callers";
  }

  show(scene: Scene): void {
    this.scene = scene;
    const { profile, view } = scene;
    const { names, report } = profile;
    for (const control of this.controls) control.update();
    this.changeControls.hidden = !this.value.is_signed;
    this.legendDrawn.get([scene.value, scene.dark], () => fill(this.legend, this.legendItems()));
    const search = view.get("search");
    this.matched = this.matches.get([search], () =>
      search ? names.texts.map(matcherFor(search)) : undefined,
    );
    this.matchedShare.value = this.matchText.get([search, scene.selection, scene.value], () =>
      this.describeMatch(),
    );
    this.chosen = names.find(view.get("function"));
    this.panels.show(scene);

    this.kind = GRAPHS.find((kind) => kind === view.get("graph")) ?? "";
    const subject = names.find(this.panels.shownName) ?? ROOT;
    const root = this.graphs.root(scene, this.kind, subject);
    const zoomed = frameAt(root, view.get("zoom"));
    this.empty.textContent = root.width ? "" : whyEmpty(report, this.value);
    this.flame.element.hidden = !root.width;
    this.unzoom.hidden = !zoomed.parent;
    this.zoomText.textContent = zoomed.parent
      ? `${share(zoomed.width, root.width)} in ${names.labels.brief(names.text(zoomed.name))}`
      : root.width
        ? "Click a frame to zoom"
        : "";
    this.flame.show(zoomed, !search && !view.has("hide", "table"));
    this.sought.get([search, root], () => {
      if (search) this.flame.reveal((frame) => this.isMatch(frame));
    });
    this.revealed.get([this.chosen], () => {
      if (this.chosen) this.flame.reveal(({ name }) => name === this.chosen);
    });
  }

  private isMatch({ name }: Frame): boolean {
    return this.matched?.[name] ?? false;
  }

  private describeMatch(): string {
    const { matched } = this;
    if (!matched) return "";
    const { profile, value, selection } = this.scene;
    const { own, base } = profile.amounts(value, selection);
    const [after, before] = [own, base].map(
      (sums) => sums?.upTo((name) => matched[name]).total[0] ?? 0,
    );
    const { unit } = this.value;
    const text = base
      ? `${amount(before, unit)} → ${amount(after, unit)}`
      : `${share(after, own.total[0])} (${amount(after, unit)})`;
    return `Matched ${profile.report.tree.thinned_below ? "at least " : ""}${text}`;
  }

  private legendItems(): Child[] {
    const { profile, dark } = this.scene;
    if (this.value.is_signed) {
      const item = (change: number, label: string) =>
        span("", swatch(changeColour(change, dark)), label);
      const noise = profile.report.comparison && item(NOISE_STRENGTH / 2, "within noise");
      return [item(1, "grew"), item(-1, "shrank"), noise];
    }
    const { total } = profile.amounts(this.scene.value, profile.whole).own;
    const present = new Set<Kind>();
    for (let node = 1; node < total.length; node++)
      if (total[node]) present.add(profile.names.kind(profile.tree.names[node]));
    return ALL_KINDS.map(
      (kind) =>
        present.has(kind) && span("", swatch(kindColour(kind, dark), kind.hatched), kind.label),
    );
  }

  /** Only functions and the whole are tested, so a process or a thread goes by what it calls. */
  private isSignificant(frame: Frame): boolean {
    const { names, report } = this.scene.profile;
    const change = frame.parent
      ? this.changes.get(names.text(frame.name))
      : report.comparison?.total;
    if (change) return change.significant;
    return frame.depth <= 2 && frame.children.some((child) => this.isSignificant(child));
  }

  private changeFill(frame: Frame): string {
    const { profile, view, dark } = this.scene;
    const { comparison } = profile.report;
    const { base, own } =
      view.get("colour") === "self" && !this.isInverted ? frame.self : frame.total;
    const speed = 1 + (comparison?.drift ?? 0);
    const part = (own - base * speed) / Math.max(frame.total.base, frame.total.own);
    const isNoise = comparison && !this.isSignificant(frame);
    const strength = Math.sqrt(Math.abs(part)) * (isNoise ? NOISE_STRENGTH : 1.5);
    return changeColour(Math.sign(part) * strength, dark);
  }

  look(frame: Frame): Look {
    const { names } = this.scene.profile;
    const label = names.text(frame.name);
    return {
      spellings: () => names.labels.spellings(label),
      fill: this.value.is_signed ? this.changeFill(frame) : names.fill(frame.name, this.scene.dark),
      hatched: names.kind(frame.name).hatched ?? false,
      faded: this.matched !== undefined && !this.matched[frame.name],
      outlined: frame.name === this.chosen,
    };
  }

  onPoint(frame: Frame | undefined, x: number, y: number): void {
    const { profile, value, selection, tooltip } = this.scene;
    if (!frame) {
      tooltip.hide();
      return;
    }
    const { unit, is_signed } = this.value;
    const whole = profile.amounts(value, selection).own.total[0];
    const row = (label: string, { base, own }: Pair) =>
      is_signed
        ? [
            label,
            `${amount(base, unit)} → ${amount(own, unit)}`,
            signedAmount(own - base, unit),
            growth(base, own),
          ]
        : [label, amount(own, unit), share(own, whole)];
    const first = this.kind === "callers" ? "Total" : "Self";
    const rows = this.isInverted
      ? [row(frame.depth > 1 ? "Through here" : first, frame.total)]
      : [row("Total", frame.total), row("Self", frame.self)];
    tooltip.show(
      x,
      y,
      profile.names.text(frame.name),
      rows,
      frame.name !== ROOT && this.note(frame),
    );
  }

  private note({ name }: Frame): Child {
    const { names, report } = this.scene.profile;
    const change = this.changes.get(names.text(name));
    if (report.comparison) return change && `This function, in all: ${verdict(change)}`;
    const place = names.text(name).includes(`(${names.place(name)})`) ? "" : names.place(name);
    return [names.kind(name).label, place].filter(Boolean).join(" · ");
  }

  onZoom(frame: Frame): void {
    const { profile, view } = this.scene;
    // The graph of one function's callers or callees stays with that function.
    const picks = !this.kind.startsWith("call");
    const name = profile.names.isFunction(frame.name) ? profile.names.text(frame.name) : "";
    view.set({ zoom: pathTo(frame), ...(picks && { function: name }) });
  }
}
