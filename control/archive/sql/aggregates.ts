import type { TimeSpan } from "../../../core/archive/spans.ts";
import { PartialAggregate } from "../../../core/folds/partial-aggregate.ts";
import { groupsMaxOf } from "../../../core/folds/query-set.ts";
import { serializeResult } from "../../../core/protocol/data/result.ts";
import { closedThrough } from "../../../core/protocol/metadata/directory.ts";
import { tuningOf } from "../../../core/protocol/metadata/settings.ts";
import type { Flag } from "../../../core/protocol/schemas/replies.ts";
import { hasSeries } from "../../../core/series/forms.ts";
import { addMoves } from "../../../core/series/moves.ts";
import { PlacedWindow } from "../../../core/series/placed-window.ts";
import { allowanceOf, resultStepsMaxOf } from "../../../core/sql/allowance.ts";
import { StepMeter } from "../../../core/sql/cost.ts";
import type { QueryOutput } from "../../../core/sql/plan/plan.ts";
import { firstEndingAfter, spanOfWindow, startAfter } from "../../../core/windows/bounds.ts";
import { decodeMetered, mergeMetered, SlidingWindows } from "../../../core/windows/sliding.ts";
import type { Missing } from "../missing.ts";
import type { Aggregation } from "./aggregation.ts";
import { checkHeldSize, checkReplySize, flagsOf, unnamed } from "./answer.ts";
import { SeriesFollower } from "./series-follower.ts";

/** All the view's readings as one output. */
export async function aggregateWhole(aggregation: Aggregation): Promise<QueryOutput> {
  const { view, plan, meter } = aggregation;
  let whole: PartialAggregate | undefined;
  for await (const { panes } of panesOf(aggregation))
    for (const { partial } of panes) whole = mergeMetered(whole, decodeMetered(partial, meter), meter);
  if (!hasSeries(plan)) return finish(aggregation, whole);
  const follower = await SeriesFollower.open(aggregation, view.span.from);
  follower.add([], view.span.to);
  return finish(aggregation, await follower.place(whole ?? emptyPartialOf(aggregation), view.span));
}

/** The results of the windows that lie wholly in `span` and are not empty, oldest first. `span` starts with a window. */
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
  for await (const { span: window, aggregates } of windowsOf(aggregation, span)) {
    const { from: start, to: end } = window;
    const output = finish(aggregation, aggregates, start);
    const flags: Flag[] = missing.touches(window) ? ["started_midway"] : [];
    flags.push(...flagsOf(output));
    const { complete } = aggregation.view;
    yield serializeResult({ ...unnamed, query, start, end, complete, revision: end <= through ? 1 : 0, flags }, output)
      .json;
  }
}

type WindowAggregates = { span: TimeSpan; aggregates: PartialAggregate | PlacedWindow };

/** The windows that have readings or held values. Each is valid until the next is taken. */
async function* windowsOf(aggregation: Aggregation, span: TimeSpan): AsyncGenerator<WindowAggregates> {
  const { plan, meter } = aggregation;
  const { window } = plan;
  const windows = new SlidingWindows(window, span.from, meter, (size) => checkHeldSize(size, "results"));
  const follower = hasSeries(plan) ? await SeriesFollower.open(aggregation, span.from) : undefined;
  let next = span.from;

  /** The windows with no readings that start before `limit`. */
  async function* heldBefore(limit: number): AsyncGenerator<WindowAggregates> {
    for (; follower && next < limit && follower.holdsInto(next); next = startAfter(window, next)) {
      const span = spanOfWindow(window, next);
      yield { span, aggregates: await follower.place(emptyPartialOf(aggregation), span) };
    }
  }
  async function* takeThrough(time: number): AsyncGenerator<WindowAggregates> {
    for (const { start, partial } of windows.take(time)) {
      if (next < start) yield* heldBefore(start);
      const span = spanOfWindow(window, start);
      yield { span, aggregates: follower ? await follower.place(partial, span) : partial };
      next = startAfter(window, start);
    }
    if (follower) yield* heldBefore(firstEndingAfter(window, time));
  }
  for await (const part of panesOf(aggregation)) {
    follower?.add(part.panes, part.span.to);
    for (const pane of part.panes) {
      yield* takeThrough(pane.start);
      windows.add(pane);
    }
  }
  yield* takeThrough(span.to);
}

const groupLimitOf = ({ reader, plan }: Aggregation) =>
  groupsMaxOf(plan, tuningOf(reader.directory.settings).maxGroups);

const emptyPartialOf = (aggregation: Aggregation) =>
  PartialAggregate.empty(aggregation.plan, groupLimitOf(aggregation));

function panesOf(aggregation: Aggregation) {
  return aggregation.view.panes({ sql: aggregation.sql, groupsMax: groupLimitOf(aggregation), order: "asc" });
}

/** One result has the limit that a live query's has, and counts against the whole answer's too. */
function finish(
  aggregation: Aggregation,
  aggregates: PartialAggregate | PlacedWindow | undefined,
  start?: number,
): QueryOutput {
  const { reader, plan, meter, moves } = aggregation;
  const own = new StepMeter(resultStepsMaxOf(allowanceOf(reader.credential?.id), aggregates?.groupCount ?? 0));
  const output = plan.finish(aggregates, own, start);
  meter.spend(own.steps);
  if (!(aggregates instanceof PlacedWindow)) return output;
  addMoves(moves ?? {}, aggregates.moves);
  return aggregates.overflowed ? { ...output, seriesLost: true } : output;
}
