/**
 * Decides when an operator moves. Its history must be copied, so a move has a price. It moves once the extra cost of
 * staying (the regret) reaches that price. The price is fixed when the better host is first seen: history may grow as
 * fast as the regret, and waiting would then only make the move cost more.
 */
import { ownCost } from "../cost-space/placement/choose-hosts.ts";
import type { PlacementPolicy } from "../cost-space/placement/circuit.ts";
import { placeOne } from "../cost-space/placement/solver.ts";
import type { CostSpace } from "../cost-space/space.ts";
import type { Host } from "../protocol/regions.ts";

/** A review waits for all of these, since less traffic gives unreliable rates. */
const reviewAfter = { messages: 16, characters: 16 * 1024, ms: 10_000 } as const;
/** A move must save this share of the cost. */
const margin = 0.2;
/** The fixed cost of a move, counted as extra characters to copy. */
const overhead = 32 * 1024;

/** What an operator has received and sent since its last placement review. */
export interface Traffic {
  since: number;
  messages: number;
  characters: Record<Host, number>;
  /** Characters per second in the previous review period. */
  rates: Record<Host, number>;
  /** The host that was better in each of the latest reviews, the total it would have saved, and the move's price. */
  rival: { host: Host; regret: number; price: number } | null;
}

export const noTraffic = (now: number): Traffic => ({
  since: now,
  messages: 0,
  characters: {},
  rates: {},
  rival: null,
});

export function addTraffic(traffic: Traffic, host: Host, characters: number): void {
  if (characters === 0) return;
  traffic.messages++;
  traffic.characters[host] = (traffic.characters[host] ?? 0) + characters;
}

export function isReviewDue({ since, messages, characters }: Traffic, now: number): boolean {
  const total = Object.values(characters).reduce((sum, each) => sum + each, 0);
  return messages >= reviewAfter.messages && total >= reviewAfter.characters && now >= since + reviewAfter.ms;
}

export function ratesOf({ since, characters }: Traffic, now: number): Record<Host, number> {
  const seconds = Math.max(1, (now - since) / 1000);
  return Object.fromEntries(Object.entries(characters).map(([host, total]) => [host, total / seconds]));
}

/** Ends a review period. Returns the traffic record for the next period, and the move to make, if any. */
export function reviewPlacement(
  traffic: Traffic,
  { here, stored, now }: { here: Host; stored: number; now: number },
  space: CostSpace,
  policy: PlacementPolicy,
): { traffic: Traffic; move?: { host: Host; reason: string } } {
  const pins = Object.entries(traffic.characters)
    .map(([location, rate]) => ({ location, rate }))
    .sort((left, right) => right.rate - left.rate);
  const host = placeOne(space, pins, policy);
  const costOn = (candidate: Host) => ownCost(space, policy, { pins, peers: [] }, candidate);
  const [cost, bestCost] = [costOn(here), costOn(host)];
  const next = { ...noTraffic(now), rates: ratesOf(traffic, now) };
  if (host === here || bestCost > (1 - margin) * cost) return { traffic: next };
  const known = traffic.rival?.host === host ? traffic.rival : undefined;
  const regret = cost - bestCost + (known?.regret ?? 0);
  const price = known?.price ?? (stored + overhead) * space.roundTripMs(here, host);
  if (!known || regret < price) return { traffic: { ...next, rival: { host, regret, price } } };
  const saving = Math.round(100 * (1 - bestCost / cost));
  const reason = `Most of its traffic was with ${pins[0]!.location}, and a move from ${here} would save ${saving}% of its cost.`;
  return { traffic: next, move: { host, reason } };
}
