import type { TimeSpan } from "../archive/spans.ts";
import { type Calendar, floorOn, lengthsOn, shiftOn, stepsBetween } from "./calendar.ts";

/*
 * Where windows and panes start and end. On a calendar they differ in length, so `lengthMs` and `everyMs` are only
 * nominal: good for estimates and waits, but never to be added to a time. Use these functions for that.
 */

/** Windows are [start, end). One starts every `everyMs`, and lasts `lengthMs`. */
export interface Windowing {
  readonly lengthMs: number;
  readonly everyMs: number;
  /** Without one, windows are all equally long, and start at the multiples of `everyMs`. */
  readonly calendar?: Calendar;
}

/** The slices of time from which windows are assembled. `paneMs` divides both a window's length and its `everyMs`. */
export interface Paning {
  readonly paneMs: number;
  readonly calendar?: Calendar;
}

/** Just the keys of a `Windowing`, to be stored or sent. */
export function windowingOf({ lengthMs, everyMs, calendar }: Windowing): Windowing {
  return { lengthMs, everyMs, ...(calendar && { calendar }) };
}

export function isSameWindowing(left: Windowing, right: Windowing): boolean {
  return JSON.stringify(windowingOf(left)) === JSON.stringify(windowingOf(right));
}

/** The last start at or before `timeMs`. */
export function lastStartBy({ calendar, everyMs }: Windowing, timeMs: number): number {
  return floorOn(calendar, everyMs, timeMs);
}

/** The first start at or after `timeMs`. */
export function firstStartFrom(windowing: Windowing, timeMs: number): number {
  const start = lastStartBy(windowing, timeMs);
  return start === timeMs ? start : startAfter(windowing, start);
}

/** The start that comes `count` after this one. `count` may be negative. */
export function startAfter({ calendar, everyMs }: Windowing, start: number, count = 1): number {
  return shiftOn(calendar, everyMs, start, count * everyMs);
}

export function startBefore(windowing: Windowing, start: number): number {
  return startAfter(windowing, start, -1);
}

/** How many windows start at or after the start `from`, and before the start `to`. */
export function windowsBetween({ calendar, everyMs }: Windowing, from: number, to: number): number {
  return stepsBetween(calendar, everyMs, from, to);
}

export function endOfWindow(windowing: Windowing, start: number): number {
  const { calendar, lengthMs, everyMs } = windowing;
  if (!calendar) return start + lengthMs;
  // Where the clocks jump over a start, the pane that begins at the same instant is a later one on the calendar.
  const isStart = lengthMs === everyMs || lastStartBy(windowing, start) === start;
  return shiftOn(calendar, isStart ? everyMs : paneMsOf(windowing), start, lengthMs);
}

export function startOfWindow(windowing: Windowing, end: number): number {
  const { calendar, lengthMs } = windowing;
  if (!calendar) return end - lengthMs;
  const start = lastEndingBy(windowing, end);
  return endOfWindow(windowing, start) === end ? start : shiftOn(calendar, paneMsOf(windowing), end, -lengthMs);
}

/** Bounds on how long a window really is. They hold even for one that was stored under other zone data. */
export function lengthsOf({ calendar, lengthMs }: Windowing): { shortestMs: number; longestMs: number } {
  return lengthsOn(calendar, lengthMs);
}

/** The time that the window with this start covers. */
export function spanOfWindow(windowing: Windowing, start: number): TimeSpan {
  return { from: start, to: endOfWindow(windowing, start) };
}

/** The start of the last window that ends at or before `timeMs`. */
export function lastEndingBy(windowing: Windowing, timeMs: number): number {
  const { calendar, lengthMs, everyMs } = windowing;
  const start = floorOn(calendar, everyMs, timeMs, lengthMs);
  // If the clocks jumped over all of that step, this is the start of the next window.
  return calendar?.zone && endOfWindow(windowing, start) > timeMs ? startBefore(windowing, start) : start;
}

/** The start of the first window that ends after `timeMs`. */
export function firstEndingAfter(windowing: Windowing, timeMs: number): number {
  return startAfter(windowing, lastEndingBy(windowing, timeMs));
}

/** The starts of the windows that hold `timeMs`, earliest first. */
export function* startsHolding(windowing: Windowing, timeMs: number): Generator<number> {
  for (let start = firstEndingAfter(windowing, timeMs); start <= timeMs; start = startAfter(windowing, start))
    yield start;
}

export function isWindowOf(windowing: Windowing, { start, end }: { start: number; end: number }): boolean {
  return lastStartBy(windowing, start) === start && endOfWindow(windowing, start) === end;
}

/** The time that is covered by the windows that start in `range`. Empty if none does. */
export function spanOfWindows(windowing: Windowing, range: TimeSpan): TimeSpan {
  const [from, next] = [firstStartFrom(windowing, range.from), firstStartFrom(windowing, range.to)];
  return { from, to: from < next ? endOfWindow(windowing, startBefore(windowing, next)) : from };
}

/** Whether the window [start, end) holds any time from `oldest` to `newest`, both included. */
export function overlapsSpan(start: number, end: number, span: { oldest: number; newest: number }): boolean {
  return start <= span.newest && end > span.oldest;
}

/**
 * The start of a manual clock's current window: of those that hold the newest reading, the one that ends soonest.
 * Undefined on the wall clock and for windows that do not overlap, where the newest closed result is shown.
 */
export function closableCurrent(windowing: Windowing, newest: number | undefined): number | undefined {
  const overlaps = windowing.everyMs < windowing.lengthMs;
  return newest !== undefined && overlaps ? firstEndingAfter(windowing, newest) : undefined;
}

/** The longest span that divides both a window's length and its `everyMs`. */
export function paneMsOf({ lengthMs, everyMs }: Windowing): number {
  let [left, right] = [lengthMs, everyMs];
  while (right > 0) [left, right] = [right, left % right];
  return left;
}

/** The start of the pane that holds `timeMs`. */
export function paneStartAt({ calendar, paneMs }: Paning, timeMs: number): number {
  return floorOn(calendar, paneMs, timeMs);
}

/** The time that the pane with this start covers. */
export function spanOfPane({ calendar, paneMs }: Paning, start: number): TimeSpan {
  return { from: start, to: shiftOn(calendar, paneMs, start, paneMs) };
}

/** Widens a span to whole panes. */
export function wholePanes(paning: Paning, { from, to }: TimeSpan): TimeSpan {
  const last = paneStartAt(paning, to);
  return { from: paneStartAt(paning, from), to: last === to ? to : spanOfPane(paning, last).to };
}

/** The starts of the panes between two edges. */
export function* startsOfPanes(paning: Paning, from: number, to: number): Generator<number> {
  for (let start = from; start < to; start = spanOfPane(paning, start).to) yield start;
}
