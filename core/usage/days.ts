import { limits } from "../protocol/limits.ts";

export const dayMs = 86_400_000;

/** What the platform bills by the count. */
export interface Work {
  requests: number;
  rowsWritten: number;
}

/** By the number of the day since 1970, in UTC. */
export type Days = Record<number, Work>;

/** The work and storage of one object, or the sum of several. */
export interface Usage {
  days: Days;
  bytesStored: number;
}

export const dayOf = (timeMs: number) => Math.floor(timeMs / dayMs);

export const noWork: Readonly<Work> = { requests: 0, rowsWritten: 0 };

export function addWork(days: Days, day: number, { requests, rowsWritten }: Work): void {
  days[day] ??= { ...noWork };
  days[day].requests += requests;
  days[day].rowsWritten += rowsWritten;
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
