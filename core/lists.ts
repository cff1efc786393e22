/** Adds an item to the list under its key. */
export function append<Key, Item>(lists: Map<Key, Item[]>, key: Key, item: Item): void {
  const list = lists.get(key);
  if (list) list.push(item);
  else lists.set(key, [item]);
}

/** The item under a key, which `create` makes and stores if there is none. */
export function getOrCreate<Key, Item>(
  items: { has(key: Key): boolean; get(key: Key): Item | undefined; set(key: Key, item: Item): unknown },
  key: Key,
  create: () => Item,
): Item {
  if (!items.has(key)) items.set(key, create());
  return items.get(key)!;
}

/** Binary search for the first item that `holds`, or else the length. It must hold for all the items after that. */
export function firstIndex<Item>(sorted: readonly Item[], holds: (item: Item) => boolean): number {
  let low = 0;
  for (let high = sorted.length; low < high; ) {
    const middle = (low + high) >>> 1;
    if (holds(sorted[middle]!)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** The first `count` items. No more are read. */
export function take<Item>(items: Iterable<Item>, count: number): Item[] {
  const taken: Item[] = [];
  if (count > 0) for (const item of items) if (taken.push(item) >= count) break;
  return taken;
}
