import type { Tuning } from "../../core/protocol/settings.ts";
import type { QuerySet } from "../../core/windows/query-set.ts";
import type { Doubts } from "./doubts.ts";
import type { Outlook } from "./outlook.ts";
import type { Panes } from "./panes.ts";
import type { Spending } from "./spending.ts";

/** All that a query's windows depend on, as it stands during one turn of the rendezvous. */
export interface Moment extends Outlook, Pick<Tuning, "clock" | "epochMs"> {
  now: number;
  /** The time that a query's current window holds: now, or on a manual clock that of the newest reading. */
  present: number;
  doubts: Doubts;
  querySet: QuerySet;
  panes: Panes;
  spending: Spending;
  /** Windows that end by this time will not be revised. */
  final: number;
}
