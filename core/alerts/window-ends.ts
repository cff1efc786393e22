import { dayMs } from "../protocol/time.ts";
import { endOfWindow, firstEndingAfter, lastEndingBy, paneMsOf, type Windowing } from "../windows/bounds.ts";
import { shiftOn } from "../windows/calendar.ts";

/* Alerts name windows by their ends. */

/** The end of the first window that ends after `time`. */
export function endAfter(window: Windowing, time: number): number {
  return endOfWindow(window, firstEndingAfter(window, time));
}

/** The end of the last window that ends by `time`. */
export function endBy(window: Windowing, time: number): number {
  return endOfWindow(window, lastEndingBy(window, time));
}

/** The end of the last window that ends before `end`. */
export function endBefore(window: Windowing, end: number): number {
  return endBy(window, end - 1);
}

/**
 * When a condition that has held since the end of a window has done so for `forMs`. Where windows follow a zone's
 * clocks, so does this: a day of 23 hours is a day.
 */
export function heldLongEnoughAt(window: Windowing, since: number, forMs: number): number {
  const { calendar } = window;
  if (!calendar?.zone || forMs === 0) return since + forMs;
  return calendar.months
    ? shiftOn({ zone: calendar.zone }, dayMs, since, forMs)
    : shiftOn(calendar, paneMsOf(window), since, forMs);
}
