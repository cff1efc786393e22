import { limits } from "../../protocol/limits.ts";
import type { DerivedPlan } from "../../sql/plan/derived/plan.ts";
import type { JoinSize } from "./join-sizes.ts";

/** The length of a value's JSON, including the punctuation around it and its name. */
const valueCharsGuess = 12;
/** A partial sample of fewer tuples does not show how a result grows. */
const tuplesTrusted = 8;

/** Estimates the characters per second of a query's results, given each branch's size after its filters. */
export function resultRate(plan: DerivedPlan, branches: readonly JoinSize[]): number {
  const { columns, keys, window } = plan.shape;
  const rowChars = columns.reduce((total, { name }) => total + name.length + valueCharsGuess, 2);
  const count = branches.reduce((total, size) => total + size.count, 0);
  const chars = measuredChars(plan, branches, count) ?? rowChars * (keys.length > 0 ? count : 1);
  return (1000 * Math.max(rowChars, chars)) / window.everyMs;
}

function measuredChars(plan: DerivedPlan, branches: readonly JoinSize[], count: number): number | undefined {
  const charsOfEvery = (step: number) => {
    const some = branches.map(({ tuples }) =>
      tuples.filter((_, index) => index % step === 0).map((tuple) => tuple.map(({ row }) => row)),
    );
    return JSON.stringify(plan.finish([{ start: 0, branches: some }], limits.groupsMax).rows).length;
  };
  if (branches.every(({ weight }) => weight === 1)) return charsOfEvery(1);
  const known = branches.reduce((total, { tuples }) => total + tuples.length, 0);
  if (known < tuplesTrusted) return undefined;
  // Doubling the tuples doubles a projection, but not a few groups or a LIMIT. Extrapolate the measured exponent.
  const [half, whole] = [charsOfEvery(2), charsOfEvery(1)];
  return whole * Math.max(1, count / known) ** Math.min(1, Math.max(0, Math.log2(whole / half)));
}
