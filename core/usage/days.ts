import { limits } from "../protocol/limits.ts";
import { dayMs } from "../protocol/time.ts";

/** What the platform bills by the count. */
export interface Work {
  requests: number;
  rowsWritten: number;
  /** A listing is billed as a write, and deleting is free. */
  bucketWrites: number;
  bucketReads: number;
}

/** By the number of the day since 1970, in UTC. */
export type Days = Record<number, Work>;

/** The work and storage of one object, or the sum of several. */
export interface Usage {
  days: Days;
  bytesStored: number;
  /** The files that it keeps in the bucket. */
  bucketBytes: number;
}

export const dayOf = (timeMs: number) => Math.floor(timeMs / dayMs);

export const noWork: Readonly<Work> = { requests: 0, rowsWritten: 0, bucketWrites: 0, bucketReads: 0 };

export const workKinds = Object.keys(noWork) as (keyof Work)[];

export function workOf(count: (kind: keyof Work) => number): Work {
  const work = { ...noWork };
  for (const kind of workKinds) work[kind] = count(kind);
  return work;
}

/** What an earlier release counted lacks the bucket. */
export function addWork(days: Days, day: number, work: Partial<Work>): void {
  days[day] ??= { ...noWork };
  const total = days[day];
  total.requests += work.requests ?? 0;
  total.rowsWritten += work.rowsWritten ?? 0;
  total.bucketWrites += work.bucketWrites ?? 0;
  total.bucketReads += work.bucketReads ?? 0;
}

/** Adds `days` into `total`, and returns that. */
export function addDays(total: Days, days: Days): Days {
  for (const [day, work] of Object.entries(days)) addWork(total, Number(day), work);
  return total;
}

/** The days that are still kept, oldest first. */
export function recentDays(days: Days, now: number): [day: number, work: Work][] {
  return Object.entries(days)
    .map(([day, work]): [number, Work] => [Number(day), work])
    .filter(([day]) => day > dayOf(now) - limits.usageDaysMax);
}
