/** Placement in a cost space (after Pietzuch et al.): the hosts with the least Σ rate × latency, load included. */
import type { Host } from "../../protocol/regions.ts";
import type { CostSpace } from "../space.ts";
import { candidateHosts } from "./candidates.ts";
import { chooseHosts } from "./choose-hosts.ts";
import { type Circuit, linksByNode, type NodeLinks, type PlacementPolicy } from "./circuit.ts";

export type { Circuit, PlacementPolicy };

/**
 * Chooses a host for every free node. The network map or `policy.also` must have a host. Deterministic: ties go to the
 * earlier host in `also`, then to a host that the node is linked to.
 */
export function place<Node>(
  space: CostSpace,
  circuit: Circuit<Node>,
  policy: PlacementPolicy,
): { hosts: Map<Node, Host>; cost: number } {
  const nodes = linksByNode(circuit);
  const candidates = candidateHosts(space, nodes, policy);
  if (candidates.some((hosts) => hosts.length === 0)) throw new Error("There is no host to place a node on.");
  const chosen = chooseHosts({ space, policy, nodes, candidates });
  const hosts = new Map(circuit.free.map((node, index) => [node, chosen[index]!]));
  return { hosts, cost: costOf(space, circuit, hosts, policy) };
}

/** Places a single free node that is linked to each of `pins`. */
export function placeOne(space: CostSpace, pins: NodeLinks["pins"], policy: PlacementPolicy): Host {
  const pinned = new Map(pins.map(({ location }, index) => [index, location]));
  const hub = pins.length;
  const links = pins.map(({ rate }, from) => ({ from, to: hub, rate }));
  return place(space, { pinned, free: [hub], links }, policy).hosts.get(hub)!;
}

/** Σ rate × (round trip + the penalties of the link's free ends). `hosts` holds every free node. */
export function costOf<Node>(
  space: CostSpace,
  circuit: Circuit<Node>,
  hosts: Map<Node, Host>,
  policy: PlacementPolicy,
): number {
  const locationOf = (node: Node) => circuit.pinned.get(node) ?? hosts.get(node)!;
  const penaltyMs = (node: Node) => (circuit.pinned.has(node) ? 0 : policy.penaltyMs(locationOf(node)));
  let cost = 0;
  for (const { from, to, rate } of circuit.links) {
    cost += rate * (space.roundTripMs(locationOf(from), locationOf(to)) + penaltyMs(from) + penaltyMs(to));
  }
  return cost;
}

/**
 * The weighting function of the load dimension. It rises without bound, so that full hosts still compare.
 * - "delay": at most 4 ms up to a load of 0.8, then 55 ms at 0.9, 205 ms at 1 and 805 ms at 1.2.
 * - "load": 400 ms for each half of a host's load, which is more than any ocean.
 */
export function loadPenaltyMs(load: number, priority: "delay" | "load"): number {
  const share = load > 0 ? Math.min(load, 1e6) : 0;
  return priority === "load" ? 800 * share : 5 * share + 5000 * Math.max(0, share - 0.8) ** 2;
}

/** Penalises each host by its load in the network map. */
export function loadPolicy(space: CostSpace, priority: "delay" | "load"): PlacementPolicy {
  return { penaltyMs: (host) => loadPenaltyMs(space.loadOf(host), priority) };
}
