/** The final choice among candidates, by the round trips that the atlas has measured where it has them. */
import type { Host } from "../protocol/regions.ts";
import type { Policy, Star } from "./circuit.ts";
import type { CostSpace } from "./space.ts";

const sweepsMax = 20;
/** Costs this close are a tie: the order of a sum must not decide. */
const tolerance = 1e-9;

/** A host for each star. Ties go to the earlier candidate. */
export function choose(space: CostSpace, stars: Star[], candidates: Host[][], start: Host[], policy: Policy): Host[] {
  const hosts = [...start];
  const costAt = (index: number, host: Host): number => {
    const penaltyMs = policy.penaltyMs(host);
    let cost = 0;
    for (const { location, rate } of stars[index]!.pins) cost += rate * (space.roundTripMs(host, location) + penaltyMs);
    for (const { peer, rate } of stars[index]!.peers)
      cost += rate * (space.roundTripMs(host, hosts[peer]!) + penaltyMs);
    return cost;
  };
  for (let sweep = 0, moved = true; moved && sweep < sweepsMax; sweep++) {
    moved = false;
    for (const [index, { peers }] of stars.entries()) {
      const options = [...candidates[index]!, hosts[index]!, ...peers.map(({ peer }) => hosts[peer]!)];
      const costs = options.map((host) => costAt(index, host));
      const least = Math.min(...costs);
      const best = options[costs.findIndex((cost) => cost <= least * (1 + tolerance))] ?? hosts[index]!;
      moved ||= best !== hosts[index];
      hosts[index] = best;
    }
  }
  return hosts;
}
