// Call trees, in typed arrays. Nothing here recurses, since a stack may be a million deep.

import type { PackedTree } from "../data";

/** The name of the root. */
export const ROOT = -1;

/** Node 0 is the root, and a parent comes before its children. */
export class Tree {
  readonly firstChild: Int32Array;
  readonly nextSibling: Int32Array;

  constructor(
    readonly parents: Int32Array,
    readonly names: Int32Array,
  ) {
    this.firstChild = new Int32Array(names.length);
    this.nextSibling = new Int32Array(names.length);
    for (let node = 1; node < names.length; node++) {
      this.nextSibling[node] = this.firstChild[parents[node]];
      this.firstChild[parents[node]] = node;
    }
  }

  static unpack({ parent_steps, sites }: PackedTree): Tree {
    const parents = new Int32Array(sites.length + 1);
    const names = new Int32Array(sites.length + 1).fill(ROOT);
    names.set(sites, 1);
    for (let node = 1; node < parents.length; node++) parents[node] = node - parent_steps[node - 1];
    return new Tree(parents, names);
  }

  /** The names from a node outwards. */
  stack(node: number): number[] {
    const names = [];
    for (; node; node = this.parents[node]) names.push(this.names[node]);
    return names;
  }
}

export interface Cost {
  self: number;
  total: number;
}

/** One value's amounts, by node. */
export class Sums {
  readonly total: Float64Array;

  constructor(
    readonly tree: Tree,
    readonly self: Float64Array,
  ) {
    const total = self.slice();
    for (let node = self.length - 1; node > 0; node--) total[tree.parents[node]] += total[node];
    this.total = total;
  }

  /** Sums by a key below `limit`; a negative one is none. A stack counts once for each of its keys. */
  costs(limit: number, keyOf: (node: number) => number): Map<number, Cost> {
    const { parents, firstChild, nextSibling } = this.tree;
    const [self, total] = [new Float64Array(limit), new Float64Array(limit)];
    const outermost = new Int32Array(limit);
    const keys = new Int32Array(parents.length);
    for (let node = firstChild[0]; node; ) {
      const key = keyOf(node);
      keys[node] = key;
      if (key >= 0) self[key] += this.self[node];
      if (key >= 0 && !outermost[key]) {
        outermost[key] = node;
        total[key] += this.total[node];
      }
      let next = firstChild[node];
      for (; !next && node; node = parents[node]) {
        if (keys[node] >= 0 && outermost[keys[node]] === node) outermost[keys[node]] = 0;
        next = nextSibling[node];
      }
      node = next;
    }
    const costs = new Map<number, Cost>();
    for (let key = 0; key < limit; key++)
      if (self[key] || total[key]) costs.set(key, { self: self[key], total: total[key] });
    return costs;
  }

  /** The stacks that hold a wanted name, each cut after the outermost one. */
  upTo(isWanted: (name: number) => boolean): Sums {
    const { parents, names } = this.tree;
    const self = new Float64Array(names.length);
    const covered = new Uint8Array(names.length);
    for (let node = 1; node < names.length; node++) {
      covered[node] = covered[parents[node]];
      if (covered[node] || !isWanted(names[node])) continue;
      covered[node] = 1;
      self[node] = this.total[node];
    }
    return new Sums(this.tree, self);
  }
}

/** A tree that is made from another, node by node. */
export class Reshaping {
  readonly tree: Tree;
  readonly parents = [0];
  readonly names = [ROOT];
  /** By node of the other tree. */
  readonly nodeOf: Int32Array;
  private readonly children = new Map<number, number>();

  /** `step` gives the node for a frame of this name, whose caller has gone into `parent`. */
  constructor(from: Tree, step: (to: Reshaping, parent: number, name: number) => number) {
    this.nodeOf = new Int32Array(from.names.length);
    for (let node = 1; node < from.names.length; node++)
      this.nodeOf[node] = step(this, this.nodeOf[from.parents[node]], from.names[node]);
    this.tree = new Tree(Int32Array.from(this.parents), Int32Array.from(this.names));
    this.children.clear();
  }

  child(parent: number, name: number): number {
    const key = name * this.nodeOf.length + parent;
    let node = this.children.get(key);
    if (node === undefined) {
      node = this.names.push(name) - 1;
      this.parents.push(parent);
      this.children.set(key, node);
    }
    return node;
  }

  /** Moves the amounts of the other tree over. Those that land in the root are dropped. */
  carry(sums: Sums): Sums {
    const self = new Float64Array(this.names.length);
    for (let node = 1; node < this.nodeOf.length; node++)
      self[this.nodeOf[node]] += sums.self[node];
    self[0] = 0;
    return new Sums(this.tree, self);
  }
}
