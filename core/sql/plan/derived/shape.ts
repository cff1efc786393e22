import { windowingOf } from "../../../windows/bounds.ts";
import { isWindowStart } from "../../evaluate/operations/time/time-operations.ts";
import type { AggregatePlan } from "../plan.ts";
import type { DerivedPlan, Shape } from "./plan.ts";

export function shapeOf(plan: AggregatePlan | DerivedPlan): Shape {
  if (plan.kind === "derived") return plan.shape;
  const { window, keyPositions } = plan;
  const complete = keyPositions.every((positions) => positions.length > 0);
  return buildShape(plan, window, keyPositions.flat(), complete);
}

/** False if a GROUP BY key was left out of a select list, its own or an input's, so that rows may share their `keys`. */
export function hasAllKeys(plan: AggregatePlan | DerivedPlan): boolean {
  return !shapeOf(plan).lacksKeys;
}

/** `keys` are positions among the columns. */
export function buildShape(
  { columns, outputs, zone = "UTC" }: Pick<AggregatePlan, "columns" | "outputs" | "zone">,
  window: Shape["window"],
  keys: readonly number[],
  complete: boolean,
): Shape {
  return {
    window: windowingOf(window),
    ...(zone !== "UTC" && { zone }),
    columns: columns.map((name, position) => {
      const { type, written } = outputs[position]!;
      return { name, type, ...(isWindowStart(written) && { isStart: true as const }) };
    }),
    keys: columns.filter((_, position) => keys.includes(position)),
    ...(complete ? {} : { lacksKeys: true }),
  };
}
