import { append } from "../../lists.ts";
import { limits } from "../../protocol/limits.ts";
import { OverBudget, StepMeter } from "../../sql/cost.ts";
import type { Branch, LeftMatch, Tuple } from "../../sql/plan/derived/plan.ts";
import type { Row } from "../../sql/plan/plan.ts";
import { hashJoin, joinKeyOf, type Relation, reordered } from "./hash-join.ts";

/**
 * One step of a branch's join, of the window that starts at `start`. It is an inner join, unless the right side is a
 * term of a LEFT JOIN. The left side must then have all the terms before that.
 */
export function joinStep(
  branch: Branch,
  [left, right]: readonly [Relation, Relation],
  order: readonly number[],
  start: number,
): { tuples: readonly Tuple[]; truncated: boolean } {
  const match = right.terms.length === 1 ? branch.terms[right.terms[0]!]!.match : undefined;
  if (!match) return hashJoin(branch, [left, right], order, limits.joinRowsMax);
  const before = [...left.terms.keys()];
  const rows = right.tuples.map(([row]) => row!);
  const { tuples, truncated } = leftJoin(match, reordered(left, before), rows, start);
  return { tuples: reordered({ terms: [...before, before.length], tuples }, order), truncated };
}

/** Tuples have their rows in the order of the terms. It stops at the limit on tuples, or on the work of testing pairs. */
function leftJoin(match: LeftMatch, left: readonly Tuple[], right: readonly Row[], start: number) {
  const candidatesOf = candidateFinder(match, right);
  const matches = match.tester(start, new StepMeter(limits.resultStepsMax));
  const tuples: Tuple[] = [];
  try {
    for (const tuple of left) {
      const matched = candidatesOf(tuple)
        .map((row) => [...tuple, row])
        .filter(matches);
      for (const each of matched.length > 0 ? matched : [[...tuple, {}]]) {
        if (tuples.length === limits.joinRowsMax) return { tuples, truncated: true };
        tuples.push(each);
      }
    }
  } catch (error) {
    if (!(error instanceof OverBudget)) throw error;
    return { tuples, truncated: true };
  }
  return { tuples, truncated: false };
}

/** Finds the rows that may meet the equalities of a LEFT JOIN, for a tuple of the terms before it. */
export function candidateFinder({ equalities }: LeftMatch, rows: readonly Row[]): (tuple: Tuple) => readonly Row[] {
  const keyOf = (side: 0 | 1, rowOf: (term: number) => Row) => {
    const parts = equalities.map(({ columns, asText }) =>
      joinKeyOf(rowOf(columns[side]!.term), columns[side]!.column, asText),
    );
    return parts.includes(undefined) ? undefined : parts.join();
  };
  const byKey = new Map<string | undefined, Row[]>();
  for (const row of rows) {
    const key = keyOf(1, () => row);
    if (key !== undefined) append(byKey, key, row);
  }
  return (tuple) => byKey.get(keyOf(0, (term) => tuple[term]!)) ?? [];
}
