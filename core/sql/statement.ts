import type { Expression } from "./expression.ts";

/** A query as written: its syntax is right, but its names are not yet bound. */
export interface Statement {
  /** Where `*` stands in the select list, if it does. */
  starOffset?: number;
  items: SelectItem[];
  from: { name: string; offset: number };
  where?: Expression;
  groupBy: Expression[];
  window?: { length: Duration; every: Duration };
  having?: Expression;
  orderBy: Ordering[];
  limit?: number;
  /** The clauses after FROM, in the order written. */
  clauses: { name: Clause; offset: number }[];
}

export type Clause = "WHERE" | "GROUP BY" | "WINDOW" | "HAVING" | "ORDER BY" | "LIMIT";

export interface SelectItem {
  expression: Expression;
  /** Its alias, else its own text. */
  name: string;
  offset: number;
}

export interface Duration {
  ms: number;
  offset: number;
}

export interface Ordering {
  expression: Expression;
  descending: boolean;
  nullsFirst: boolean;
}
