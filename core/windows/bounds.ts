import type { TimeSpan } from "../archive/spans.ts";
import { floorTo } from "../protocol/time.ts";
import type { Window } from "../sql/plan/plan.ts";

/** Windows are [start, start + lengthMs), and start at every multiple of `everyMs`. */
export type Windowing = Pick<Window, "lengthMs" | "everyMs">;

/** The start of the first window that ends after `timeMs`. */
export function firstEndingAfter({ lengthMs, everyMs }: Windowing, timeMs: number): number {
  return floorTo(timeMs - lengthMs, everyMs) + everyMs;
}

/** The starts of the windows that hold `timeMs`, earliest first. */
export function* startsHolding(windowing: Windowing, timeMs: number): Generator<number> {
  for (let start = firstEndingAfter(windowing, timeMs); start <= timeMs; start += windowing.everyMs) yield start;
}

export function isWindowOf({ lengthMs, everyMs }: Windowing, { start, end }: { start: number; end: number }): boolean {
  return end - start === lengthMs && start % everyMs === 0;
}

/** The time that is covered by the windows that start in `range`. Empty if none does. */
export function spanOfWindows({ lengthMs, everyMs }: Windowing, range: TimeSpan): TimeSpan {
  const firstFrom = (timeMs: number) => Math.ceil(timeMs / everyMs) * everyMs;
  const [from, next] = [firstFrom(range.from), firstFrom(range.to)];
  return { from, to: from < next ? next - everyMs + lengthMs : from };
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
