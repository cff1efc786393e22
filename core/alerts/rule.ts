import { resultPlanOf } from "../folds/query-set.ts";
import type { ResultRule, Rule } from "../protocol/metadata/alerts.ts";
import { storedCondition } from "../sql/plan/alert-condition.ts";
import { shapeOf } from "../sql/plan/derived/shape.ts";

/** The columns that name one of a rule's groups. */
export function groupColumnsOf(rule: Rule): readonly string[] {
  return rule.kind === "results" ? shapeOf(resultPlanOf(rule.query)).keys : ["source"];
}

/** The columns that `when` and `clear` read. */
export function columnsReadBy({ query, when, clear }: ResultRule): string[] {
  const plan = resultPlanOf(query);
  return [when, clear].flatMap((condition) => (condition === undefined ? [] : storedCondition(condition, plan).uses));
}
