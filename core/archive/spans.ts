import { earliestMs, floorTo, latestMs } from "../protocol/time.ts";

/** The times `from ≤ time < to`, in Unix ms. Both ends are finite, so that JSON can hold them. */
export interface TimeSpan {
  from: number;
  to: number;
}

/** A set of times: spans that are sorted, not empty, and do not touch. No function here changes its arguments. */
export type Spans = readonly TimeSpan[];

/** Every time that a reading may have. */
export const allTime: Readonly<TimeSpan> = { from: earliestMs, to: latestMs };

export const overlap = (left: TimeSpan, right: TimeSpan) => left.from < right.to && right.from < left.to;

export const overlapsAny = (spans: Spans, span: TimeSpan) => spans.some((each) => overlap(each, span));

export const holdsTime = (spans: Spans, timeMs: number) => spans.some(({ from, to }) => from <= timeMs && timeMs < to);

/** The span of whole milliseconds that holds `oldest` to `newest`, both included. Null if there are no such times. */
export function spanHolding({ oldest, newest }: { oldest: number; newest: number }): TimeSpan | null {
  return oldest > newest ? null : { from: Math.floor(oldest), to: Math.floor(newest) + 1 };
}

/** The least span that holds all of these. Null if there are none. */
export function hullOf(spans: Iterable<TimeSpan | null | undefined>): TimeSpan | null {
  let hull: TimeSpan | null = null;
  for (const span of spans) {
    const { from, to }: TimeSpan = hull ?? span ?? { from: 0, to: 0 };
    if (span) hull = { from: Math.min(from, span.from), to: Math.max(to, span.to) };
  }
  return hull;
}

/** Widens a span to multiples of `stepMs`. */
export function aligned({ from, to }: TimeSpan, stepMs: number): TimeSpan {
  return { from: floorTo(from, stepMs), to: Math.ceil(to / stepMs) * stepMs };
}

export function union(left: Spans, right: readonly TimeSpan[]): Spans {
  const spans: TimeSpan[] = [];
  for (const { from, to } of [...left, ...right].sort((one, other) => one.from - other.from)) {
    const last = spans.at(-1);
    if (last && from <= last.to) last.to = Math.max(last.to, to);
    else if (from < to) spans.push({ from, to });
  }
  return spans;
}

/** The parts of `spans` that lie in `span`. */
export function within(spans: Spans, span: TimeSpan): Spans {
  return spans
    .map(({ from, to }) => ({ from: Math.max(from, span.from), to: Math.min(to, span.to) }))
    .filter(({ from, to }) => from < to);
}

/** The parts of `spans` that lie outside `span`. */
export function without(spans: Spans, span: TimeSpan): Spans {
  if (span.from >= span.to) return spans;
  return spans
    .flatMap(({ from, to }) => [
      { from, to: Math.min(to, span.from) },
      { from: Math.max(from, span.to), to },
    ])
    .filter(({ from, to }) => from < to);
}

/** At most `count` spans that hold all of `spans`. The shortest gaps are filled in. */
export function coarsened(spans: Spans, count: number): Spans {
  if (spans.length <= count) return spans;
  const gaps = spans.slice(1).map(({ from }, index) => ({ from: spans[index]!.to, to: from }));
  gaps.sort((left, right) => left.to - left.from - (right.to - right.from));
  return union(spans, gaps.slice(0, spans.length - count));
}
