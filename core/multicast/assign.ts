import type { List, Relay } from "./relay.ts";

/** For each destination, the place in `relays` of the one that takes it. A relay takes itself. */
export function assign<Node>(list: List<Node>, relays: readonly Relay[]): Int32Array {
  const owners = new Int32Array(list.nodes.length).fill(-1);
  const sizes = relays.map(() => 1);
  for (const [place, { index }] of relays.entries()) owners[index] = place;
  for (const index of turns(list, relays)) {
    if (owners[index] !== -1) continue;
    let owner = -1;
    let least = Infinity;
    for (let place = 0; place < relays.length; place++) {
      const relay = relays[place]!;
      if (sizes[place]! >= list.subtreeMax || (list.routing.ordered && relay.index > index)) continue;
      const price = relay.prices[index]!;
      if (owner === -1 || price < least || (price === least && sizes[place]! < sizes[owner]!)) {
        owner = place;
        least = price;
      }
    }
    owners[index] = owner;
    sizes[owner]!++;
  }
  return owners;
}

function turns<Node>({ nodes, subtreeMax, routing }: List<Node>, relays: readonly Relay[]): number[] {
  const indexes = nodes.map((_, index) => index);
  if (nodes.length <= subtreeMax) return indexes;
  const regrets = indexes.map((index) => regret(relays, index));
  const free = indexes.splice(routing.ordered ? Math.max(...relays.map(({ index }) => index)) : 0);
  return indexes.concat(free.sort((left, right) => regrets[right]! - regrets[left]!));
}

function regret(relays: readonly Relay[], index: number): number {
  let least = Infinity;
  let second = Infinity;
  for (const { prices } of relays) {
    second = Math.min(second, Math.max(least, prices[index]!));
    least = Math.min(least, prices[index]!);
  }
  return second - least;
}
