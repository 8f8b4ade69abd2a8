// Who asked for memory. The innermost frame is mostly a container's allocator, which says nothing.

import { entry } from "./cache";
import type { FunctionRow, Profile, Selection } from "./profile";

const STANDARD_NAME = /^<?(?:std|__gnu_cxx|alloc|core|hashbrown)::/;
const STANDARD_LIBRARY = /^lib(?:c|stdc\+\+|c\+\+)[.-]/;

/** Each stack is the self of its innermost function that is not of the standard libraries of C, C++
 * and Rust, or else of its leaf. */
export function allocators(profile: Profile, value: number, selection: Selection): FunctionRow[] {
  const { names, tree } = profile;
  const known = new Map<number, boolean>();
  const isStandard = (name: number) =>
    entry(
      known,
      name,
      () =>
        (name > 0 && !names.isFunction(name)) ||
        STANDARD_NAME.test(names.text(name)) ||
        STANDARD_LIBRARY.test(names.library(name)),
    );
  const owners = new Int32Array(tree.names.length).fill(-1);
  for (let node = 1; node < owners.length; node++)
    owners[node] = isStandard(tree.names[node]) ? owners[tree.parents[node]] : tree.names[node];
  return profile
    .rowsOf(profile.amounts(value, selection).net, (node) =>
      owners[node] < 0 ? tree.names[node] : owners[node],
    )
    .filter(({ self }) => self > 0);
}
