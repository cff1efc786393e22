import type { Windowing } from "../../../windows/bounds.ts";
import type { StepMeter } from "../../cost.ts";
import type { Type } from "../../parse/expression.ts";
import type { Conjunct } from "../../parse/statement.ts";
import type { Grouping } from "../grouping.ts";
import type { AggregatePlan, Json, QueryOutput, Row } from "../plan.ts";

/** The schema of a query's results. It is stored with the queries that read them, so it is plain JSON. */
export interface Shape {
  readonly window: Windowing;
  /** The time zone that queries over it inherit. Absent for UTC. */
  readonly zone?: string;
  /** A column with `isStart` is a bucket of time, and so holds the start of its window. */
  readonly columns: readonly { readonly name: string; readonly type: Type; readonly isStart?: true }[];
  /** The columns that name a row's group: those of GROUP BY or of a join's USING, or else the input's own. */
  readonly keys: readonly string[];
  /** A GROUP BY key was left out of a select list, here or in an input, so `keys` may not tell rows apart. */
  readonly lacksKeys?: true;
  /** The SELECTs of a UNION ALL, here or in an input, may give rows with the same `keys`. */
  readonly repeatsKeys?: true;
}

/** A query whose FROM names queries. */
export interface DerivedPlan
  extends Pick<AggregatePlan, "canonical" | "cost" | "columns" | "outputs" | "limit" | "fill"> {
  readonly kind: "derived";
  readonly shape: Shape;
  /** The window of all its inputs. Its own window is the same, unless it `rollsUp`. */
  readonly inputWindow: Shape["window"];
  /** Whether it has a WINDOW of its own, which holds the input windows that start in it. */
  readonly rollsUp: boolean;
  /** Whether it is one SELECT that aggregates, and so has one row for each group. */
  readonly groups: boolean;
  /** One for each SELECT of a UNION ALL. */
  readonly branches: readonly Branch[];
  readonly selects: readonly BoundSelect[];
  /** Whether it has an ORDER BY. */
  readonly ordered: boolean;
  /** The columns that it reads, by input. New SQL for an input must keep them. */
  readonly uses: ReadonlyMap<string, readonly string[]>;
  /** Set if it uses LAG. It then has one input, whose rows must be given their earlier values before `finish`. */
  readonly lag: Lag | undefined;
  /**
   * The result of one window. It tests the whole of WHERE, whether or not terms were filtered beforehand, and does not
   * depend on the order of the tuples. `readingCount` counts those that passed. `start` is a roll-up's.
   */
  finish(windows: Iterable<WindowTuples>, groupsMax: number, meter?: StepMeter, start?: number): QueryOutput;
  /** As `finish`, for input windows that come one at a time. */
  begin(groupsMax: number, meter: StepMeter): OpenOutput;
}

export interface OpenOutput {
  add(window: WindowTuples): void;
  /** The tuples that have passed WHERE. */
  readonly readingCount: number;
  /** Roughly, the size of the rows that it holds. Groups have a limit of their own, and are not counted. */
  readonly characters: number;
  finish(start?: number): QueryOutput;
}

/** One SELECT over queries, with its names bound. */
export interface BoundSelect {
  readonly branch: Branch;
  /** What a tuple's frame holds, by slot. */
  readonly read: readonly Column[];
  /** The conditions of inner joins and WHERE, over a tuple's frame. */
  readonly conjuncts: readonly Conjunct[];
  readonly groups: boolean;
  /** Its keys and its calls' arguments read a tuple's frame. Unless the SELECT `groups`, the keys are that frame. */
  readonly grouping: Grouping;
}

/** A column of one term. There is one object for each, so they compare by identity. */
export interface Column {
  readonly term: number;
  readonly name: string;
  readonly type: Type;
  /** Set for the `time` of a LEFT JOIN's right side, which is NULL where that term matched nothing. */
  readonly startOf?: number;
  /** Set if it is a hidden column that holds a LAG. */
  readonly lag?: { readonly of: Column; readonly rows: number };
}

export interface Lag {
  /** The input's columns that name a row's group, and those whose earlier values are read. */
  readonly keys: readonly string[];
  readonly columns: readonly string[];
  /** How many of a group's rows it looks back, at most. */
  readonly depth: number;
  groupOf(row: Row): string;
  valuesOf(row: Row): Json[];
  /** Gives a row what it reads of its group's `rank`th earlier row, which was in the window that began at `start`. */
  give(row: Row, rank: number, start: number, values: readonly Json[]): void;
}

/** One FROM: a join of one to six terms. If any has a `match`, they must be joined in the order written. */
export interface Branch {
  readonly terms: readonly Term[];
  /** Those of inner joins and WHERE. They are closed under transitivity, so no column is in two. */
  readonly equalities: readonly Equality[];
}

export interface Term {
  /** The name of a query. */
  readonly input: string;
  /** Set for the right side of a LEFT JOIN. A tuple in which it matches nothing has a row with no columns for it. */
  readonly match?: LeftMatch;
  /** The part of WHERE and ON that reads this term alone. With a `match`, only of its own ON. */
  readonly filter?: {
    /** Over the input's own column names, so equal for equal conditions in different queries. */
    readonly canonical: string;
    /** As written, for descriptions of plans. */
    readonly text: string;
    passes(row: Row): boolean;
  };
}

/** The USING or ON of a LEFT JOIN. Unlike other conditions, it is not tested again by `finish`. */
export interface LeftMatch {
  /** Each has a column of an earlier term, and then one of this. Rows that meet them must still be tested. */
  readonly equalities: readonly Equality[];
  /** Equal for equal conditions, where `placeOf` numbers the terms alike. */
  canonical(placeOf: (term: number) => number): string;
  /** Tests tuples of the window that begins at `start`. They have the terms up to this one, in order. */
  tester(start: number, meter: StepMeter): (tuple: Tuple) => boolean;
}

/** Columns that must all hold one value, which is not NULL and not a list. */
export interface Equality {
  readonly columns: readonly { readonly term: number; readonly column: string }[];
  /** Set if at most one column is not a source: numbers then compare as text. Otherwise 7 may equal "7" or "07". */
  readonly asText: boolean;
}

/** A row of each of some terms. */
export type Tuple = readonly Row[];

/** One input window: for each branch, the tuples that meet its equalities, with their rows in the order of its terms. */
export interface WindowTuples {
  readonly start: number;
  readonly branches: readonly (readonly Tuple[])[];
}
