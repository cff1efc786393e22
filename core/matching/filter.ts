import { parseQuery } from "../sql/parse/parse.ts";
import type { FilterPlan } from "../sql/plan/plan.ts";
import { type Box, everything } from "./cover/boxes.ts";
import { coverOf } from "./cover/cover.ts";

/** A subscription's condition on readings. It is stored as JSON, so later releases must be able to read it. */
export interface Filter {
  sql: string;
  /** Boxes that together hold every reading that matches, and perhaps others. Empty if none can match. */
  cover: Box[];
  /** Absent from older stored filters, whose covers treated numbers in quotes as text. */
  version?: 2;
}

/** `plan` must be that of `sql`. */
export function filterOf(sql: string, plan: Partial<Pick<FilterPlan, "where">>): Filter {
  return { sql, cover: plan.where ? coverOf(plan.where, true) : everything(), version: 2 };
}

/** Rebuilds the cover of a filter that was stored by an earlier version. */
export function upToDate(filter: Filter): Filter {
  return filter.version === 2 ? filter : filterOf(filter.sql, parseQuery(filter.sql)[0]);
}
