import { cluster } from "../../../core/adaptation/clustering.ts";
import { sum } from "../../../core/adaptation/series.ts";
import { meanLoad } from "../../../core/adaptation/triggers.ts";
import { callsPerSecondMax, type Load } from "../../../core/tree/load.ts";
import { regionOf } from "../../../core/tree/slots.ts";

/** A split must take this part of the load off the busier half, or this much of a cell's capacity. */
export const worthwhile = { part: 0.25, share: 0.5 };

export type SplitPlan =
  | { possible: true; slots: number[] }
  /** `hotSlot` is the one to blame, if one is. */
  | { possible: false; why: string; hotSlot: number | undefined };

/**
 * How much splitting thins a request for this many slots, where 1 is as much as for one slot. It looks three splits
 * ahead: one hardly thins a request for five sources, but of eight leaves each is spared half of them.
 */
export function partingShare(slots: number): number {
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
  const { second, heavierShare } = active.length > 1 ? cluster(histories) : { second: [], heavierShare: 1 };
  const helps = (part: number) => part >= worthwhile.part || part * Math.max(work, calls) >= worthwhile.share;

  if (!helps(1 - heavierShare)) {
    const totals = histories.map((history) => sum(history));
    const hotSlot = active[totals.indexOf(Math.max(...totals))];
    return { possible: false, why: "most of it comes from one source, and a source cannot be split", hotSlot };
  }
  // A request that holds sources of both halves goes on to reach both.
  if (byCalls && !helps(((1 - heavierShare) * meanLoad(load.parting)) / calls)) {
    const why = `it gets over ${callsPerSecondMax} requests a second, each for so many sources that a split would not thin them; send fewer, larger ones`;
    return { possible: false, why, hotSlot: undefined };
  }
  // Sources that have yet to speak are shared out too, in the regions where any do.
  const activeRegions = new Set(active.map(regionOf));
  const silent = owned.filter((slot) => !loadBySlot.has(slot) && activeRegions.has(regionOf(slot)));
  return {
    possible: true,
    slots: [...second.map((index) => active[index]!), ...silent.filter((_, index) => index % 2 === 0)],
  };
}
