import type { DestinationList, Relay } from "./relay.ts";

const NONE = -1;

/**
 * For each destination, the index in `relays` of the relay that serves it: the cheapest with room, with ties going to
 * the least loaded. A relay serves itself.
 */
export function assignToRelays<Node>(list: DestinationList<Node>, relays: readonly Relay[]): Int32Array {
  const owners = new Int32Array(list.nodes.length).fill(NONE);
  const sizes = relays.map(() => 1);
  for (const [place, { index }] of relays.entries()) owners[index] = place;
  for (const index of assignmentOrder(list, relays)) {
    if (owners[index] !== NONE) continue;
    let owner = NONE;
    let least = Infinity;
    for (let place = 0; place < relays.length; place++) {
      const { first, prices } = relays[place]!;
      if (index < first || sizes[place] === list.subtreeMax) continue;
      const price = prices[index]!;
      if (owner === NONE || price < least || (price === least && sizes[place]! < sizes[owner]!)) {
        owner = place;
        least = price;
      }
    }
    owners[index] = owner;
    sizes[owner]!++;
  }
  return owners;
}

/**
 * The order in which destinations choose relays. Those that an ordered list bars from some relay go first, or they
 * might find no room. Then come those with most to lose if their cheapest relay fills.
 */
function assignmentOrder<Node>({ nodes, subtreeMax }: DestinationList<Node>, relays: readonly Relay[]): number[] {
  const indexes = nodes.map((_, index) => index);
  if (nodes.length <= subtreeMax) return indexes;
  const regrets = indexes.map((index) => regret(relays, index));
  const unrestricted = indexes.splice(relays.reduce((latest, { first }) => Math.max(latest, first), 0));
  return indexes.concat(unrestricted.sort((left, right) => regrets[right]! - regrets[left]!));
}

/** How much more a destination's second cheapest relay costs than its cheapest. */
function regret(relays: readonly Relay[], index: number): number {
  let least = Infinity;
  let second = Infinity;
  for (const { prices } of relays) {
    second = Math.min(second, Math.max(least, prices[index]!));
    least = Math.min(least, prices[index]!);
  }
  return second - least;
}
