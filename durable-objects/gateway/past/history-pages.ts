import { notFound } from "../../../cluster/errors.ts";
import { askRendezvous } from "../../../cluster/failure-detection/failover-client.ts";
import { callOperator } from "../../../cluster/operators/client.ts";
import { type FoundQuery, historyRangeOf, requireQuery } from "../../../control/queries/results/results.ts";
import { headingOf } from "../../../core/protocol/data/result.ts";
import { resultsOrigin } from "../../../core/protocol/messages/delivery.ts";
import type { HistoryRange } from "../../../core/protocol/messages/operators.ts";
import { latestMs } from "../../../core/protocol/time.ts";
import type { Caller } from "../../../runtime/port.ts";
import { type Page, type PageRequest, resultsPage } from "./past.ts";

const resultsPerPage = 1000;

/**
 * A named query's stored results. The history does not say which sequence each had, so a page is read twice: before a
 * sequence is taken, and once the operator has everything up to it. A result that is in both was made by that sequence.
 * The few others are listed with their revisions.
 */
export async function* historyPages({ caller, view, past, after, credential }: PageRequest): AsyncGenerator<Page> {
  for (let start = after === "" ? undefined : Number(after); ; ) {
    const found = await requireQuery(caller, view.query!);
    if (found.entry.incarnation !== view.topic) throw notFound("query", view.query!);
    const range = historyRangeOf(found.entry, { from: past.from + 1, to: latestMs, by: "end" }, { credential });
    if (start !== undefined) range.from = Math.max(range.from, start + 1);
    const read = () => firstPage(caller, found.entry.operator, range);
    const earlier = new Set((await read()).results);
    const cut = await recordedCut(caller, found);
    const { results, more } = await read();
    if (results.length === 0) return;
    const later = results.filter((json) => !earlier.has(json)).map(headingOf);
    const revisions = Object.fromEntries(later.map(({ start, revision }) => [start, revision]));
    yield { ...resultsPage(view.topic, results), source: { cut, ...(later.length > 0 && { revisions }) } };
    if (!more) return;
    start = headingOf(results.at(-1)!).start;
  }
}

/** It has no results only if the range has none. */
async function firstPage(caller: Caller, operator: string, range: Omit<HistoryRange, "after" | "limit">) {
  for (let after: string | null = null; ; ) {
    const request: HistoryRange = { ...range, after, limit: resultsPerPage };
    const { results = [], next = null } = (await callOperator(caller, operator, "history", request)) ?? {};
    if (results.length > 0 || next === null) return { results, more: next !== null };
    after = next;
  }
}

/** The last sequence of whatever makes the query's results, once all up to it are in the query's history. */
async function recordedCut(caller: Caller, { entry, directory }: FoundQuery): Promise<Record<string, number>> {
  const latest = directory
    ? await askRendezvous(caller, directory, "recorded", { query: entry.incarnation })
    : await callOperator(caller, entry.operator, "latest", { closedOnly: true });
  return { [resultsOrigin((directory ?? entry).incarnation)]: latest?.sequence ?? 0 };
}
