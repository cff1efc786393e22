/**
 * When a cell moves to another host: the reward of equation 7 in BridgeNet, with links weighted by their rates.
 *
 * The paper weights each link by the sources behind it. That number is the same on both sides of a leaf, so a leaf
 * would gain nothing by moving to its sources. Weighted by rate, the side that carries raw readings wins.
 */
import type { Location } from "../cost-space/network-map.ts";
import type { Host } from "../protocol/regions.ts";
import { addTo } from "./series.ts";
import { meanLoad, overloadIn, windowEpochs } from "./triggers.ts";

/** The traffic between a cell and one location, in `weights` a second, for each of the last `windowEpochs`. */
export interface Flow {
  location: Location;
  rates: Float64Array;
}

/** Units of traffic, of about 30 bytes each. */
export const weights = { call: 10, reading: 1, group: 2 } as const;
/** Two small requests a second. Less traffic is not worth a move or a load report. */
export const significantRate = 20;
/** A move must save this share of the cost. */
const margin = 0.2;
/** Sources nearer to each other than this can share a leaf. */
export const farMs = 30;

/** The round trip to a host, plus a penalty for the host's load. */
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
 * The outflows of a cell that would receive `inflows`, capped at half of them. No sender waits for the outflow, so even
 * a cell that reduces nothing belongs near its sources.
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
  const cost = new Float64Array(windowEpochs);
  for (const { location, rates } of flows) addTo(cost, rates, distance(location, host));
  return cost;
}

/** The share of the cost that a change saves, if the saving clears `margin` as steadily as a split requires. */
export function steadySaving(before: Float64Array, after: Float64Array): number | undefined {
  const cost = meanLoad(before);
  if (cost === 0) return undefined;
  const rewards = before.map((was, epoch) => was - after[epoch]!);
  return overloadIn(rewards.map((reward) => reward / (margin * cost))) ? meanLoad(rewards) / cost : undefined;
}
