import type { TimeSpan } from "../../../core/archive/spans.ts";
import type { PartialAggregate } from "../../../core/folds/partial-aggregate.ts";
import { groupsMaxOf } from "../../../core/folds/query-set.ts";
import { serializeResult } from "../../../core/protocol/data/result.ts";
import { closedThrough } from "../../../core/protocol/metadata/directory.ts";
import { tuningOf } from "../../../core/protocol/metadata/settings.ts";
import type { Flag } from "../../../core/protocol/schemas/replies.ts";
import { allowanceOf, resultStepsMaxOf } from "../../../core/sql/allowance.ts";
import { StepMeter } from "../../../core/sql/cost.ts";
import type { AggregatePlan, QueryOutput } from "../../../core/sql/plan/plan.ts";
import { endOfWindow } from "../../../core/windows/bounds.ts";
import { decodeMetered, mergeMetered, SlidingWindows } from "../../../core/windows/sliding.ts";
import type { Missing } from "../missing.ts";
import type { Reader, View } from "../view.ts";
import { checkHeldSize, checkReplySize, flagsOf, unnamed } from "./answer.ts";

/** Aggregating SQL, and what it is evaluated with. `sql` and `plan` include the token's fence. */
export interface Aggregation {
  reader: Reader;
  view: View;
  sql: string;
  plan: AggregatePlan;
  meter: StepMeter;
}

/** All the view's readings as one output. */
export async function aggregateWhole(aggregation: Aggregation): Promise<QueryOutput> {
  const { meter } = aggregation;
  let whole: PartialAggregate | undefined;
  for await (const { panes } of panesOf(aggregation))
    for (const { partial } of panes) whole = mergeMetered(whole, decodeMetered(partial, meter), meter);
  return finish(aggregation, whole);
}

/** The results of the windows that lie wholly in `span` and have readings, oldest first. `span` starts with a window. */
export async function aggregateWindows(aggregation: Aggregation, span: TimeSpan, missing: Missing): Promise<string[]> {
  const { directory, caller } = aggregation.reader;
  const naming = { query: unnamed.query, closedThrough: closedThrough(directory, caller.now()) };
  const results: string[] = [];
  let characters = 0;
  for await (const json of windowResults(aggregation, span, missing, naming)) {
    results.push(json);
    characters += json.length;
    checkReplySize(characters, "results");
  }
  return results;
}

/** As `aggregateWindows`, one at a time. Windows that end by `closedThrough` are closed, at revision 1. */
export async function* windowResults(
  aggregation: Aggregation,
  span: TimeSpan,
  missing: Missing,
  { query, closedThrough: through }: { query: string; closedThrough: number },
): AsyncGenerator<string> {
  const { view, plan, meter } = aggregation;
  const windows = new SlidingWindows(plan.window, span.from, meter, (size) => checkHeldSize(size, "results"));
  function* takeThrough(time: number) {
    for (const { start, partial } of windows.take(time)) {
      const end = endOfWindow(plan.window, start);
      const output = finish(aggregation, partial);
      const flags: Flag[] = missing.touches({ from: start, to: end }) ? ["started_midway"] : [];
      flags.push(...flagsOf(output));
      const header = {
        ...unnamed,
        query,
        start,
        end,
        complete: view.complete,
        revision: end <= through ? 1 : 0,
        flags,
      };
      yield serializeResult(header, output).json;
    }
  }
  for await (const { panes } of panesOf(aggregation)) {
    for (const pane of panes) {
      for (const json of takeThrough(pane.start)) yield json;
      windows.add(pane);
    }
  }
  yield* takeThrough(span.to);
}

function panesOf({ reader, view, sql, plan }: Aggregation) {
  const groupsMax = groupsMaxOf(plan, tuningOf(reader.directory.settings).maxGroups);
  return view.panes({ sql, groupsMax, order: "asc" });
}

/** One result has the limit that a live query's has, and counts against the whole answer's too. */
function finish({ reader, plan, meter }: Aggregation, partial: PartialAggregate | undefined): QueryOutput {
  const own = new StepMeter(resultStepsMaxOf(allowanceOf(reader.credential?.id), partial?.groupCount ?? 0));
  const output = plan.finish(partial, own);
  meter.spend(own.steps);
  return output;
}
