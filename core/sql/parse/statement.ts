import type { Expression } from "./expression.ts";

/** One SELECT as written: its syntax is right, but its names are not yet bound. */
export interface Statement {
  /** The offset of the UNION before it, if there is one. */
  unionOffset?: number;
  stars: Star[];
  items: SelectItem[];
  from: Table;
  joins: Join[];
  where?: Expression;
  /** WHERE again, cut at each AND. */
  conjuncts: Conjunct[];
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
  /** It is a name alone, with no alias. */
  bare: boolean;
  offset: number;
}

export interface Name {
  name: string;
  offset: number;
}

export interface Star {
  /** The `t` of `t.*`. */
  qualifier?: string;
  /** How many items stand before it. */
  position: number;
  offset: number;
}

/** A stream or a query. */
export interface Table extends Name {
  alias?: Name;
}

/** With neither `using` nor `on`, a CROSS JOIN. */
export interface Join extends Table {
  joinOffset: number;
  using: Name[];
  on: Conjunct[];
}

export interface Conjunct {
  expression: Expression;
  /** As written, in brackets if it needs them beside an AND. */
  text: string;
}

export interface Duration {
  ms: number;
  /** As written. */
  text: string;
  offset: number;
}

export interface Ordering {
  expression: Expression;
  descending: boolean;
  nullsFirst: boolean;
}
