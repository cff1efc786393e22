/** The final choice among candidate hosts. It uses measured round trips where the network map has them. */
import type { Host } from "../../protocol/regions.ts";
import type { CostSpace } from "../space.ts";
import type { NodeLinks, PlacementPolicy } from "./circuit.ts";

/** A bound on time; a few sweeps are usual. */
const sweepsMax = 20;
/** Costs this close are a tie, so that rounding does not decide. */
export const tolerance = 1e-9;

/** `candidates` has a list of hosts for each free node, never empty. Ties go to the earlier host. */
export interface Choice {
  space: CostSpace;
  policy: PlacementPolicy;
  nodes: readonly NodeLinks[];
  candidates: readonly (readonly Host[])[];
}

/** A host for each free node. If the circuit is a tree, no other choice among the candidates is cheaper. */
export function chooseHosts(choice: Choice): Host[] {
  const hosts = bestForSpanningTree(choice);
  for (let sweep = 0; sweep < sweepsMax && moveEach(choice, hosts); sweep++);
  return hosts;
}

/**
 * Dynamic programming from the leaves up, ignoring links that close a cycle. Moving one node at a time is not enough:
 * two nodes that share a busy link would keep each other wherever they start.
 */
function bestForSpanningTree({ space, policy, nodes, candidates }: Choice): Host[] {
  // For each node and candidate, the least cost of the node's subtree.
  const subtrees = nodes.map((node, index) => candidates[index]!.map((host) => ownCost(space, policy, node, host)));
  const hangingFrom = (above: Host, { index, rate }: Branch) =>
    candidates[index]!.map((host, at) => subtrees[index]![at]! + rate * space.roundTripMs(above, host));

  const branches = spanningForest(nodes);
  for (const branch of branches.toReversed()) {
    if (branch.parent === undefined) continue;
    for (const [at, above] of candidates[branch.parent]!.entries()) {
      subtrees[branch.parent]![at]! += Math.min(...hangingFrom(above, branch));
    }
  }
  const hosts = new Array<Host>(nodes.length);
  for (const branch of branches) {
    const { index, parent } = branch;
    const costs = parent === undefined ? subtrees[index]! : hangingFrom(hosts[parent]!, branch);
    hosts[index] = candidates[index]![indexOfLeast(costs)]!;
  }
  return hosts;
}

/** Moves each node in turn to its best host, which may be a peer's. Returns whether any node moved. */
function moveEach({ space, policy, nodes, candidates }: Choice, hosts: Host[]): boolean {
  let moved = false;
  for (const [index, { peers }] of nodes.entries()) {
    if (peers.length === 0) continue;
    const options = [...new Set([...candidates[index]!, hosts[index]!, ...peers.map(({ peer }) => hosts[peer]!)])];
    const costs = options.map((host) => {
      let cost = ownCost(space, policy, nodes[index]!, host);
      for (const { peer, rate } of peers) cost += rate * space.roundTripMs(host, hosts[peer]!);
      return cost;
    });
    const best = options[indexOfLeast(costs)]!;
    moved ||= best !== hosts[index];
    hosts[index] = best;
  }
  return moved;
}

/** The part of a node's cost that does not depend on where its peers are. With no peers, that is all of it. */
export function ownCost(space: CostSpace, policy: PlacementPolicy, { pins, peers }: NodeLinks, host: Host): number {
  const penaltyMs = policy.penaltyMs(host);
  let cost = 0;
  for (const { location, rate } of pins) cost += rate * (space.roundTripMs(host, location) + penaltyMs);
  for (const { rate } of peers) cost += rate * penaltyMs;
  return cost;
}

/** The index of the least cost; ties go to the earlier. */
export function indexOfLeast(costs: readonly number[]): number {
  const least = Math.min(...costs);
  const index = costs.findIndex((cost) => cost <= least + tolerance * Math.abs(least));
  return Math.max(index, 0);
}

/** A free node, and its link to its parent unless it is a root. */
interface Branch {
  index: number;
  parent?: number;
  rate: number;
}

/** Parents come before their children. */
function spanningForest(nodes: readonly NodeLinks[]): Branch[] {
  const branches = new Map<number, Branch>();
  for (const root of nodes.keys()) {
    if (branches.has(root)) continue;
    branches.set(root, { index: root, rate: 0 });
    const queue = [root];
    for (const parent of queue) {
      for (const { peer, rate } of nodes[parent]!.peers) {
        if (branches.has(peer)) continue;
        branches.set(peer, { index: peer, parent, rate });
        queue.push(peer);
      }
    }
  }
  return [...branches.values()];
}
