// The call tree. Nodes live in typed arrays; a Frame is made only for what comes into view.
// Nothing here recurses, since a stack may be a million deep.

import type { PackedTree, Value } from "./data";

/** The name of the root. */
export const ROOT = -1;

/** An amount of a value, and that of its base column, or 0. */
export interface Pair {
  base: number;
  own: number;
}

export type Width = (amounts: Pair) => number;

export class Tree {
  readonly parents: Int32Array;
  readonly names: Int32Array;
  readonly firstChild: Int32Array;
  readonly nextSibling: Int32Array;
  /** By column, then by node. */
  readonly self: Float64Array[];
  readonly total: Float64Array[];

  constructor(packed: PackedTree) {
    const size = packed.names.length + 1;
    this.parents = new Int32Array(size);
    this.names = new Int32Array(size).fill(ROOT);
    this.names.set(packed.names, 1);
    this.firstChild = new Int32Array(size);
    this.nextSibling = new Int32Array(size);
    for (let node = 1; node < size; node++) {
      const parent = node - packed.parent_steps[node - 1];
      this.parents[node] = parent;
      this.nextSibling[node] = this.firstChild[parent];
      this.firstChild[parent] = node;
    }
    this.self = packed.self.map((pairs) => addSparse(new Float64Array(size), pairs));
    this.total = this.self.map((self, column) => {
      const total = addSparse(self.slice(), packed.omitted[column]);
      for (let node = size - 1; node > 0; node--) total[this.parents[node]] += total[node];
      return total;
    });
  }

  /** The amounts of the stacks that hold a name which `matched` marks. */
  matchedAmounts(matched: boolean[], value: Value): Pair {
    const sum = { base: 0, own: 0 };
    const covered = new Uint8Array(this.names.length);
    for (let node = 1; node < covered.length; node++) {
      covered[node] = covered[this.parents[node]];
      if (!covered[node] && matched[this.names[node]]) {
        covered[node] = 1;
        addAmounts(sum, this.total, value, node);
      }
    }
    return sum;
  }
}

function addSparse(amounts: Float64Array, pairs: number[]): Float64Array {
  for (let i = 0, node = 0; i < pairs.length; i += 2) {
    node += pairs[i];
    amounts[node] += pairs[i + 1];
  }
  return amounts;
}

function addAmounts(sum: Pair, columns: Float64Array[], value: Value, node: number): Pair {
  sum.own += columns[value.column][node];
  if (value.base_column !== undefined) sum.base += columns[value.base_column][node];
  return sum;
}

/** What the frames of one graph share. */
export interface Source {
  tree: Tree;
  value: Value;
  width: Width;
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
  /** Of all that stands below it, with what was thinned away. */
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
    super(source, source.tree.names[node], parent);
    addAmounts(this.total, source.tree.total, source.value, node);
  }

  get self(): Pair {
    return addAmounts({ base: 0, own: 0 }, this.source.tree.self, this.source.value, this.node);
  }

  get childrenWidth(): number {
    return this.width - this.source.width(this.self);
  }

  protected findChildren(): Frame[] {
    const { firstChild, nextSibling } = this.source.tree;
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
    for (let node = 0; node < source.tree.names.length; node++) {
      const self = addAmounts({ base: 0, own: 0 }, source.tree.self, source.value, node);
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
    addAmounts(this.total, this.source.tree.self, this.source.value, leaf);
    if (next) this.stacks.push(leaf, next);
  }

  protected findChildren(): Frame[] {
    const { names, parents } = this.source.tree;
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
