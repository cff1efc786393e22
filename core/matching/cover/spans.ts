import { compareValues } from "../../aggregates/order.ts";
import type { Value } from "../../protocol/data/reading.ts";

// Sets of values, in the order of `compareValues`: numbers, texts, FALSE, TRUE, NULL. That order includes every type,
// so missing and mistyped values need no special case. Each value has a successor, so half-open ranges can express both
// strict and inclusive comparisons.

/** One value, or a range of them. */
export type Span = Value | Range;

export interface Range {
  /** Included. Absent for the least number. */
  from?: Value;
  /** Not included. */
  to: Value;
}

/** Where a span ends; undefined lies past NULL. */
export type Bound = Value | undefined;

export const leastValue = -Number.MAX_VALUE;

export function isRange(span: Span): span is Range {
  return typeof span === "object" && span !== null;
}

export function startOf(span: Span): Value {
  if (!isRange(span)) return span;
  return span.from === undefined ? leastValue : span.from;
}

export function endOf(span: Span): Bound {
  return isRange(span) ? span.to : after(span);
}

export function compareBounds(left: Bound, right: Bound): number {
  if (left === undefined || right === undefined) return Number(left === undefined) - Number(right === undefined);
  return compareValues(left, right);
}

const double = new Float64Array(1);
const doubleBits = new BigInt64Array(double.buffer);

/** The least value above this one. */
export function after(value: NonNullable<Value>): Value;
export function after(value: Value): Bound;
export function after(value: Value): Bound {
  if (value === null) return undefined;
  if (typeof value === "boolean") return value ? null : true;
  if (typeof value === "string") return `${value}\0`;
  if (value === Number.MAX_VALUE) return "";
  double[0] = value + 0;
  doubleBits[0]! += value < 0 ? -1n : 1n;
  return double[0]! + 0;
}

/** The least value above every text that starts with `prefix`. */
export function afterPrefix(prefix: string): Value {
  const points = Array.from(prefix, (character) => character.codePointAt(0)!);
  const last = points.findLastIndex((point) => point < 0x10ffff);
  if (last < 0) return false;
  const next = points[last] === 0xd7ff ? 0xe000 : points[last]! + 1;
  return [...prefix].slice(0, last).join("") + String.fromCodePoint(next);
}

/** The values in [from, to). */
export function range(from: Value, to: Value): Span[] {
  if (compareValues(from, to) >= 0) return [];
  if (after(from) === to) return [from];
  return [from === leastValue ? { to } : { from, to }];
}

/** Sorts spans, and joins those that overlap. */
export function unite(spans: readonly Span[]): Span[] {
  const united: Span[] = [];
  for (const span of spans.toSorted((left, right) => compareValues(startOf(left), startOf(right)))) {
    const last = united.at(-1);
    if (last === undefined || compareBounds(endOf(last), startOf(span)) <= 0) united.push(span);
    else if (isRange(span) && compareBounds(endOf(last), span.to) < 0) {
      united.splice(-1, 1, ...range(startOf(last), span.to));
    }
  }
  return united;
}

/** Each list must be sorted and free of overlaps, and so is the result. */
export function intersect(lefts: readonly Span[], rights: readonly Span[]): Span[] {
  const shared: Span[] = [];
  for (let leftIndex = 0, rightIndex = 0; leftIndex < lefts.length && rightIndex < rights.length; ) {
    const left = lefts[leftIndex] as Span;
    const right = rights[rightIndex] as Span;
    const leftEndsFirst = compareBounds(endOf(left), endOf(right)) <= 0;
    const [first, second] = leftEndsFirst ? [left, right] : [right, left];
    if (compareValues(startOf(second), startOf(first)) <= 0) shared.push(first);
    else if (isRange(first)) shared.push(...range(startOf(second), first.to));
    if (leftEndsFirst) leftIndex++;
    else rightIndex++;
  }
  return shared;
}
