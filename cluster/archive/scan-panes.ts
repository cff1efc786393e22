import { endOf, isEmpty, signOf, since, startOf, until } from "../../core/archive/order.ts";
import { pruned } from "../../core/archive/pruning.ts";
import { foldingPlan } from "../../core/archive/scan-sql.ts";
import type { TimeSpan } from "../../core/archive/spans.ts";
import type { ScannedPane } from "../../core/protocol/messages/scanner.ts";
import { never } from "../../core/protocol/time.ts";
import { stepsOf } from "../../core/sql/cost.ts";
import { wholePanes } from "../../core/windows/bounds.ts";
import { type Folded, type Folding, foldSlice } from "./fold.ts";
import type { Slices } from "./slices.ts";

/** Folds a span slice by slice. A pane that a slice leaves unfinished is carried into the next. */
export async function* scanPanes(slices: Slices, whole: TimeSpan, folding: Folding): AsyncGenerator<Folded> {
  const { order } = folding;
  const { where, window, cost } = foldingPlan(folding);
  const bounds = pruned({ span: whole, sources: folding.sources }, where);
  let unread = bounds.span;
  let ungiven = whole;
  let begun: ScannedPane[] = [];
  // Once a slice has had too many panes to hold, the next is no longer than what was held, or it would be read in vain.
  let reachMs = never;
  while (!isEmpty(unread)) {
    const span = until(unread, startOf(unread, order) + signOf(order) * reachMs, order);
    const plan = await slices.first({ ...bounds, span }, order);
    if (unread === bounds.span)
      await slices.requireBudget(bounds, order, plan, stepsOf(where ? cost.where : cost.fold));
    const folded = await foldSlice(slices.context, plan, folding, begun);
    if (endOf(folded.span, order) !== endOf(plan.span, order))
      reachMs = Math.max(window.paneMs, folded.span.to - folded.span.from);
    else reachMs = folded.panes.length > begun.length ? 2 * reachMs : never;
    unread = since(unread, endOf(folded.span, order), order);
    begun = folded.panes;
    if (isEmpty(unread)) break;

    const edgeMs = startOf(wholePanes(window, unread), order);
    const finished = until(ungiven, edgeMs, order);
    if (isEmpty(finished)) continue;
    const isFinished = ({ start }: ScannedPane) => (order === "asc" ? start < edgeMs : start >= edgeMs);
    begun = folded.panes.filter((pane) => !isFinished(pane));
    ungiven = since(ungiven, edgeMs, order);
    yield { panes: folded.panes.filter(isFinished), span: finished };
  }
  yield { panes: begun, span: ungiven };
}
