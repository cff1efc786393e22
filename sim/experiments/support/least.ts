/** Returns the item with the lowest cost, or the first of several. */
export function least<Item>(items: readonly Item[], costOf: (item: Item) => number): Item {
  const costs = items.map(costOf);
  return items[costs.indexOf(Math.min(...costs))]!;
}
