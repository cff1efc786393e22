import type { FilterPlan } from "../sql/plan.ts";
import { type Box, everything } from "./boxes.ts";
import { coverOf } from "./cover.ts";

export type { Box };

/** A subscription to readings, as plain JSON. Deployments store it, so its form must stay readable. */
export interface Filter {
  sql: string;
  /** Between them, these hold every reading that matches, and perhaps others. Empty if none can match. */
  cover: Box[];
}

/** `plan` must be that of `sql`. */
export function filterOf(sql: string, plan: FilterPlan): Filter {
  return { sql, cover: plan.where ? coverOf(plan.where, true) : everything() };
}
