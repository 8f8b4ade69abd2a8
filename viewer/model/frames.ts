// The frames of a flame graph. One is made only for what comes into view.

import { ROOT, type Sums } from "./tree";

/** An amount of a value, and that of its base, or 0. */
export interface Pair {
  base: number;
  own: number;
}

export type Width = (amounts: Pair) => number;

/** What the frames of one graph share. Both sums are over one tree. */
export interface Source {
  own: Sums;
  base?: Sums;
  width: Width;
}

function addAmounts(sum: Pair, source: Source, field: "self" | "total", node: number): Pair {
  sum.own += source.own[field][node];
  sum.base += source.base?.[field][node] ?? 0;
  return sum;
}

export abstract class Frame {
  readonly depth: number;
  readonly total: Pair = { base: 0, own: 0 };
  private sorted?: Frame[];

  constructor(
    protected readonly source: Source,
    readonly name: number,
    readonly parent?: Frame,
  ) {
    this.depth = parent ? parent.depth + 1 : 0;
  }

  get width(): number {
    return this.source.width(this.total);
  }

  /** The widest first. */
  get children(): Frame[] {
    this.sorted ??= this.findChildren()
      .filter((child) => child.width > 0)
      .sort((a, b) => b.width - a.width || a.name - b.name);
    return this.sorted;
  }

  abstract get self(): Pair;
  abstract get childrenWidth(): number;
  protected abstract findChildren(): Frame[];
}

/** One node of a tree. */
export class NodeFrame extends Frame {
  constructor(
    source: Source,
    private readonly node = 0,
    parent?: Frame,
  ) {
    super(source, source.own.tree.names[node], parent);
    addAmounts(this.total, source, "total", node);
  }

  get self(): Pair {
    return addAmounts({ base: 0, own: 0 }, this.source, "self", this.node);
  }

  get childrenWidth(): number {
    return this.width - this.source.width(this.self);
  }

  protected findChildren(): Frame[] {
    const { firstChild, nextSibling } = this.source.own.tree;
    const children = [];
    for (let node = firstChild[this.node]; node; node = nextSibling[node])
      children.push(new NodeFrame(this.source, node, this));
    return children;
  }
}

/** A frame of a tree turned upside down: the stacks that end alike, up to this caller. */
export class CallerFrame extends Frame {
  /** Pairs of nodes: where a stack ends, and its next caller. */
  private stacks: number[] = [];

  static root(source: Source): Frame {
    const root = new CallerFrame(source, ROOT);
    for (let node = 0; node < source.own.tree.names.length; node++) {
      const self = addAmounts({ base: 0, own: 0 }, source, "self", node);
      if (self.base || self.own) root.add(node, node);
    }
    return root;
  }

  get self(): Pair {
    return this.total;
  }

  get childrenWidth(): number {
    return this.children.reduce((sum, child) => sum + child.width, 0);
  }

  private add(leaf: number, next: number): void {
    addAmounts(this.total, this.source, "self", leaf);
    if (next) this.stacks.push(leaf, next);
  }

  protected findChildren(): Frame[] {
    const { names, parents } = this.source.own.tree;
    const callers = new Map<number, CallerFrame>();
    let caller: CallerFrame | undefined;
    for (let i = 0; i < this.stacks.length; i += 2) {
      const node = this.stacks[i + 1];
      if (caller?.name !== names[node]) {
        caller = callers.get(names[node]) ?? new CallerFrame(this.source, names[node], this);
        callers.set(names[node], caller);
      }
      caller.add(this.stacks[i], parents[node]);
    }
    this.stacks = [];
    return [...callers.values()];
  }
}
