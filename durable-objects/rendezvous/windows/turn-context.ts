import type { Failure } from "../../../cluster/errors.ts";
import type { Query, QuerySet } from "../../../core/folds/query-set.ts";
import type { Tuning } from "../../../core/protocol/metadata/settings.ts";
import type { QueryBudgets } from "../budgets/query-budgets.ts";
import type { Panes } from "../panes/panes.ts";
import type { Coverage } from "../rebuild/coverage.ts";
import type { SetSeries } from "../series/set-series.ts";
import type { Watermark } from "./watermark.ts";

/** Everything that a query's windows depend on, as it is during one turn of the window engine. */
export interface TurnContext extends Watermark, Pick<Tuning, "clock" | "epochMs"> {
  now: number;
  /** The time that picks a query's current window: now, or on a manual clock the time of the newest reading. */
  present: number;

  querySet: QuerySet;
  panes: Panes;
  budgets: QueryBudgets;
  /** Windows that end by this time may have had their panes dropped. */
  finalThrough: number;
  /** These three are for a query that is not stopped. */
  coverageOf(query: Query): Coverage;
  /** The query's windows that end by this time are old: their panes are no longer kept as a rule. */
  oldThrough(query: Query): number;
  /** Undefined unless the query follows sources through time. */
  seriesOf(query: Query): SetSeries | undefined;
  /** Why the last scan for the query failed, if it did. */
  scanFailureOf(query: Query): Failure | undefined;
}
