/** Remembers one result, for as long as what it depends on stays the same. */
export class Cache<Result> {
  private last?: { keys: unknown[]; result: Result };

  get(keys: unknown[], compute: () => Result): Result {
    const { last } = this;
    if (last && keys.every((key, i) => key === last.keys[i])) return last.result;
    this.last = { keys, result: compute() };
    return this.last.result;
  }
}

/** The entry of a key, which is made if there is none. */
export function entry<Key, Item>(map: Map<Key, Item>, key: Key, make: () => Item): Item {
  let item = map.get(key);
  if (item === undefined) {
    item = make();
    map.set(key, item);
  }
  return item;
}

/** The first of the items that have the greatest measure. */
export function greatest<Item>(
  items: Iterable<Item>,
  measure: (item: Item) => number,
): Item | undefined {
  let best: Item | undefined;
  let most = -Infinity;
  for (const item of items) {
    const own = measure(item);
    if (best === undefined || own > most) [best, most] = [item, own];
  }
  return best;
}
