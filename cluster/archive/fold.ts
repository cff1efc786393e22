import { FirstPanes, panesWeightMax } from "../../core/archive/first-panes.ts";
import { endOf } from "../../core/archive/order.ts";
import { pruned } from "../../core/archive/pruning.ts";
import { foldingPlan } from "../../core/archive/scan-sql.ts";
import type { TimeSpan } from "../../core/archive/spans.ts";
import type { Scanned, ScanPlan } from "../../core/protocol/data/archive.ts";
import type { Order, ScannedPane } from "../../core/protocol/messages/scanner.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import type { Caller } from "../../runtime/port.ts";
import { ScanMeter } from "./scan-meter.ts";
import { runTasks, type ScanContext } from "./tasks.ts";

export interface Folding {
  /** Compiles to an aggregate plan. */
  sql: string;
  /** Folds that plan's `presencePlanOf` in its place. */
  presence?: boolean;
  groupsMax: number;
  order: Order;
}

export interface Folded {
  /** Sorted by start. */
  panes: ScannedPane[];
  span: TimeSpan;
}

/**
 * Folds a plan into panes. If they would be too many or too large, it keeps those that come first in `order`, and
 * `span` says what they cover: whole panes, and at least one. `background` is as in a `Task`. Throws a `Failure`.
 */
export async function foldPlan(
  caller: Caller,
  directory: Directory,
  plan: ScanPlan,
  folding: Folding,
  background = false,
): Promise<Folded & { scanned: Scanned }> {
  const meter = new ScanMeter();
  return { ...(await foldSlice({ caller, directory, meter, background }, plan, folding)), scanned: meter.scanned };
}

/** As `foldPlan`. `begun` holds the part of the slice's first pane that lies before the slice. */
export async function foldSlice(
  context: ScanContext,
  plan: ScanPlan,
  folding: Folding,
  begun: ScannedPane[] = [],
): Promise<Folded> {
  const { order } = folding;
  const { where, window } = foldingPlan(folding);
  const first = new FirstPanes(plan.span, window, order);
  for (const pane of begun) first.add(pane.start, pane);
  await runTasks(context, plan, {
    order,
    bounds: () => pruned({ span: first.span }, where),
    call: (scanner, task, deadlineMs) =>
      context.caller.call("scanner", scanner, "fold", { ...task, ...folding }, deadlineMs),
    merge({ panes, span }, task) {
      if (endOf(span, order) !== endOf(task.span, order)) first.endAt(endOf(span, order));
      for (const pane of panes) first.add(pane.start, pane);
      first.shrinkTo(panesWeightMax);
    },
  });
  return { panes: first.encode(), span: first.span };
}
