import { endAfter } from "../../../core/alerts/window-ends.ts";
import type { TimeSpan } from "../../../core/archive/spans.ts";
import { type Presence, presenceOf } from "../../../core/folds/presence.ts";
import { groupsMaxOf, resultPlanOf, storedPlan } from "../../../core/folds/query-set.ts";
import { headingOf } from "../../../core/protocol/data/result.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { closedThrough, type Directory, type QueryEntry } from "../../../core/protocol/metadata/directory.ts";
import { tuningOf } from "../../../core/protocol/metadata/settings.ts";
import { shapeOf } from "../../../core/sql/plan/derived/shape.ts";
import { endOfWindow, isWindowOf, lastEndingBy, type Windowing } from "../../../core/windows/bounds.ts";
import { SlidingWindows } from "../../../core/windows/sliding.ts";
import type { Caller } from "../../../runtime/port.ts";
import { describeArchive } from "../../archive/missing.ts";
import { windowResults } from "../../archive/sql/aggregates.ts";
import { checkHeldSize } from "../../archive/sql/answer.ts";
import { coverageOf } from "../../archive/sql/coverage.ts";
import { View } from "../../archive/view.ts";
import { resultHistory } from "../../queries/results/results.ts";
import { describeStream } from "../../streams/streams.ts";
import type { Transcript } from "./transcript.ts";

/* Reads windows from what is stored, oldest first. A span starts with a window and ends with one. */

/** The results of SQL over a stream's stored readings, as JSON. */
export async function* scannedResults(
  caller: Caller,
  directory: Directory,
  sql: string,
  span: TimeSpan,
  transcript: Transcript,
) {
  const reader = { caller, directory, credential: undefined };
  const [view, { missing }] = await Promise.all([View.open(reader, span), describeArchive(reader)]);
  for (const warning of missing.warnings(span)) transcript.warnings.add(warning);
  const aggregation = { reader, view, sql, plan: storedPlan(sql), meter: transcript.meter };
  yield* windowResults(aggregation, span, missing, { query: directory.stream, closedThrough: span.to });
  transcript.complete &&= view.complete;
}

/** The results in a query's history, as JSON. */
export async function* keptResults(caller: Caller, entry: QueryEntry, span: TimeSpan, transcript: Transcript) {
  const coverage = await coverageOf(caller, entry);
  const [complete, warnings] = [coverage.isComplete(span), coverage.warnings(span)];
  transcript.complete &&= complete;
  for (const warning of warnings) transcript.warnings.add(warning);
  const { window } = shapeOf(resultPlanOf(entry));
  const range = { from: span.from, to: lastEndingBy(window, span.to) + 1, limit: limits.resultsPerPageMax };
  let after: string | null = null;
  do {
    const page = await resultHistory(caller, entry.name, { ...range, after });
    const fitting = page.results.filter((json) => isWindowOf(window, headingOf(json)));
    if (fitting.length < page.results.length)
      transcript.warnings.add(
        `Query ${entry.name} had other windows in part of this range, from earlier SQL or earlier rules of its time zone. ` +
          "Those results are not judged.",
      );
    yield* fitting;
    after = page.next as string | null;
  } while (after !== null);
}

/** The presence of a query of a stream, in the windows of a query that reads it. */
export async function* scannedPresence(
  caller: Caller,
  directory: Directory,
  { name, sql }: QueryEntry,
  window: Windowing,
  span: TimeSpan,
  { meter }: Transcript,
): AsyncGenerator<{ end: number; presence: Presence }> {
  const plan = storedPlan(sql);
  const view = await View.open({ caller, directory, credential: undefined }, span);
  const groupsMax = groupsMaxOf(plan, tuningOf(directory.settings).maxGroups);
  const windows = new SlidingWindows(window, span.from, meter, (size) => checkHeldSize(size, "results"));
  function* takeThrough(time: number) {
    for (const { start, partial } of windows.take(time))
      yield { end: endOfWindow(window, start), presence: presenceOf(name, plan, partial) };
  }
  for await (const { panes } of view.panes({ sql, form: "presence", groupsMax, order: "asc" })) {
    for (const pane of panes) {
      yield* takeThrough(pane.start);
      windows.add(pane);
    }
  }
  yield* takeThrough(span.to);
}

/** How far a stream's past reaches: on a manual clock, to the end of the window with its newest reading. */
export async function pastOf(caller: Caller, directory: Directory, window: Windowing): Promise<number> {
  const closed = closedThrough(directory, caller.now());
  if (tuningOf(directory.settings).clock === "wall") return closed;
  const { newest } = (await describeStream(caller, directory)).tally;
  return Math.max(closed, endAfter(window, newest));
}
