import type { Value } from "../protocol/data/reading.ts";

/** The one total order over values: numbers, then text by code point, then FALSE, TRUE, and NULL last. */
export function compareValues(left: Value, right: Value): number {
  if (left === right) return 0;
  if (typeof left !== typeof right) return rank(left) - rank(right);
  if (typeof left === "string") return compareTexts(left, right as string);
  return left! < right! ? -1 : 1;
}

/** Orders keys of equal length by their first difference. */
export function compareKeys(left: readonly Value[], right: readonly Value[]): number {
  for (let index = 0; index < left.length; index++) {
    const order = compareValues(left[index]!, right[index]!);
    if (order !== 0) return order;
  }
  return 0;
}

/**
 * The lesser (direction -1) or greater (1) of two values. Across types the one that sorts first wins either way, so a
 * stray "err" among temperatures is neither their minimum nor their maximum, and NULL never wins.
 */
export function extremeOf(left: Value, right: Value, direction: -1 | 1): Value {
  const order = compareValues(left, right);
  return (typeof left === typeof right ? order * direction : -order) >= 0 ? left : right;
}

export function compareTexts(left: string, right: string): number {
  const length = Math.min(left.length, right.length);
  for (let index = 0; index < length; index++) {
    const leftUnit = left.charCodeAt(index);
    const rightUnit = right.charCodeAt(index);
    if (leftUnit !== rightUnit) return liftSurrogate(leftUnit) - liftSurrogate(rightUnit);
  }
  return left.length - right.length;
}

/** Surrogates encode the highest code points, but UTF-16 sorts them below U+E000. */
function liftSurrogate(unit: number): number {
  return (unit & 0xf800) === 0xd800 ? unit + 0x10000 : unit;
}

function rank(value: Value): number {
  if (typeof value === "number") return 0;
  if (typeof value === "string") return 1;
  return value === null ? 3 : 2;
}
