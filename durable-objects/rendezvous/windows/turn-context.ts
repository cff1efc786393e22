import type { QuerySet } from "../../../core/folds/query-set.ts";
import type { Tuning } from "../../../core/protocol/metadata/settings.ts";
import type { QueryBudgets } from "../budgets/query-budgets.ts";
import type { Panes } from "../panes/panes.ts";
import type { FailoverSpans } from "./failover-spans.ts";
import type { Watermark } from "./watermark.ts";

/** Everything that a query's windows depend on, as it is during one turn of the window engine. */
export interface TurnContext extends Watermark, Pick<Tuning, "clock" | "epochMs"> {
  now: number;
  /** The time that picks a query's current window: now, or on a manual clock the time of the newest reading. */
  present: number;
  failoverSpans: FailoverSpans;
  querySet: QuerySet;
  panes: Panes;
  budgets: QueryBudgets;
  /** Windows that end by this time will not be revised. */
  finalThrough: number;
}
