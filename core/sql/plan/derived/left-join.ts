import { CostEstimator, longestText, stepsOf } from "../../cost.ts";
import { TupleFrame } from "../../evaluate/derived/tuple-frame.ts";
import { evaluator } from "../../evaluate/evaluate.ts";
import { canonical } from "../../parse/canonical.ts";
import type { Expression } from "../../parse/expression.ts";
import { substitute } from "../../parse/nodes.ts";
import type { Conjunct } from "../../parse/statement.ts";
import type { Column, LeftMatch } from "./plan.ts";
import { equalityOf, equatedPair, slotsIn } from "./pushdown.ts";

/** The pairs of columns that a LEFT JOIN's conditions equate: one of an earlier term, and one of `term`. */
export function pairsOf(term: number, on: readonly Conjunct[], read: readonly Column[]): [Column, Column][] {
  return on.flatMap(({ expression }) => {
    const pair = equatedPair(expression, read)?.sort((left, right) => left.term - right.term);
    return pair?.[1].term === term ? [pair] : [];
  });
}

/** `on` has the conditions of the term's USING or ON, whose slots are those of `read`. */
export function leftMatchOf(term: number, on: readonly Conjunct[], read: readonly Column[]): LeftMatch {
  const conditions = on.map(({ expression }) => expression);
  const tests = conditions.map((condition) => evaluator(condition));
  const slots = [...new Set(conditions.flatMap(slotsIn))];
  const { cost } = new CostEstimator().steps("ON", 10).expressions("ON", conditions);
  return {
    equalities: pairsOf(term, on, read).map(equalityOf),
    canonical(placeOf) {
      const byPlace = (part: Expression): Expression | undefined => {
        if (part.kind !== "slot") return undefined;
        const { term: owner, name, type, startOf = -1 } = read[part.index]!;
        return { ...part, kind: "reference", name: JSON.stringify([placeOf(owner), name, type, placeOf(startOf)]) };
      };
      return conditions.map((condition) => canonical(substitute(condition, byPlace))).join(" AND ");
    },
    tester(start, meter) {
      const frame = new TupleFrame(read, start);
      return (tuple) => {
        frame.tuple = tuple;
        meter.spend(stepsOf(cost, longestText(slots.map((slot) => frame.at(slot)))));
        return tests.every((test) => test(frame) === true);
      };
    },
  };
}
