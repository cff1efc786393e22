import { compareValues } from "../aggregates/order.ts";
import type { Value } from "../protocol/data/reading.ts";

/**
 * Some readings of one series, in order of time and then value, with none twice. Each takes three entries: its time, its
 * value and its marks. One flat array is a fraction of the size of an object for each.
 */
export type Points = Value[];

export const entriesPerPoint = 3;

export const Mark = {
  /** A FILTER leaves out its step, or the time for which it holds. */
  muted: 1,
  /** The gap before it is closed: readings may have been dropped from there, so no other can be put in it. */
  closed: 2,
  /** What it adds is in its series' totals already. */
  counted: 4,
} as const;

export const countOf = (points: Readonly<Points>) => points.length / entriesPerPoint;
export const timeAt = (points: Readonly<Points>, index: number) => points[entriesPerPoint * index] as number;
export const valueAt = (points: Readonly<Points>, index: number) => points[entriesPerPoint * index + 1] as Value;
export const marksAt = (points: Readonly<Points>, index: number) => points[entriesPerPoint * index + 2] as number;

export function mark(points: Points, index: number, marks: number): void {
  points[entriesPerPoint * index + 2] = marksAt(points, index) | marks;
}

export const firstPoints = (points: Readonly<Points>, count: number) => points.slice(0, entriesPerPoint * count);

export function lastPoints(points: Readonly<Points>, count: number): Points {
  return points.slice(Math.max(0, points.length - entriesPerPoint * count));
}

/** A copy that says nothing of what lay between the points. */
export function opened(points: Readonly<Points>): Points {
  const copy = points.slice();
  for (let entry = 2; entry < copy.length; entry += entriesPerPoint) copy[entry] = (copy[entry] as number) & Mark.muted;
  return copy;
}

export function comparePoints(left: Readonly<Points>, at: number, right: Readonly<Points>, rightAt: number): number {
  return timeAt(left, at) - timeAt(right, rightAt) || compareValues(valueAt(left, at), valueAt(right, rightAt));
}

/** Puts points that came in any order, and have no closed gaps, in order. */
export function sorted(unsorted: Readonly<Points>): Points {
  const order = Array.from({ length: countOf(unsorted) }, (_, index) => index);
  order.sort((left, right) => comparePoints(unsorted, left, unsorted, right));
  const points: Points = [];
  for (const [place, index] of order.entries())
    if (place === 0 || comparePoints(unsorted, order[place - 1]!, unsorted, index) !== 0) copy(unsorted, index, points);
  return points;
}

/** The points of both, in order. Those that would fall in a closed gap of the other are left out, and `fits` is false. */
export function interleaved(left: Readonly<Points>, right: Readonly<Points>): { points: Points; fits: boolean } {
  const [leftCount, rightCount] = [countOf(left), countOf(right)];
  if (leftCount === 0 || rightCount === 0 || comparePoints(left, leftCount - 1, right, 0) < 0)
    return { points: left.concat(right), fits: true };
  const points: Points = [];
  let fits = true;
  for (let [at, rightAt] = [0, 0]; at < leftCount || rightAt < rightCount; ) {
    const order = at === leftCount ? 1 : rightAt === rightCount ? -1 : comparePoints(left, at, right, rightAt);
    const leftMarks = at < leftCount ? marksAt(left, at) : 0;
    const rightMarks = rightAt < rightCount ? marksAt(right, rightAt) : 0;
    const closed = Mark.closed & (order < 0 ? rightMarks : order > 0 ? leftMarks : leftMarks & rightMarks);
    if (closed) fits = false;
    else if (order <= 0) copy(left, at, points);
    else copy(right, rightAt, points);
    if (order === 0 && !closed) mark(points, countOf(points) - 1, rightMarks);
    if (order <= 0) at++;
    if (order >= 0) rightAt++;
  }
  return { points, fits };
}

export function copy(from: Readonly<Points>, index: number, to: Points): void {
  to.push(timeAt(from, index), valueAt(from, index), marksAt(from, index));
}

/** Each time as the step from the one before, which JSON writes in a third of the time and room. */
export function withSteps(points: Readonly<Points>, baseMs: number): Points {
  const encoded = points.slice();
  for (let [entry, lastMs] = [0, baseMs]; entry < points.length; entry += entriesPerPoint) {
    const timeMs = points[entry] as number;
    // Far apart, times with fractions may have no exact difference.
    encoded[entry] = lastMs + (timeMs - lastMs) === timeMs ? timeMs - lastMs : String(timeMs);
    lastMs = timeMs;
  }
  return encoded;
}

/** Undoes `withSteps`, in place. */
export function withTimes(points: Points, baseMs: number): Points {
  for (let [entry, lastMs] = [0, baseMs]; entry < points.length; entry += entriesPerPoint) {
    const step = points[entry];
    lastMs = typeof step === "number" ? lastMs + step : Number(step);
    points[entry] = lastMs;
  }
  return points;
}
