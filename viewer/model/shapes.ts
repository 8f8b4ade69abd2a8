// The ways in which a tree is folded and cut.

import type { Names } from "./names";
import { Reshaping, type Tree } from "./tree";

/** The longest cycle of calls that is recognised. */
const MAX_CYCLE = 100;

export function byName(tree: Tree, names: Names): Reshaping {
  return new Reshaping(tree, (to, parent, site) => to.child(parent, names.nameOfSite[site]));
}

/** A call of a function that is on the stack already goes back to that frame, and a library's calls
 * within itself go into the function by which it was entered. */
export function folded(
  tree: Tree,
  names: Names,
  recursion: boolean,
  libraries: boolean,
): Reshaping {
  const libraryOf = libraries ? names.texts.map((_, name) => names.library(name)) : [];
  return new Reshaping(tree, (to, parent, name) => {
    if (libraryOf[name] && libraryOf[name] === libraryOf[to.names[parent]]) return parent;
    for (let node = parent, i = 0; recursion && node && i < MAX_CYCLE; node = to.parents[node], i++)
      if (to.names[node] === name) return node;
    return to.child(parent, name);
  });
}

/** All that one function calls, from wherever it was called. */
export function under(tree: Tree, wanted: number): Reshaping {
  return new Reshaping(tree, (to, parent, name) =>
    parent || name === wanted ? to.child(parent, name) : 0,
  );
}
