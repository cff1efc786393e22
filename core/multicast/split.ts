/**
 * One step of dynamic multicast (Cao and Singh, "MEDYM"): a node divides its list of destinations among a few of
 * them, and each of those does the same with its part. The tree is never stored, and holds destinations only.
 */
import { assignToRelays } from "./assign-relays.ts";
import { chooseRelays, hopsMax } from "./choose-relays.ts";
import type { DestinationList, Routing } from "./relay.ts";

/**
 * The platform allows 16 calls in a row. The longest chain is a Worker, a leaf, four inner cells, the rendezvous, three
 * operators, the multicast Worker and this many gateways.
 */
export const depthMax = 5;

/** The message goes to `next`, which forwards it to `rest`. */
export interface Hop<Node> {
  next: Node;
  rest: Node[];
}

/**
 * Each destination appears exactly once in the result. There are at most six hops, or as few as can reach the whole
 * list in `depthLeft` levels if six cannot. With one level left, or none, every hop is direct.
 */
export function splitList<Node>(destinations: readonly Node[], routing: Routing<Node>): Hop<Node>[] {
  if (destinations.length < 2 || routing.depthLeft < 2) return destinations.map((next) => ({ next, rest: [] }));
  const list: DestinationList<Node> = {
    nodes: destinations,
    direct: destinations.map((node) => routing.fromSender(node)),
    subtreeMax: Math.min(destinations.length, subtreeMax(routing.depthLeft)),
    routing,
  };
  const relays = chooseRelays(list);
  const hops = relays.map(({ index }): Hop<Node> => ({ next: destinations[index]!, rest: [] }));
  assignToRelays(list, relays).forEach((hop, index) => {
    if (relays[hop]!.index !== index) hops[hop]!.rest.push(destinations[index]!);
  });
  return hops;
}

/** The nodes of a full tree of so many levels, its root included. */
function subtreeMax(levels: number): number {
  return (hopsMax ** levels - 1) / (hopsMax - 1);
}
