import type { TimeSpan } from "../../archive/spans.ts";

/** Times by a number. Each pair is a key and the difference from the time before, which keeps the JSON short. */
export type PackedTimes = number[];

export function packTimes(times: ReadonlyMap<number, number>): PackedTimes {
  const packed: PackedTimes = [];
  let last = 0;
  for (const [key, time] of times) {
    packed.push(key, time - last);
    last = time;
  }
  return packed;
}

export function* unpackTimes(packed: PackedTimes): Generator<[key: number, time: number]> {
  let time = 0;
  for (let index = 0; index < packed.length; index += 2) {
    time += packed[index + 1]!;
    yield [packed[index]!, time];
  }
}

/** What a parcel says of the readings in a range of a leaf's log, unsure ones too. Times are rounded up. */
export interface RangeMarks {
  /** Null if the range has no readings. */
  span: TimeSpan | null;
  /** By slot, the newest time. */
  slots: PackedTimes;
  /** Readings that were stamped ahead of the leaf's clock, kept apart so that each marks only its own source. */
  ahead: [slot: number, sourceHash: number, time: number][];
  /** The `Idempotency-Key`s of readings that have no time of their own, each with its region. See `keyMark`. */
  keys: number[];
  /** Another leaf may have taken some of these readings from another region. */
  shared?: true | undefined;
}

/** A `Marks`, as it is stored and sent. */
export interface MarksState {
  /** A time that marks every source. */
  floor?: number | undefined;
  buckets: PackedTimes;
  /** By the hash of a source. */
  sources: PackedTimes;
  keys?: KeyHashes | undefined;
}

/** The hashes of some `Idempotency-Key`s. */
export interface KeyHashes {
  hashes: number[];
  /** A reading that is stamped later than this is no resend of a request with one of them. */
  until: number;
  /** Until this time the list is not whole, and any key may have been used. */
  anyUntil: number;
}
