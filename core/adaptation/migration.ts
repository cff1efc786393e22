/**
 * When a cell moves to another host: the reward of equation 7 in BridgeNet, with rates for weights.
 *
 * The paper weighs each link by the sources behind it. That is the same on both sides of a leaf, which would then gain
 * nothing by going to its sources. By rate, the side that carries raw readings wins.
 */
import type { Location } from "../cost-space/network-map.ts";
import type { Host } from "../protocol/regions.ts";
import { addTo } from "./series.ts";
import { meanLoad, overloadIn, windowEpochs } from "./triggers.ts";

/** What passes between a cell and one place, in each of the last `windowEpochs`: a second's worth, in units of `weights`. */
export interface Flow {
  location: Location;
  rates: Float64Array;
}

/** About 30 bytes each. */
export const weights = { call: 10, reading: 1, group: 2 } as const;
/** Two small requests a second. Less is not worth a move, nor a report. */
export const significantRate = 20;
/** A move must save this share of the cost. */
const margin = 0.2;
/** Sources nearer to each other than this can share a leaf. */
export const farMs = 30;

/** The round trip, and whatever the host's load adds. */
export type Distance = (location: Location, host: Host) => number;

export function totalOf(flows: Flow[]): Float64Array {
  const total = new Float64Array(windowEpochs);
  for (const { rates } of flows) addTo(total, rates);
  return total;
}

export function isSignificant(flows: Flow[]): boolean {
  return overloadIn(totalOf(flows).map((rate) => rate / significantRate)) !== undefined;
}

/**
 * What goes on from a cell that takes `inflows`, held to half of them. No sender waits for it, so even a cell that
 * thins nothing out belongs with its sources.
 */
export function onward(outflows: Flow[], inflows: Flow[]): Flow[] {
  const [taken, sent] = [totalOf(inflows), meanLoad(totalOf(outflows))];
  return outflows.map(({ location, rates }) => {
    const share = sent === 0 ? 0 : Math.min(0.5 / sent, 1 / meanLoad(taken)) * meanLoad(rates);
    return { location, rates: taken.map((rate) => rate * share) };
  });
}

/** Σ rate × distance, in each epoch. */
export function costAt(host: Host, flows: Flow[], distance: Distance): Float64Array {
  return totalOf(
    flows.map(({ location, rates }) => {
      const distanceMs = distance(location, host);
      return { location, rates: rates.map((rate) => rate * distanceMs) };
    }),
  );
}

/** The share of the cost that a change saves, if that clears the margin steadily enough, by the test for a split. */
export function steadySaving(before: Float64Array, after: Float64Array): number | undefined {
  const cost = meanLoad(before);
  if (cost === 0) return undefined;
  const rewards = before.map((was, epoch) => was - after[epoch]!);
  return overloadIn(rewards.map((reward) => reward / (margin * cost))) ? meanLoad(rewards) / cost : undefined;
}
