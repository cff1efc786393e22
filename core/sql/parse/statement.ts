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
  /** The zone of its windows and time functions, in its canonical spelling. UTC if absent. */
  timeZone?: Name;
  /** How long a held value lasts at most. */
  maxGap?: Duration;
  /** What `now()` gives, in Unix ms. */
  now?: number;
  fill?: { with: Fill; offset: number };
  having?: Expression;
  orderBy: Ordering[];
  limit?: number;
  /** The clauses after FROM, in the order written. */
  clauses: { name: Clause; offset: number }[];
}

export type Clause = "WHERE" | "GROUP BY" | "WINDOW" | "FILL" | "HAVING" | "ORDER BY" | "LIMIT" | Setting;

/** The clauses that say how the rest is read. In a UNION ALL they hold for every SELECT. */
export type Setting = "TIME ZONE" | "MAX GAP" | "NOW";

export const isSetting = (name: Clause) => name === "TIME ZONE" || name === "MAX GAP" || name === "NOW";

/** What `maxGap` is, if the SQL does not say. */
export const defaultMaxGapMs = 86_400_000;

/** Every whole expression in a SELECT. */
export function expressionsOf({ items, joins, where, groupBy, having, orderBy }: Statement): Expression[] {
  const holders = [...items, ...joins.flatMap(({ on }) => on), ...orderBy];
  return [...holders.map(({ expression }) => expression), where, ...groupBy, having].filter((each) => !!each);
}

/** What stands in a window in which a group has no row. */
export type Fill = "null" | "previous" | "linear" | number;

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
  /** A LEFT JOIN, which also keeps the rows on its left that match none. */
  left?: true;
  using: Name[];
  on: Conjunct[];
}

export interface Conjunct {
  expression: Expression;
  /** As written, in brackets if it needs them beside an AND. */
  text: string;
}

export interface Duration {
  /** Nominal, if the unit is "month". */
  ms: number;
  /** "week" for whole weeks, which start on Mondays, and "month" for months and years. */
  unit: "clock" | "week" | "month";
  /** As written. */
  text: string;
  offset: number;
}

export interface Ordering {
  expression: Expression;
  descending: boolean;
  nullsFirst: boolean;
}
