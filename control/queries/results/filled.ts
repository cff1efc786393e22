import { Failure, notFound, tooExpensive } from "../../../cluster/errors.ts";
import { callOperator } from "../../../cluster/operators/client.ts";
import type { TimeSpan } from "../../../core/archive/spans.ts";
import { type ResultPlan, resultPlanOf } from "../../../core/folds/query-set.ts";
import { limits, sizes } from "../../../core/protocol/limits.ts";
import type { HistoryRange } from "../../../core/protocol/messages/operators.ts";
import type { QueryEntry } from "../../../core/protocol/metadata/directory.ts";
import type { Result } from "../../../core/protocol/schemas/replies.ts";
import { earliestMs, latestMs, never } from "../../../core/protocol/time.ts";
import { planFillOfResults } from "../../../core/sql/fill/fill-plan.ts";
import { Filler } from "../../../core/sql/fill/filler.ts";
import { parseExpression, parseQuery } from "../../../core/sql/parse/parse.ts";
import type { Fill } from "../../../core/sql/parse/statement.ts";
import { slotsIn } from "../../../core/sql/plan/derived/pushdown.ts";
import { shapeOf } from "../../../core/sql/plan/derived/shape.ts";
import { bindToOutputs } from "../../../core/sql/plan/row-filter.ts";
import {
  firstEndingAfter,
  firstStartFrom,
  isWindowOf,
  startAfter,
  type Windowing,
} from "../../../core/windows/bounds.ts";
import type { Caller } from "../../../runtime/port.ts";
import { checkFilledRows } from "../../archive/sql/fill/blanks.ts";
import { QueryStates, shortestMaxGapOf } from "../../archive/sql/query-states.ts";
import { fenceForRequest, type ResultReader } from "../../tokens/result-fence.ts";
import { emptyWindowsOf } from "./empty-windows.ts";
import { historyRangeOf, requireQueryEntry, type Span } from "./results.ts";

/** Reading, parsing and grouping one character of a result, against the steps of one answer. */
const stepsPerCharacter = 8;

/** `after` is the `next` of the page before: the start of this one. A page ends at `limit` windows or at `characters`. */
export interface FilledPage {
  fill: Fill;
  after: number | null;
  limit: number;
  characters: number;
}

/**
 * A page of a query's results, with a row for each group in each closed window of the span. The groups are those of
 * the whole span, so every page of a query that has groups reads all of it.
 */
export async function filledResults(
  caller: Caller,
  entry: QueryEntry,
  span: Span,
  page: FilledPage,
  reader: ResultReader,
) {
  const { version } = historyRangeOf(entry, span, reader);
  if ((version ?? entry.version) !== entry.version) throw cannotFill("only its current version can be");
  const plan = resultPlanOf(entry);
  const { window, keys } = shapeOf(plan);
  const [before, after] = fencesOf(entry, plan, reader);
  const states = new QueryStates(caller, [entry]);
  const [state, { traits }] = [await states.stateOf(entry.name), await states.of(entry.inputs)];
  const fillPlan = planFillOfResults(plan, traits, page.fill);
  if (typeof fillPlan === "string") throw cannotFill(fillPlan);

  const empties = await emptyWindowsOf(caller, entry, state, reader);
  const filler = new Filler(fillPlan, window, parseQuery(entry.sql)[0].maxGap?.ms ?? shortestMaxGapOf(state.streams));
  const asked = startsOf(window, span);
  const firstOpen = firstEndingAfter(window, empties.through);
  const from = span.from > earliestMs ? asked.from : undefined;
  let pageFrom = page.after === null ? from : Math.max(asked.from, firstStartFrom(window, page.after));
  const endOfPage = (start: number) => Math.min(asked.to, startAfter(window, start, page.limit));
  let pageTo = pageFrom === undefined ? asked.to : endOfPage(pageFrom);
  const readsAll = keys.length > 0 || page.after === null;
  const reach = filler.reachOf(readsAll ? asked : { from: pageFrom!, to: pageTo });

  let [last, realRows, held] = [-never, 0, 0];
  for await (const json of historyOf(caller, entry, { ...reach, ...(version !== undefined && { version }) }, reader)) {
    const visible = before(json);
    if (visible === null) continue;
    const result: Result = JSON.parse(visible);
    const start = Date.parse(result.start);
    const isAsked = start >= asked.from && start < asked.to;
    const hasKeys = result.rows.slice(0, 1).every((row) => keys.every((key) => Object.hasOwn(row, key)));
    if (!hasKeys || !isWindowOf(window, { start, end: Date.parse(result.end) })) {
      if (!isAsked) continue;
      const advice = `Add version=${entry.version}, or a later "from"`;
      throw cannotFill(`it had another WINDOW or other keys in part of this range. ${advice}`);
    }
    if (isAsked) {
      const tells = result.rows.length > 0 || result.flags.length > 0 || !result.complete;
      if (pageFrom === undefined && !tells) continue;
      if (pageFrom === undefined) [pageFrom, pageTo] = [start, endOfPage(start)];
      [last, realRows] = [start, realRows + result.rows.length];
      filler.list(result);
    }
    if (held > page.characters) pageTo = Math.min(pageTo, start);
    if (start < (pageFrom ?? asked.from)) filler.addEarlier(result, start < asked.from ? asked.from : never);
    else if (start >= pageTo) filler.addLater(result);
    else {
      filler.add(result);
      held += visible.length;
    }
    if (filler.characters > limits.answerHeldCharactersMax)
      throw tooExpensive(`That range has too many groups to fill. ${narrow}`);
  }

  const to = Math.min(asked.to, Math.max(firstOpen, last + 1));
  if (pageFrom === undefined) return { results: [], next: null };
  if (page.after === null) checkFilledRows(window, { from: pageFrom, to }, filler.groupCount, realRows);
  const results: string[] = [];
  let [characters, next] = [0, pageFrom];
  for (const result of filler.results({ from: pageFrom, to: Math.min(pageTo, to) }, empties.blankOf)) {
    const json = JSON.stringify(result);
    results.push(after(json)!);
    characters += json.length;
    next = startAfter(window, next);
    if (characters > page.characters) break;
  }
  return { results, next: next < to ? next : null };
}

/** As `resultHistory`, filled. A cursor is `f` and the start of the next page, in Unix ms. */
export async function filledHistory(
  caller: Caller,
  name: string,
  { after, limit, fill, ...span }: Span & Pick<HistoryRange, "after" | "limit"> & { fill: Fill },
  reader: ResultReader = {},
) {
  const page = { fill, limit, after: after === null ? null : Number(after.slice(1)), characters: sizes.messageBytes };
  const { results, next } = await filledResults(caller, await requireQueryEntry(caller, name), span, page, reader);
  return { results, next: next === null ? null : `f${next}` };
}

const narrow = "Narrow it with from and to.";

const cannotFill = (reason: string) => new Failure(400, "invalid_parameter", `That query cannot be filled: ${reason}.`);

function startsOf(window: Windowing, { from, to, by }: Span): TimeSpan {
  const startFor = (timeMs: number) => {
    const time = Math.min(latestMs, Math.max(earliestMs, timeMs));
    return by === "end" ? firstEndingAfter(window, time - 1) : firstStartFrom(window, time);
  };
  return { from: startFor(from), to: startFor(to) };
}

/**
 * What picks rows before filling, and after. The token's `where` comes before, and so does the reader's own if it only
 * picks groups. Any other also tests the filled rows, and a row that it drops is not filled in.
 */
function fencesOf(entry: QueryEntry, plan: ResultPlan, { credential, where }: ResultReader) {
  const both = fenceForRequest(entry, { credential, where });
  const read = where === undefined ? [] : slotsIn(bindToOutputs(parseExpression(where), plan));
  if (read.every((slot) => shapeOf(plan).keys.includes(plan.columns[slot]!)))
    return [both, (json: string) => json] as const;
  return [fenceForRequest(entry, { credential }), both] as const;
}

async function* historyOf(
  caller: Caller,
  entry: QueryEntry,
  span: TimeSpan & { version?: number },
  { credential }: ResultReader,
) {
  const range: HistoryRange = { ...span, limit: limits.resultsPerPageMax, after: null };
  let left = (credential ? limits.tokenAnswerStepsMax : limits.answerStepsMax) / stepsPerCharacter;
  do {
    const page = await callOperator(caller, entry.operator, "history", range);
    if (!page && range.after !== null) throw notFound("query", entry.name);
    for (const json of page?.results ?? []) {
      left -= json.length;
      if (left < 0) throw tooExpensive(`That range has too many results to fill. ${narrow}`);
      yield json;
    }
    range.after = page?.next ?? null;
  } while (range.after !== null);
}
