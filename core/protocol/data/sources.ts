import { fitted, newestValues, type TimedValue, valuesOfReading } from "../../state/values.ts";
import { limits } from "../limits.ts";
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
  /** The newest values of the fields that `lastReading` lacks. Absent in an earlier release's records. */
  earlier?: TimedValue[] | undefined;
  /** Values up to this time may be missing, and are in the archive. Read it with `doubtOf`. */
  doubt?: number | undefined;
  /** Set on an update that has the newest values up to this time, and so ends a doubt that reaches no further. */
  resolves?: number | undefined;
  /** An unsure reading is counted once it is settled. */
  counts: Counts;

  lastProblem: { time: number; code: string; message: string } | null;
}

/** A source's newest values among its stored readings, up to the time `through` at least. */
export interface Resolution {
  id: string;
  through: number;
  values: TimedValue[];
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
  const lastReading = newest(earlier.lastReading, later.lastReading);
  return {
    ...((later.lastSeen ?? 0) >= (earlier.lastSeen ?? 0) ? later : earlier),
    counts,
    lastReading,
    ...mergeValues(earlier, later, lastReading),
    lastProblem: newest(earlier.lastProblem, later.lastProblem),
  };
}

function mergeValues(older: SourceRecord, newer: SourceRecord, lastReading: SourceRecord["lastReading"]) {
  const doubted = doubtOf(older);
  const stands = doubted !== undefined && doubted > (newer.resolves ?? Number.NEGATIVE_INFINITY);
  const { earlier, doubt } = hasSameFields(older, newer)
    ? { earlier: [], doubt: undefined }
    : besides(lastReading, [...valuesIn(older), ...valuesIn(newer)]);
  return {
    earlier,
    doubt: latest(stands ? doubted : undefined, doubtOf(newer), doubt),
    resolves: latest(older.resolves, newer.resolves),
  };
}

/** The usual case, in which the newer of two last readings has all the newest values. */
function hasSameFields(left: SourceRecord, right: SourceRecord): boolean {
  if (left.earlier?.length !== 0 || right.earlier?.length !== 0 || !left.lastReading || !right.lastReading)
    return false;
  const [one, other] = [left.lastReading.fields, right.lastReading.fields];
  return one.length > 0 && one.length === other.length && one.every(([name], at) => name === other[at]![0]);
}

/** A record's `earlier`, from values of any age, and its `doubt` if they do not all fit. */
export function besides(lastReading: SourceRecord["lastReading"], values: TimedValue[]) {
  const own = new Set(valuesIn({ lastReading }).map(([name]) => name));
  const others = newestValues(values.filter(([name]) => !own.has(name)));
  const { kept, droppedThrough } = fitted(others, limits.lastReadingCharactersMax);
  return { earlier: kept, doubt: droppedThrough };
}

/** The newest value of each field, as far as a record knows. */
export function valuesIn({ lastReading, earlier = [] }: Pick<SourceRecord, "lastReading" | "earlier">): TimedValue[] {
  return lastReading && !lastReading.deleted
    ? [...earlier, ...valuesOfReading(lastReading.time, lastReading.fields)]
    : earlier;
}

/** The time up to which a record may lack values, if there is one. An earlier release kept only the last reading. */
export function doubtOf({ lastReading, earlier, doubt }: SourceRecord): number | undefined {
  return earlier ? doubt : lastReading?.time;
}

function latest(...times: (number | undefined)[]): number | undefined {
  return times.reduce((most, time) => (most === undefined || (time !== undefined && time > most) ? time : most));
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
