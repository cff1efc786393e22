import type { Windowing } from "../../../windows/bounds.ts";
import type { StepMeter } from "../../cost.ts";
import type { Type } from "../../parse/expression.ts";
import type { AggregatePlan, QueryOutput, Row } from "../plan.ts";

/** The schema of a query's results. It is stored with the queries that read them, so it is plain JSON. */
export interface Shape {
  readonly window: Windowing;
  /** The time zone that queries over it inherit. Absent for UTC. */
  readonly zone?: string;
  readonly columns: readonly { readonly name: string; readonly type: Type }[];
  /** The columns that name a row's group: those of GROUP BY or of a join's USING, or else the input's own. */
  readonly keys: readonly string[];
  /** A GROUP BY key was left out of a select list, here or in an input, so `keys` may not tell rows apart. */
  readonly lacksKeys?: true;
}

/** A query whose FROM names queries. */
export interface DerivedPlan extends Pick<AggregatePlan, "canonical" | "cost" | "columns" | "outputs"> {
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
  /** The columns that it reads, by input. New SQL for an input must keep them. */
  readonly uses: ReadonlyMap<string, readonly string[]>;
  /**
   * The result of one window. It tests the whole of WHERE, whether or not terms were filtered beforehand, and does not
   * depend on the order of the tuples. `readingCount` counts those that passed.
   */
  finish(windows: Iterable<WindowTuples>, groupsMax: number, meter?: StepMeter): QueryOutput;
  /** As `finish`, for input windows that come one at a time. */
  begin(groupsMax: number, meter: StepMeter): OpenOutput;
}

export interface OpenOutput {
  add(window: WindowTuples): void;
  /** The tuples that have passed WHERE. */
  readonly readingCount: number;
  /** Roughly, the size of the rows that it holds. Groups have a limit of their own, and are not counted. */
  readonly characters: number;
  finish(): QueryOutput;
}

/** One FROM: an inner join of one to six terms. */
export interface Branch {
  readonly terms: readonly Term[];
  /** Closed under transitivity, so no column is in two, and any subset of the terms can be joined first. */
  readonly equalities: readonly Equality[];
}

export interface Term {
  /** The name of a query. */
  readonly input: string;
  /** The part of WHERE and ON that reads this term alone. */
  readonly filter?: {
    /** Over the input's own column names, so equal for equal conditions in different queries. */
    readonly canonical: string;
    /** As written, for descriptions of plans. */
    readonly text: string;
    passes(row: Row): boolean;
  };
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
