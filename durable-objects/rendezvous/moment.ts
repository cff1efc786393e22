import type { Tuning } from "../../core/protocol/settings.ts";
import type { QuerySet } from "../../core/windows/query-set.ts";
import type { FailoverSpans } from "./doubts.ts";
import type { Watermark } from "./outlook.ts";
import type { Panes } from "./panes.ts";
import type { QueryBudgets } from "./spending.ts";

/** All that a query's windows depend on, as it stands during one turn of the rendezvous. */
export interface TurnContext extends Watermark, Pick<Tuning, "clock" | "epochMs"> {
  now: number;
  /** The time that a query's current window holds: now, or on a manual clock that of the newest reading. */
  present: number;
  failoverSpans: FailoverSpans;
  querySet: QuerySet;
  panes: Panes;
  budgets: QueryBudgets;
  /** Windows that end by this time will not be revised. */
  finalThrough: number;
}
