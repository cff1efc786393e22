import type { Cut } from "../../../core/protocol/data/archive.ts";
import type { PackedTimes, RangeMarks } from "../../../core/protocol/data/marks.ts";
import { packTimes, unpackTimes } from "../../../core/protocol/data/marks.ts";
import { never } from "../../../core/protocol/time.ts";
import { bucketCount } from "../../../core/tree/slots.ts";

/** By what a repeat could be told: its own time, or only its request's key. */
export type Suspicion = "times" | "keys";

export interface RepeatWatchState {
  /** By slot, the newest time. */
  slots: PackedTimes;
  /** The sequences up to these cuts may hold a reading twice. */
  suspected: Record<Suspicion, Cut>;
}

/**
 * Notices when a reading may have been resent from another region, to a leaf that could not know it. That takes two
 * regions with readings of one bucket whose times overlap, or with the same key. Most streams never have either.
 */
export class RepeatWatch {
  readonly suspected: RepeatWatchState["suspected"];
  readonly #slots: Map<number, number>;
  /** The first slot of each region that has had readings. */
  readonly #regions = new Set<number>();

  constructor(state: RepeatWatchState = { slots: [], suspected: { times: {}, keys: {} } }) {
    this.suspected = state.suspected;
    this.#slots = new Map(unpackTimes(state.slots));
    for (const slot of this.#slots.keys()) this.#regions.add(slot - (slot % bucketCount));
  }

  get state(): RepeatWatchState {
    return { slots: packTimes(this.#slots), suspected: this.suspected };
  }

  get hasSeveralRegions(): boolean {
    return this.#regions.size > 1;
  }

  /** Returns whether another region has had readings of one of the range's buckets, as new as the range's oldest. */
  add({ span, slots, ahead }: RangeMarks): boolean {
    let overlaps = false;
    for (const [slot, time] of [...unpackTimes(slots), ...ahead.map(([slot, , time]) => [slot, time] as const)]) {
      const bucket = slot % bucketCount;
      this.#regions.add(slot - bucket);
      if (time > (this.#slots.get(slot) ?? -never)) this.#slots.set(slot, time);
      for (const first of this.#regions)
        overlaps ||= first + bucket !== slot && (this.#slots.get(first + bucket) ?? -never) >= span!.from;
    }
    return overlaps;
  }
}
