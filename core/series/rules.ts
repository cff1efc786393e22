import type { Value } from "../protocol/data/reading.ts";
import { countOf, type Points, timeAt, valueAt } from "./points.ts";

/** Bounds the time for which a value holds. */
export interface Holding {
  readonly maxGapMs: number;
  readonly from: number;
  readonly to: number;
}

/** Says what each reading of a series adds to the series' totals, given the readings next to it. */
export interface Rule {
  /** How many readings before one, and after it, `add` looks at. At most two. */
  readonly before: number;
  readonly after: number;
  readonly totalsCount: number;
  /** Leaves out further values, as if they were NULL. */
  accepts?(value: Value): boolean;
  /** If `points` lacks a neighbour of the point at `index`, the series has none. */
  add(totals: number[], points: Readonly<Points>, index: number, holding: Holding): void;
}

const numberAt = (points: Readonly<Points>, index: number) => valueAt(points, index) as number;

/** Whether the value at `index` is more than a tenth below the one before it. It is then a reset, or a mistake. */
export function isDrop(points: Readonly<Points>, index: number): boolean {
  if (index < 1) return false;
  const earlier = numberAt(points, index - 1);
  return earlier - numberAt(points, index) > Math.abs(earlier) / 10;
}

/** A drop after which the counter is back within a tenth of where it was. Two in a row cannot both be. */
function isMistake(points: Readonly<Points>, index: number): boolean {
  if (!isDrop(points, index) || index + 1 >= countOf(points)) return false;
  const earlier = numberAt(points, index - 1);
  return Math.abs(numberAt(points, index + 1) - earlier) <= Math.abs(earlier) / 10;
}

export const CounterTotal = { steps: 0, increase: 1, elapsedMs: 2, rises: 3, falls: 4 } as const;

export const counterRule: Rule = {
  before: 2,
  after: 1,
  totalsCount: 5,
  add(totals, points, index) {
    if (index === 0 || isMistake(points, index)) return;
    const earlier = isMistake(points, index - 1) ? index - 2 : index - 1;
    const change = numberAt(points, index) - numberAt(points, earlier);
    totals[CounterTotal.steps]!++;
    totals[CounterTotal.increase]! += isDrop(points, index) ? numberAt(points, index) : change;
    totals[CounterTotal.elapsedMs]! += timeAt(points, index) - timeAt(points, earlier);
    if (change !== 0) totals[change > 0 ? CounterTotal.rises : CounterTotal.falls]!++;
  },
};

export const StepTotal = { steps: 0, sum: 1 } as const;

/** Adds up something of each step. */
export function stepRule(amountOf: (earlier: Value, later: Value) => number): Rule {
  return {
    before: 1,
    after: 0,
    totalsCount: 2,
    add(totals, points, index) {
      if (index === 0) return;
      totals[StepTotal.steps]!++;
      totals[StepTotal.sum]! += amountOf(valueAt(points, index - 1), valueAt(points, index));
    },
  };
}

export const HeldTotal = { values: 0, coveredMs: 1, valueMs: 2 } as const;

/** Each value holds until the next. TRUE counts as 1, and FALSE as 0. */
export const heldRule: Rule = {
  before: 0,
  after: 1,
  totalsCount: 3,
  add(totals, points, index, { maxGapMs, from, to }) {
    const timeMs = timeAt(points, index);
    const next = index + 1 < countOf(points) ? timeAt(points, index + 1) : to;
    const heldMs = Math.max(0, Math.min(next, timeMs + maxGapMs, to) - Math.max(timeMs, from));
    if (heldMs === 0 && timeMs < from) return;
    totals[HeldTotal.values]!++;
    totals[HeldTotal.coveredMs]! += heldMs;
    totals[HeldTotal.valueMs]! += heldMs * Number(valueAt(points, index));
  },
};
