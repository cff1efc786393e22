import { FirstPanes, panesWeightMax } from "../../core/archive/first-panes.ts";
import { foldingPlan } from "../../core/archive/scan-sql.ts";
import { fieldsFolded } from "../../core/attributes/changes.ts";
import { Fold } from "../../core/folds/fold.ts";
import type { RequestOf } from "../../core/protocol/messages/messages.ts";
import { stepsOf } from "../../core/sql/cost.ts";
import type { Port } from "../../runtime/port.ts";
import { runTask } from "./run-task.ts";

/** The fold is weighed after about this many updates (readings × aggregates). */
const updatesPerWeighing = 16_384;

/** Folds a task as a leaf folds its log. Too many panes shorten its span, and one too large a pane ends the call. */
export async function foldTask(port: Port, task: RequestOf<"scanner", "fold">) {
  const plan = foldingPlan(task);
  const { measures, cost } = plan;
  const fold = new Fold([plan], task.groupsMax);
  const first = new FirstPanes(task.span, plan.window, task.order);
  // The steps of folding are known once the fold is emptied. Until then, any of its `readings` may have passed WHERE.
  let [updates, readings, steps] = [0, 0, 0];
  const emptyFold = () => {
    readings = 0;
    for (const [start, partial] of fold.take()) {
      steps += partial.readingCount * stepsOf(cost.fold) + partial.groupCount * cost.group;
      first.add(start, partial);
    }
    // Room is left, so that the next few readings do not shorten the span again.
    if (first.weight > panesWeightMax) first.shrinkTo(0.75 * panesWeightMax);
  };
  const report = await runTask(port, task, {
    plan,
    fields: fieldsFolded(plan),
    fleeting: true,
    span: () => first.span,
    add({ batch, rows }) {
      fold.add(batch, rows);
      readings += rows.length;
      if (steps + readings * stepsOf(cost.fold) > task.stepsMax) emptyFold();
      updates += rows.length * (1 + measures.length);
      if (updates < updatesPerWeighing) return;
      updates = 0;
      if (fold.weight > panesWeightMax / 2) emptyFold();
    },
    isFull: () => first.weight > panesWeightMax || steps > task.stepsMax,
  });
  emptyFold();
  return { ...report, steps: report.steps + steps, panes: first.encode(), span: first.span };
}
