/*
 * The bucket's keys. A file's name starts with the time at which it was begun, so the sweep lists only recent ones.
 *
 *   streams/INCARNATION/TIME-ID.log        a range of a leaf's log
 *   streams/INCARNATION/TIME-ID.parquet    compacted readings
 *   queries/INCARNATION/…                  results that outgrew their operator
 */
const timeDigits = 15;

export const streamPrefix = (incarnation: string) => `streams/${incarnation}/`;
export const queryPrefix = (incarnation: string) => `queries/${incarnation}/`;

/** Sorts after the keys of all earlier files, and before those begun from this time on. */
export const keysFrom = (incarnation: string, timeMs: number) =>
  streamPrefix(incarnation) + String(Math.max(0, Math.floor(timeMs))).padStart(timeDigits, "0");

/** `id` is random, so that no key is written twice. */
export const segmentKey = (incarnation: string, now: number, id: string, form: "log" | "parquet") =>
  `${keysFrom(incarnation, now)}-${id}.${form}`;

/** The last part of a key. */
export const fileName = (key: string) => key.slice(key.lastIndexOf("/") + 1);

export function begunAt(key: string): number {
  return Number.parseInt(fileName(key), 10);
}
