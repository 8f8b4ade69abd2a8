// The report's data, unpacked, and the sums over any selection of it.

import type { Context, Launch, Report, Subject, Thread } from "../data";
import type { View } from "../view";
import { Cache } from "./cache";
import { type Facet, findFacets } from "./facets";
import { Names } from "./names";
import { ALL_TIME, Items, type Range, Rows } from "./rows";
import { byName } from "./shapes";
import { type Cost, type Reshaping, Sums, Tree } from "./tree";

/** By context and by thread: 1 if it passes the filters. */
export interface Kept {
  contexts: Uint8Array;
  threads: Uint8Array;
  /** The only GPU that passes, if one is chosen. */
  device?: number;
  isAll: boolean;
}

/** It stays the same object until the choices behind it change, and so does its `kept`. */
export interface Selection {
  /** An end that is the run's own is infinite. */
  range: Range;
  /** The same within the run. */
  shown: Range;
  kept: Kept;
  isNarrowed: boolean;
  isWhole: boolean;
}

/** Items have no state, and no label but that of their GPU. */
export function keepsItem(kept: Kept, { thread, device }: Subject & { device?: number }): boolean {
  return kept.threads[thread] === 1 && (device === undefined || device === (kept.device ?? device));
}

export interface FunctionRow extends Cost {
  id: number;
  name: string;
}

/** Of one value. A signed one is `own` less `base`, of which neither is negative. */
export interface Amounts {
  net: Sums;
  own: Sums;
  base?: Sums;
}

export class Profile {
  readonly names: Names;
  /** Its nodes are sites; those of `tree` are names. */
  readonly siteTree: Tree;
  readonly tree: Tree;
  readonly samples: Rows;
  readonly ranges: Items;
  readonly calls: Items;
  readonly commands: Items<Launch>;
  readonly resident: Items;
  readonly contexts: Context[];
  readonly threads: Thread[];
  readonly facets: Facet[];
  /** 0 if nothing has a time. */
  readonly duration: number;
  readonly whole: Selection;
  /** By sample. */
  readonly sampleNodes: Int32Array;
  readonly sampleContexts: Int32Array;

  private readonly naming?: Reshaping;
  private readonly kept = new Cache<Kept>();
  private readonly selection = new Cache<Selection>();
  private readonly sums = new WeakMap<Selection, Amounts[]>();
  private readonly tables = new WeakMap<Sums, FunctionRow[]>();

  constructor(readonly report: Report) {
    this.names = new Names(report);
    this.siteTree = Tree.unpack(report.tree);
    this.naming = this.names.areShared ? byName(this.siteTree, this.names) : undefined;
    this.tree = this.naming?.tree ?? this.siteTree;
    this.samples = new Rows(report.samples);
    this.ranges = new Items(report.ranges);
    this.calls = new Items(report.calls);
    this.commands = new Items(report.commands);
    this.resident = new Items(report.resident);
    this.contexts = report.contexts ?? [];
    this.threads = report.threads ?? [];
    this.facets = findFacets(this.contexts, this.threads);

    const nodes = new Int32Array(report.node_steps ?? []);
    for (let i = 1; i < nodes.length; i++) nodes[i] += nodes[i - 1];
    const subjects = new Int32Array(this.samples.subjects);
    this.sampleNodes = subjects.map((subject) => nodes[subject]);
    this.sampleContexts = subjects.map((subject) => report.subject_contexts?.[subject] ?? 0);
    const tables = [this.samples, this.ranges, this.calls, this.commands];
    const hasTimes = tables.some((rows) => rows.firstTimed < rows.length);
    this.duration = hasTimes ? (report.runs[0].duration_ns ?? 0) : 0;
    this.whole = this.selectionOf(ALL_TIME, this.keptBy([]));
  }

  /** The index of a value, or -1. */
  value(wanted: string): number {
    return this.report.values.findIndex(({ name }) => name === wanted);
  }

  /** The node of `tree` in which a sample ends. */
  nodeOf(row: number): number {
    return this.naming?.nodeOf[this.sampleNodes[row]] ?? this.sampleNodes[row];
  }

  contextOf(row: number): Context {
    return this.contexts[this.sampleContexts[row]];
  }

  select(view: View): Selection {
    const choices = this.facets.map(({ key }) => view.get(key));
    const kept = choices.some(Boolean)
      ? this.kept.get(choices, () => this.keptBy(choices))
      : this.whole.kept;
    const [from, to] = [Number(view.get("from")), Number(view.get("to"))];
    let range = {
      from: from > 0 && from < this.duration ? from : -Infinity,
      to: to > 0 && to <= this.duration ? to : Infinity,
    };
    if (range.from >= range.to) range = ALL_TIME;
    return this.selection.get([kept, range.from, range.to], () => {
      const selection = this.selectionOf(range, kept);
      return selection.isWhole ? this.whole : selection;
    });
  }

  selectionOf(range: Range, kept: Kept): Selection {
    const shown = { from: Math.max(range.from, 0), to: Math.min(range.to, this.duration) };
    const isNarrowed = Number.isFinite(range.from) || Number.isFinite(range.to);
    const isWhole = kept.isAll && !isNarrowed;
    return { range: this.samples.aligned(range), shown, kept, isNarrowed, isWhole };
  }

  amounts(value: number, selection: Selection): Amounts {
    const known = this.sums.get(selection) ?? [];
    this.sums.set(selection, known);
    known[value] ??= this.sum(value, selection);
    return known[value];
  }

  /** Over `siteTree`. */
  siteSums(value: number, { range, kept }: Selection): Sums {
    const { samples, sampleNodes, sampleContexts } = this;
    const self = new Float64Array(this.siteTree.names.length);
    const column = samples.columns[value];
    for (let row = 0; row < samples.length; row++)
      if (column[row] && kept.contexts[sampleContexts[row]])
        self[sampleNodes[row]] += samples.part(row, column[row], range);
    return new Sums(this.siteTree, self);
  }

  /** As `stackheat top` lists them, in no order. Of a thinned tree, a part has only lower bounds. */
  functions(value: number, selection: Selection): FunctionRow[] {
    const { names, tree } = this;
    const { net } = this.amounts(value, selection);
    const exact = selection.isWhole && this.report.values[value].functions;
    const keyOf = (node: number) => (names.isFunction(tree.names[node]) ? tree.names[node] : -1);
    const rows =
      this.tables.get(net) ??
      (exact
        ? exact.map(([site, self, total]) => this.row(names.nameOfSite[site], { self, total }))
        : this.rowsOf(net, keyOf));
    this.tables.set(net, rows);
    return rows;
  }

  /** `keyOf` gives the name under which a node counts, or -1. */
  rowsOf(sums: Sums, keyOf: (node: number) => number): FunctionRow[] {
    return Array.from(sums.costs(this.names.texts.length, keyOf), ([id, cost]) =>
      this.row(id, cost),
    );
  }

  private row(id: number, { self, total }: Cost): FunctionRow {
    return { id, name: this.names.text(id), self, total };
  }

  private sum(value: number, selection: Selection): Amounts {
    const given = this.report.tree.self?.map((self) => new Sums(this.tree, new Float64Array(self)));
    if (given) return { net: given[0], own: given[0], base: given[1] };
    const bySite = this.siteSums(value, selection);
    const net = this.naming?.carry(bySite) ?? bySite;
    if (!this.report.values[value].is_signed) return { net, own: net };
    const [own, base] = [1, -1].map(
      (sign) =>
        new Sums(
          this.tree,
          net.self.map((amount) => Math.max(sign * amount, 0)),
        ),
    );
    return { net, own, base };
  }

  private keptBy(choices: string[]): Kept {
    const chosen = this.facets.flatMap((facet, i) =>
      facet.choices.has(choices[i]) ? [{ facet, choice: choices[i] }] : [],
    );
    const passes = (context: Context, onlyThreads: boolean) =>
      Number(
        chosen.every(
          ({ facet, choice }) =>
            (onlyThreads && !facet.isOfThreads) || facet.keeps(context, choice),
        ),
      );
    return {
      contexts: Uint8Array.from(this.contexts, (context) => passes(context, false)),
      threads: Uint8Array.from(this.threads, (_, thread) => passes({ thread, labels: [] }, true)),
      device: chosen.flatMap(({ facet, choice }) =>
        facet.key === "label.gpu" ? Number(choice) : [],
      )[0],
      isAll: !chosen.length,
    };
  }
}
