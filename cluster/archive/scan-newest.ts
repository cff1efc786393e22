import { isEmpty } from "../../core/archive/order.ts";
import { pruned } from "../../core/archive/pruning.ts";
import { conditionPlan } from "../../core/archive/scan-sql.ts";
import type { TimeSpan } from "../../core/archive/spans.ts";
import type { SourceRange, SourceValues } from "../../core/protocol/messages/scanner.ts";
import { stepsOf } from "../../core/sql/cost.ts";
import { FirstSources } from "../../core/state/first-sources.ts";
import type { Slices } from "./slices.ts";
import { runTasks } from "./tasks.ts";

export interface NewestRequest extends SourceRange {
  where?: string | undefined;
  /** Only these sources. With `fields`, which are all that there are, one is read only until it has each of them. */
  sources?: string[] | undefined;
  fields?: string[] | undefined;
}

/** Finds each field's newest value among the readings that match, for the first sources of a range. It yields once. */
export async function* scanNewest(
  slices: Slices,
  whole: TimeSpan,
  { where, sources, fields, ...range }: NewestRequest,
): AsyncGenerator<SourceValues> {
  const { caller } = slices.context;
  const condition = conditionPlan(where);
  const first = new FirstSources(range);
  const lacksSome = (source: string) => {
    const found = new Set(first.valuesOf(source).map(([name]) => name));
    return !fields?.every((name) => found.has(name));
  };
  let bounds = pruned({ span: whole, sources }, condition.where);
  // The newest readings are mostly enough, so the first slices are short.
  let readings = fields ? caller.tunables.fileReadings / 16 : slices.readingsMax;
  for (let isFirst = true; !isEmpty(bounds.span) && bounds.sources?.length !== 0; isFirst = false) {
    const plan = await slices.first(bounds, "desc", Math.ceil(readings));
    if (isFirst) await slices.requireBudget(bounds, "desc", plan, stepsOf(condition.cost.where));
    await runTasks(slices.context, plan, {
      order: "desc",
      bounds: () => ({ ...bounds, span: plan.span }),
      call: (scanner, task, deadlineMs) =>
        caller.call("scanner", scanner, "newest", { ...task, ...range, where }, deadlineMs),
      merge: (answer) => first.merge(answer),
    });
    bounds = { span: { from: bounds.span.from, to: plan.span.from }, sources: bounds.sources?.filter(lacksSome) };
    readings = Math.min(4 * readings, slices.readingsMax);
  }
  yield first.take();
}
