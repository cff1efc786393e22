import { parseQuery } from "../sql/parse/parse.ts";
import type { FilterPlan } from "../sql/plan/plan.ts";
import { type Box, everything } from "./cover/boxes.ts";
import { coverOf } from "./cover/cover.ts";

/** A subscription to readings, as plain JSON. Deployments store it, so its form must stay readable. */
export interface Filter {
  sql: string;
  /** Between them, these hold every reading that matches, and perhaps others. Empty if none can match. */
  cover: Box[];
  /** Absent from a stored filter whose cover was made when numbers in quotes lay among the texts. */
  version?: 2;
}

/** `plan` must be that of `sql`. */
export function filterOf(sql: string, plan: Partial<Pick<FilterPlan, "where">>): Filter {
  return { sql, cover: plan.where ? coverOf(plan.where, true) : everything(), version: 2 };
}

/** The filter itself, unless it is of an earlier version: then its cover is made again. */
export function upToDate(filter: Filter): Filter {
  return filter.version === 2 ? filter : filterOf(filter.sql, parseQuery(filter.sql)[0]);
}
