import { type Compiled, catchSqlError } from "../compile.ts";
import { type Cost, CostEstimator } from "../cost.ts";
import { invalid } from "../error.ts";
import { find } from "../parse/expression.ts";
import { parseExpression } from "../parse/parse.ts";
import type { AggregatePlan, Row } from "./plan.ts";
import { bindToOutputs, rowEvaluator, type Zoned, zoneOf } from "./row-filter.ts";

/** An alert's `when` or `clear`. Unlike a filter, it tells FALSE from NULL. */
export interface Condition {
  /** The columns that it reads. */
  readonly uses: readonly string[];
  readonly cost: Cost;
  holds(row: Row): boolean | null;
}

/** For a condition that was checked before it was stored. */
export function storedCondition(text: string, plan: Pick<AggregatePlan, "columns" | "outputs"> & Zoned): Condition {
  const compiled = compileCondition(text, plan);
  if (!compiled.ok) throw new Error(`A stored condition does not compile: ${text}`);
  return compiled.value;
}

export function compileCondition(
  text: string,
  plan: Pick<AggregatePlan, "columns" | "outputs"> & Zoned,
): Compiled<Condition> {
  return catchSqlError(text, () => {
    const { columns } = plan;
    const bound = bindToOutputs(parseExpression(text, zoneOf(plan)), plan);
    if (bound.type === "number" || bound.type === "text" || bound.type === "timestamp")
      throw invalid(`This is a ${bound.type}, not a condition. Compare it with something.`, 0);
    const evaluate = rowEvaluator(bound, columns);
    return {
      uses: columns.filter((_, index) => find(bound, (part) => part.kind === "slot" && part.index === index)),
      cost: new CostEstimator().expressions('its "when"', [bound]).cost,
      holds(row) {
        const value = evaluate(row);
        return typeof value === "boolean" ? value : null;
      },
    };
  });
}
