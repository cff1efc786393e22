import { cluster } from "../../../core/adaptation/clustering.ts";
import { sum } from "../../../core/adaptation/series.ts";
import { meanLoad } from "../../../core/adaptation/triggers.ts";
import { callsPerSecondMax, type Load } from "../../../core/tree/load.ts";
import { regionOf } from "../../../core/tree/slots.ts";

/** A split must move at least one of these shares: of the leaf's load, or of a cell's capacity. */
export const worthwhile = { ofLoad: 0.25, ofCapacity: 0.5 };

export type SplitPlan =
  | { possible: true; slots: number[] }
  /** `hotSlot` is the slot that causes the overload, if one does. */
  | { possible: false; why: string; hotSlot: number | undefined };

/**
 * How far splitting spares a leaf a request for this many slots, from 0 to 1: twice the chance that it misses a given
 * one of eight leaves. That looks three splits ahead, since five slots nearly always reach both halves of one split.
 */
export function splitBenefit(slots: number): number {
  return Math.min(1, 2 * (7 / 8) ** slots);
}

/** Chooses the slots that an overloaded leaf gives to a new one, or says why none would help. */
export function planSplit(
  load: Load & { parting: Float64Array },
  loadBySlot: Map<number, Load>,
  owned: number[],
): SplitPlan {
  const [work, calls] = [meanLoad(load.work), meanLoad(load.calls)];
  const byCalls = calls > work;
  const active = owned.filter((slot) => loadBySlot.has(slot));
  const histories = active.map((slot) => loadBySlot.get(slot)![byCalls ? "calls" : "work"]);
  const { second, heavierShare } = cluster(histories);
  const helps = (part: number) => part >= worthwhile.ofLoad || part * Math.max(work, calls) >= worthwhile.ofCapacity;

  if (!helps(1 - heavierShare)) {
    const totals = histories.map((history) => sum(history));
    const hotSlot = active[totals.indexOf(Math.max(...totals))];
    return { possible: false, why: "most of it comes from one source, and a source cannot be split", hotSlot };
  }
  // A request with sources in both halves would still reach both leaves.
  if (byCalls && !helps(((1 - heavierShare) * meanLoad(load.parting)) / calls)) {
    const why = `it gets over ${callsPerSecondMax} requests a second, each for so many sources that a split would not thin them; send fewer, larger ones`;
    return { possible: false, why, hotSlot: undefined };
  }
  // Idle slots are divided too, in the regions that have traffic.
  const activeRegions = new Set(active.map(regionOf));
  const silent = owned.filter((slot) => !loadBySlot.has(slot) && activeRegions.has(regionOf(slot)));
  return {
    possible: true,
    slots: [...second.map((index) => active[index]!), ...silent.filter((_, index) => index % 2 === 0)],
  };
}
