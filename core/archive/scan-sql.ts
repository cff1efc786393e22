import { presencePlanOf } from "../folds/presence.ts";
import { compile } from "../sql/compile.ts";
import { compileOnce } from "../sql/once.ts";
import type { AggregatePlan, FilterPlan } from "../sql/plan/plan.ts";

/* SQL reaches scanners as text that has been checked, so these throw only for a bug. */

export function foldingPlan({ sql, presence }: { sql: string; presence?: boolean | undefined }): AggregatePlan {
  const compiled = compileOnce(sql);
  if (!compiled.ok || compiled.value.kind !== "aggregate") throw new Error(`SQL to fold does not compile: ${sql}`);
  return presence ? presencePlanOf(compiled.value) : compiled.value;
}

/** The plan of a condition on readings. Without one, every reading matches. */
export function conditionPlan(where: string | undefined): FilterPlan {
  const compiled = compile(where === undefined ? "SELECT * FROM s" : `SELECT * FROM s WHERE ${where}`);
  if (!compiled.ok || compiled.value.kind !== "filter") throw new Error(`A condition does not compile: ${where}`);
  return compiled.value;
}
