import { PartialAggregate } from "../folds/partial-aggregate.ts";
import { limits } from "../protocol/limits.ts";
import type { StepMeter } from "../sql/cost.ts";
import { endOfWindow, firstEndingAfter, startAfter, type Windowing } from "./bounds.ts";

/** Steps to encode or decode a character of a partial, and to merge a byte of one. */
const stepsPer = { character: 2, mergedByte: 1 / 12 } as const;

/** `partial` is encoded, which takes a fraction of the memory. */
interface Pane {
  start: number;
  partial: string;
}

/**
 * Assembles windows from panes that come in order of time, with a few merges for each pane and window however much the
 * windows overlap. It is a queue made of two stacks: a window is the top of `#older`, merged with `#newerMerged`.
 */
export class SlidingWindows {
  readonly #windowing: Windowing;
  readonly #meter: StepMeter;
  readonly #onSize: (characters: number) => void;
  /** Newest first. Each holds its own pane merged with all those before it in this list. */
  readonly #older: Pane[] = [];
  /** Oldest first. */
  #newer: Pane[] = [];
  /** The first `#mergedCount` of `#newer`, merged. */
  #newerMerged: PartialAggregate | undefined;
  #mergedCount = 0;
  #nextStart: number;
  /** The size of the panes that it holds. */
  #characters = 0;

  /** It gives the windows that start at `firstStart` or later. `onSize` may throw to stop it from holding too much. */
  constructor(windowing: Windowing, firstStart: number, meter: StepMeter, onSize: (characters: number) => void) {
    this.#windowing = windowing;
    this.#nextStart = firstStart;
    this.#meter = meter;
    this.#onSize = onSize;
  }

  /** Take the windows that end by the pane's start first. */
  add(pane: Pane): void {
    this.#nextStart = Math.max(this.#nextStart, firstEndingAfter(this.#windowing, pane.start));
    this.#newer.push(pane);
    this.#grow(pane.partial.length);
  }

  /** The windows with readings that end by `time` and have not been taken. Each is valid until the next is taken. */
  *take(time: number): Generator<{ start: number; partial: PartialAggregate }> {
    while (endOfWindow(this.#windowing, this.#nextStart) <= time) {
      const start = this.#nextStart;
      this.#dropBefore(start);
      const partial = this.#merged();
      if (!partial) return;
      this.#nextStart = startAfter(this.#windowing, start);
      yield { start, partial };
    }
  }

  #dropBefore(start: number): void {
    while ((this.#older.at(-1)?.start ?? start) < start) this.#grow(-this.#older.pop()!.partial.length);
    if ((this.#newer[0]?.start ?? start) >= start) return;
    let merged: PartialAggregate | undefined;
    for (const pane of this.#newer.reverse()) {
      this.#grow(-pane.partial.length);
      if (pane.start < start) continue;
      merged = this.#merge(merged, this.#decode(pane));
      const partial = merged.encode();
      this.#meter.spend(partial.length * stepsPer.character);
      this.#older.push({ start: pane.start, partial });
      this.#grow(partial.length);
    }
    this.#newer = [];
    this.#newerMerged = undefined;
    this.#mergedCount = 0;
  }

  #merged(): PartialAggregate | undefined {
    for (const pane of this.#newer.slice(this.#mergedCount))
      this.#newerMerged = this.#merge(this.#newerMerged, this.#decode(pane));
    this.#mergedCount = this.#newer.length;
    const oldest = this.#older.at(-1);
    if (!oldest) return this.#newerMerged;
    return this.#newerMerged ? this.#merge(this.#decode(oldest), this.#newerMerged) : this.#decode(oldest);
  }

  #decode({ partial }: Pane): PartialAggregate {
    return decodeMetered(partial, this.#meter);
  }

  #merge(into: PartialAggregate | undefined, from: PartialAggregate): PartialAggregate {
    return mergeMetered(into, from, this.#meter);
  }

  #grow(characters: number): void {
    this.#characters += characters;
    this.#onSize(this.#characters);
  }
}

export function decodeMetered(encoded: string, meter: StepMeter): PartialAggregate {
  meter.spend(encoded.length * stepsPer.character);
  return PartialAggregate.decode(encoded);
}

/** Merges within one query's memory limit, and returns `into`. If there is none, `from` takes its place. */
export function mergeMetered(into: PartialAggregate | undefined, from: PartialAggregate, meter: StepMeter) {
  meter.spend(from.weight * stepsPer.mergedByte);
  into?.merge(from);
  (into ?? from).shrinkTo(limits.groupBytesMax);
  return into ?? from;
}
