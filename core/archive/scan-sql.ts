import { presencePlanOf } from "../folds/presence.ts";
import { outlinePlanOf, unshortenedPlanOf } from "../series/forms.ts";
import { compile } from "../sql/compile.ts";
import { compileOnce } from "../sql/once.ts";
import type { AggregatePlan, FilterPlan } from "../sql/plan/plan.ts";

/* SQL reaches scanners as text that has been checked, so these throw only for a bug. */

/** What to fold. */
export interface FoldedSql {
  /** Compiles to an aggregate plan. */
  sql: string;
  /** Folds another form of that plan in its place. */
  form?: keyof typeof forms | undefined;
}

const forms = { presence: presencePlanOf, unshortened: unshortenedPlanOf, outline: outlinePlanOf };

export function foldingPlan({ sql, form }: FoldedSql): AggregatePlan {
  const compiled = compileOnce(sql);
  if (!compiled.ok || compiled.value.kind !== "aggregate") throw new Error(`SQL to fold does not compile: ${sql}`);
  return form ? forms[form](compiled.value) : compiled.value;
}

/** The plan of a condition on readings. Without one, every reading matches. */
export function conditionPlan(where: string | undefined): FilterPlan {
  const compiled = compile(where === undefined ? "SELECT * FROM s" : `SELECT * FROM s WHERE ${where}`);
  if (!compiled.ok || compiled.value.kind !== "filter") throw new Error(`A condition does not compile: ${where}`);
  return compiled.value;
}
