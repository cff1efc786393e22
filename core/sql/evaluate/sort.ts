import type { Json } from "../../aggregates/aggregate.ts";
import { compareTexts, compareValues } from "../../aggregates/order.ts";
import type { Value } from "../../protocol/data/reading.ts";
import type { Ordering } from "../parse/statement.ts";
import { evaluator } from "./evaluate.ts";

/** Builds ORDER BY and LIMIT over frames. Ties go by the values in `tieSlots`, and those that remain keep their order. */
export function sorter(
  orderBy: readonly Ordering[],
  limit: number | undefined,
  tieSlots: readonly number[],
): (frames: readonly Json[][]) => Json[][] {
  const evaluators = orderBy.map(({ expression }) => evaluator(expression));
  return (frames) =>
    frames
      .map((frame) => ({ frame, values: evaluators.map((evaluate) => scalar(evaluate(frame))) }))
      .sort(
        (left, right) => compareBy(orderBy, left.values, right.values) || compareAt(tieSlots, left.frame, right.frame),
      )
      .slice(0, limit)
      .map(({ frame }) => frame);
}

/** NULL for a list. */
export function scalar(value: Json): Value {
  return typeof value === "object" ? null : value;
}

/** Compares two rows by their values for each of `orderBy`. */
export function compareBy(orderBy: readonly Ordering[], left: readonly Value[], right: readonly Value[]): number {
  for (let index = 0; index < orderBy.length; index++) {
    const order = compareValues(left[index]!, right[index]!);
    if (order === 0) continue;
    const { descending, nullsFirst } = orderBy[index]!;
    const reversed = left[index] === null || right[index] === null ? nullsFirst : descending;
    return reversed ? -order : order;
  }
  return 0;
}

function compareAt(slots: readonly number[], left: readonly Json[], right: readonly Json[]): number {
  for (const slot of slots) {
    const one = left[slot]!;
    const other = right[slot]!;
    if (one === other) continue;
    // Lists have no order, but rows that differ only in a list must still sort the same way each time.
    const order = compareValues(scalar(one), scalar(other)) || compareTexts(JSON.stringify(one), JSON.stringify(other));
    if (order !== 0) return order;
  }
  return 0;
}
