import type { Sections } from "./layout.ts";

/** The time that a batch holds for a whole millisecond and the nanoseconds after it: rounded down to microseconds. */
export function joinTime(wholeMs: number, nanoseconds: number): number {
  const timeMs = wholeMs + ((nanoseconds / 1000) | 0) / 1000;
  // Centuries from 1970, doubles lie up to 1/32 ms apart, and the sum can round up into the next millisecond.
  return timeMs < wholeMs + 1 ? timeMs : wholeMs + 31 / 32;
}

/** A time's part below the millisecond in nanoseconds, to the nearest microsecond. */
export function belowMs(timeMs: number): number {
  return Math.min(999, Math.round((timeMs - Math.floor(timeMs)) * 1000)) * 1000;
}

/** A row's nanoseconds below the millisecond, exactly as they were sent. */
export function nanosecondsOf({ times, nanoseconds }: Sections, row: number): number {
  if (nanoseconds) return nanoseconds[row]!;
  return Number.isInteger(times[row]) ? 0 : belowMs(times[row]!);
}
