import type { TimeSpan } from "../../../../core/archive/spans.ts";
import type { Result } from "../../../../core/protocol/schemas/replies.ts";
import { earliestMs, never } from "../../../../core/protocol/time.ts";
import type { FillPlan } from "../../../../core/sql/fill/fill-plan.ts";
import { Filler } from "../../../../core/sql/fill/filler.ts";
import { firstEndingAfter, firstStartFrom, lastStartBy, type Windowing } from "../../../../core/windows/bounds.ts";
import { type Answer, checkHeldSize, checkReplySize, unnamed } from "../answer.ts";
import type { TimeBounds } from "../time-bounds.ts";
import { blankResult, checkFilledRows, type Heading } from "./blanks.ts";

/** SQL with FILL, over a stream or over queries. Its spans are of the starts of windows. */
export interface FillQuestion {
  plan: FillPlan;
  window: Windowing;
  bounds: TimeBounds;
  maxGapMs: number;
  nowMs: number;
  /** The answer before it is filled. */
  ask(starts: TimeSpan): Promise<Answer>;
  /** The results, oldest first, that the SQL would give without its `bounds`. */
  unbounded(starts: TimeSpan): AsyncIterable<string>;
  /** For a window that has no result. */
  headingOf(window: TimeSpan): Pick<Heading, "closed" | "complete" | "flags">;
}

/** Fills the windows that start in `range` and meet the bounds of WHERE, up to now. */
export async function fillAnswer(question: FillQuestion, range: TimeSpan): Promise<Answer> {
  const { window, bounds, nowMs } = question;
  const from = Math.max(firstStartFrom(window, range.from), firstEndingAfter(window, bounds.span.from));
  const to = bounds.span.from < bounds.span.to ? Math.max(from, Math.min(range.to, bounds.span.to)) : from;
  const hasStart = Math.max(range.from, bounds.span.from) > earliestMs;
  if (hasStart) checkFilledRows(window, { from, to: Math.min(to, nowMs) });

  const answer = await question.ask({ from, to });
  const given = ("results" in answer ? answer.results : []).map((json): Result => JSON.parse(json));
  const filler = new Filler(question.plan, window, question.maxGapMs);
  for (const result of given) filler.add(result);
  const [first, last] = [given[0], given.at(-1)].map((result) => result && Date.parse(result.start));
  const starts = { from: hasStart ? from : (first ?? never), to: Math.min(to, Math.max(nowMs, (last ?? -never) + 1)) };
  if (starts.from >= starts.to) return answer;
  const realRows = given.reduce((sum, { rows }) => sum + rows.length, 0);
  checkFilledRows(window, starts, filler.groupCount, realRows);

  // WHERE may have cut the first and the last window, so those are read again, whole.
  const reach = filler.reachOf(starts);
  const isAnchored = (start: number | undefined, edge: number) => question.plan.keys.length === 0 && start === edge;
  const lastStart = lastStartBy(window, starts.to - 1);
  let { complete } = answer;
  async function read(span: TimeSpan, take: (result: Result) => void) {
    for await (const json of question.unbounded(span)) {
      const result: Result = JSON.parse(json);
      complete &&= result.complete;
      take(result);
      checkHeldSize(filler.characters, "results");
    }
  }
  if (hasStart && reach.from < starts.from && !isAnchored(first, starts.from))
    await read({ from: reach.from, to: starts.from + 1 }, (result) => filler.addEarlier(result, starts.from));
  if (reach.to > starts.to && !isAnchored(last, lastStart))
    await read({ from: lastStart, to: reach.to }, (result) => filler.addLater(result));
  checkFilledRows(window, starts, filler.groupCount, realRows);

  const blankOf = (span: TimeSpan) => {
    const heading = question.headingOf(span);
    return blankResult(span, { ...unnamed, ...heading, complete: complete && heading.complete, readingCount: 0 });
  };
  const results: string[] = [];
  let [characters, allComplete] = [0, complete];
  for (const result of filler.results(starts, blankOf)) {
    allComplete &&= result.complete;
    results.push(JSON.stringify(result));
    characters += results.at(-1)!.length;
    checkReplySize(characters, "results");
  }
  return { ...answer, results, complete: allComplete };
}
