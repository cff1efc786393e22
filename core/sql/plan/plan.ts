import type { Json } from "../../aggregates/aggregate.ts";
import type { Batch, FieldType } from "../../batch/batch.ts";
import type { PartialAggregate } from "../../folds/partial-aggregate.ts";
import type { Paning, Windowing } from "../../windows/bounds.ts";
import type { QueryCost, StepMeter } from "../cost.ts";
import type { Expression, Type } from "../parse/expression.ts";
import type { Fill } from "../parse/statement.ts";
import type { Grouping } from "./grouping.ts";
import type { Measure } from "./measure.ts";

export type { Json };

/** A plain object in which every name, `__proto__` too, is an ordinary own key. */
export type Row = Record<string, Json>;

export type Plan = FilterPlan | AggregatePlan;

/** The types that each of a stream's fields has held. */
export type FieldTypes = ReadonlyMap<string, readonly FieldType[]>;

export interface PlanBase {
  readonly from: string;
  readonly fromLine: number;
  readonly fromColumn: number;
  /** Equal for texts that differ only in spacing, keyword case, comments or brackets, and name their columns alike. */
  readonly canonical: string;
  readonly cost: QueryCost;
  /** The characters of unusually long text that it would read in those rows. Each costs `perCharacter` steps. */
  longCharacters(batch: Batch, rows: ArrayLike<number>): number;
  /** Names the fields never seen, and the values that will count as NULL because of their type. */
  warnings(fields: FieldTypes): string[];
}

/** A query with no WINDOW: it picks readings, and perhaps projects them. */
export interface FilterPlan extends PlanBase {
  readonly kind: "filter";
  readonly where: Expression | undefined;
  /** Those of `rows` that match, each with `source` and an ISO `time`, whatever the select list. */
  select(batch: Batch, rows: Uint16Array): Row[];
  /** As `select`, for rows that are known to match: WHERE is not tested. */
  project(batch: Batch, rows: ArrayLike<number>): Row[];
  /** As `select`, but only the rows. */
  matching(batch: Batch, rows: Uint16Array): Uint16Array;
}

export interface AggregatePlan extends PlanBase {
  readonly kind: "aggregate";
  readonly window: Window;
  /** The zone that the SQL names, which queries over this one inherit. */
  readonly zone: string | undefined;
  /** Output names, in order. */
  readonly columns: readonly string[];
  /** What is known of each of `columns`. */
  readonly outputs: readonly { readonly written: Expression; readonly type: Type }[];
  /** Equal exactly when WHERE, GROUP BY and the pane width agree. Storage keys depend on it. */
  readonly foldKey: string;
  readonly where: Expression | undefined;
  readonly groupBy: readonly Expression[];
  /** For each of `groupBy`, the positions of the columns that are that key. */
  readonly keyPositions: readonly (readonly number[])[];
  readonly limit: number | undefined;
  /** Only SQL that is asked once may have one. `finish` then gives rows as `beforeFill` says. */
  readonly fill: Fill | undefined;
  readonly grouping: Grouping;
  /** The summaries to keep for each group, each listed once. */
  readonly measures: readonly Measure[];
  /**
   * The result of a window. `partial` holds at least this plan's measures; undefined stands for no readings.
   * Without the window's `start`, a column that selects its bucket is NULL.
   */
  finish(partial: Finishable | undefined, meter?: StepMeter, start?: number): QueryOutput;
}

/** The aggregates of one window. */
export type Finishable = Pick<PartialAggregate, "positionsOf" | "contents" | "readingCount">;

export type Window = Windowing & Paning;

export interface QueryOutput {
  rows: Row[];
  /** The groups past the limit as one row with NULL keys, if there are any. HAVING and LIMIT do not apply to it. */
  other?: Row;
  /** Set if a list in some group has left values out. */
  listCut?: true;
  /** Set if there was no room to follow some series. */
  seriesLost?: true;
  readingCount: number;
}

/** A row made by an earlier version of its query may lack a column. */
export function getColumn(row: Row, name: string): Json {
  return Object.hasOwn(row, name) ? row[name]! : null;
}

export function setColumn(row: Row, name: string, value: Json): void {
  if (name !== "__proto__") row[name] = value;
  else Object.defineProperty(row, name, { value, enumerable: true, writable: true, configurable: true });
}
