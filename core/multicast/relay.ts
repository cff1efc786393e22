/** Distances are finite, never negative, and in any one unit. */
export interface Routing<Node> {
  fromSender(node: Node): number;
  between(from: Node, to: Node): number;
  /** Levels of hops that may still follow, this one included. */
  depthLeft: number;
  /** If set, a node forwards only to nodes that come after it in `destinations`, and each `rest` keeps that order. */
  ordered: boolean;
  /** In [0, 1). */
  random(): number;
}

/** A list being split. A destination is known by its index in `nodes`. */
export interface DestinationList<Node> {
  readonly nodes: readonly Node[];
  /** Each destination's distance from the sender. */
  readonly direct: readonly number[];
  /** The most destinations that one hop may take, itself included. */
  readonly subtreeMax: number;
  readonly routing: Routing<Node>;
}

/** A destination that might be a next hop. */
export interface Relay {
  readonly index: number;
  /** The first destination that it may serve, which is 0 unless the list is ordered. */
  readonly first: number;
  /** The price of reaching each destination through it. Means nothing before `first`. */
  readonly prices: Float64Array;
}

/**
 * The weight in a price of the link from the sender to the relay. At 1 a price is the delay, and a relay seldom beats a
 * direct link. At 0 a destination joins its nearest relay, even one that lies far beyond it.
 */
export const sharedWeight = 0.5;

export function relayAt<Node>({ nodes, direct, routing }: DestinationList<Node>, index: number): Relay {
  const from = nodes[index]!;
  const shared = sharedWeight * direct[index]!;
  const first = routing.ordered ? index : 0;
  const prices = new Float64Array(nodes.length);
  for (let to = first; to < nodes.length; to++) {
    prices[to] = to === index ? shared : shared + routing.between(from, nodes[to]!);
  }
  return { index, first, prices };
}
