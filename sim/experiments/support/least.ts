/** Of equals, the first. */
export function least<Item>(items: readonly Item[], costOf: (item: Item) => number): Item {
  const costs = items.map(costOf);
  return items[costs.indexOf(Math.min(...costs))]!;
}
