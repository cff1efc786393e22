import type { Host } from "../../protocol/regions.ts";
import type { Location } from "../network-map.ts";

/** A connected graph of nodes to place. Each node is either pinned or free, and no link's rate is negative. */
export interface Circuit<Node> {
  pinned: Map<Node, Location>;
  free: Node[];
  links: { from: Node; to: Node; rate: number }[];
}

export interface PlacementPolicy {
  /** The load dimension: what a host's load adds, in ms, to each link of a free node there. Finite. */
  penaltyMs(host: Host): number;
  /** Further candidates for every free node, such as a host's neighbours or where it is now. */
  also?: Host[];
  /** Hosts that may not be used; ignored if that leaves none. */
  avoid?: (host: Host) => boolean;
}

/** The links of one free node, with those to the same location or peer summed. A peer is an index into `free`. */
export interface NodeLinks {
  pins: { location: Location; rate: number }[];
  peers: { peer: number; rate: number }[];
}

/** In the order of `free`. */
export function linksByNode<Node>({ pinned, free, links }: Circuit<Node>): NodeLinks[] {
  const indexes = new Map(free.map((node, index) => [node, index]));
  const nodes = free.map(() => ({ pins: new Map<Location, number>(), peers: new Map<number, number>() }));
  const attach = (node: Node, other: Node, rate: number): void => {
    const own = nodes[indexes.get(node) ?? -1];
    const peer = indexes.get(other);
    const location = pinned.get(other);
    if (peer !== undefined) own?.peers.set(peer, (own.peers.get(peer) ?? 0) + rate);
    else if (location !== undefined) own?.pins.set(location, (own.pins.get(location) ?? 0) + rate);
    else throw new Error("A link ends at a node that is neither pinned nor free.");
  };
  for (const { from, to, rate } of links) {
    attach(from, to, rate);
    attach(to, from, rate);
  }
  return nodes.map(({ pins, peers }) => ({
    pins: [...pins].map(([location, rate]) => ({ location, rate })),
    peers: [...peers].map(([peer, rate]) => ({ peer, rate })),
  }));
}
