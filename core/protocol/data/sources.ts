import { addCounts, type Counts, noCounts } from "./parcel.ts";
import type { Value } from "./reading.ts";

/** The state of one source in one region, or an update to merge into that state. */
export interface SourceRecord {
  id: string;
  slot: number;
  /** When its last accepted reading arrived. */
  lastSeen: number | null;
  /** Its accepted reading with the latest time. `cut` if fields are left out. Of one that is `deleted`, only the time. */
  lastReading: { time: number; fields: [name: string, value: Value][]; cut?: true; deleted?: true } | null;
  /** An unsure reading is counted once it is settled. */
  counts: Counts;

  lastProblem: { time: number; code: string; message: string } | null;
}

/** Readings of one request that could not be decoded. */
export interface Rejection {
  /** Null if the readings' source is not known. */
  source: string | null;
  count: number;
  code: string;
  message: string;
}

/** Where two times are equal, `later` wins. */
export function mergeSourceRecords(earlier: SourceRecord | undefined, later: SourceRecord): SourceRecord {
  if (!earlier) return later;
  const newest = <Timed extends { time: number }>(left: Timed | null, right: Timed | null) =>
    right && (!left || right.time >= left.time) ? right : left;
  const counts = { ...earlier.counts };
  addCounts(counts, later.counts);
  return {
    ...((later.lastSeen ?? 0) >= (earlier.lastSeen ?? 0) ? later : earlier),
    counts,

    lastReading: newest(earlier.lastReading, later.lastReading),
    lastProblem: newest(earlier.lastProblem, later.lastProblem),
  };
}

/** A change to a source's counts, and to nothing else. */
export function countsChange(id: string, slot: number, counts: Partial<Counts>): SourceRecord {
  return { id, slot, lastSeen: null, lastReading: null, counts: { ...noCounts(), ...counts }, lastProblem: null };
}

export function compareSourceRecords(
  left: Pick<SourceRecord, "id" | "slot">,
  right: Pick<SourceRecord, "id" | "slot">,
): number {
  return left.id < right.id ? -1 : left.id > right.id ? 1 : left.slot - right.slot;
}
