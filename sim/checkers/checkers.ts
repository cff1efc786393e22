import { deepStrictEqual, ok, strictEqual } from "node:assert";
import { append } from "../../core/lists.ts";
import type { SourceRecord } from "../../core/protocol/data/sources.ts";
import type { Result } from "../../core/protocol/schemas/replies.ts";
import { sum } from "../experiments/support/statistics.ts";
import type { QueryModel } from "../scenario/query-model.ts";
import type { FilterModel, Subscriber } from "../scenario/subscriber.ts";
import { type Counted, type Sent, wasAnswered } from "./sent.ts";

/** These checkers use only what users see: requests, replies, results and frames. */

/** Groups items by the start of each window that they fall in. Empty windows are left out. */
export function windowsOf<Item extends { time: number }>(
  { lengthMs, everyMs }: Pick<QueryModel, "lengthMs" | "everyMs">,
  items: Item[],
): Map<number, Item[]> {
  const windows = new Map<number, Item[]>();
  for (const item of items) {
    const last = Math.floor(item.time / everyMs) * everyMs;
    for (let start = last; start + lengthMs > item.time; start -= everyMs) append(windows, start, item);
  }
  return windows;
}

/** A query that lists each reading as often as it was counted. Its windows are too short for the list to be capped. */
export const witnessSql = (stream: string) => `SELECT COUNT(*) AS n, TOP_K(id, 1000) AS seen FROM ${stream} WINDOW 2s`;

/** Checks that the witness lists exactly the stored readings. */
export function checkWitness(witness: Result[], stored: Counted[]): void {
  const listed = new Map<number, number[]>();
  for (const { start, end, rows, complete } of witness) {
    const { n, seen } = rows[0] as { n: number; seen: { value: number; time: string }[] };
    strictEqual(n, seen.length, `The window at ${start} counts ${n} readings, and lists ${seen.length}.`);
    ok(complete, `The last revision of the window at ${start} is incomplete.`);
    for (const { value: id, time } of seen) {
      ok(start <= time && time < end, `Reading ${id} is misplaced.`);
      append(listed, id, Date.parse(time));
    }
  }
  const times = new Map<number, number[]>();
  for (const { id, time } of stored) append(times, id, time);
  for (const id of new Set([...listed.keys(), ...times.keys()])) {
    const [counts, expected] = [listed.get(id) ?? [], times.get(id) ?? []];
    ok(counts.length > 0, `Reading ${id} was acknowledged and lost by the query.`);
    ok(
      counts.length === expected.length,
      `Reading ${id} counts ${counts.length} times, and is stored ${expected.length}.`,
    );
    deepStrictEqual(counts.sort(), expected.sort(), `Reading ${id} is misplaced.`);
  }
}

/** What a query's SQL covers: the readings first sent after `madeAt`, and the windows that end after `from`. */
export interface Covered {
  madeAt: number;
  from: number;
  /** For a query with no backfill, the times of the earlier readings. Only a window among those may lack any. */
  missed?: { oldest: number; newest: number };
}

/** Checks each result against the model, and that no window that the query covers is without one. */
export function checkAnswers(
  model: QueryModel,
  results: Result[],
  counted: Counted[],
  { madeAt, from, missed, maxGroups }: Covered & { maxGroups: number },
): void {
  const windows = windowsOf(model, counted.filter(model.passes));
  const { oldest, newest } = missed ?? { oldest: Infinity, newest: -Infinity };
  const byStart = new Map(results.map((result) => [Date.parse(result.start), result]));
  for (const start of new Set([...windows.keys(), ...byStart.keys()])) {
    const [readings, result] = [windows.get(start) ?? [], byStart.get(start)];
    const required = readings.filter(({ firstSentAt }) => firstSentAt > madeAt || start + model.lengthMs > from);
    const where = `${model.sql}, at ${new Date(start).toISOString()}`;
    if (!result) {
      strictEqual(required.length, 0, `No result for ${where}.`);
      continue;
    }
    ok(readings.length > 0, `A result with no readings: ${where}.`);
    const { rows, other, readingCount, complete, flags } = result;
    const midway = flags.includes("started_midway");
    ok(!midway || (start <= newest && start + model.lengthMs > oldest), `A needless flag started_midway: ${where}.`);
    strictEqual(flags.includes("overflow"), other !== undefined, `The flag overflow is wrong: ${where}.`);
    const held = midway && readingCount !== readings.length ? required : readings;

    if (midway && readingCount !== held.length) checkCounts(model, result, required, readings, where);
    else {
      const expected = { other: undefined, ...model.answer(held, maxGroups), readingCount: held.length };
      deepStrictEqual({ where, rows, other, readingCount, complete }, { where, ...expected, complete: true });
    }
  }
}

/** Checks bounds on the counts of a result that has all of `required` and an unknown subset of the other readings. */
function checkCounts({ key }: QueryModel, result: Result, required: Counted[], all: Counted[], where: string): void {
  const { rows, other, readingCount, complete } = result;
  const groupOf = (reading: Counted) => rows.find((row) => !key || row[key] === (reading[key] ?? null)) ?? other;
  const groups = [...rows, ...(other ? [other] : [])];
  const counts = groups.map(({ a0 }) => a0 as number);
  const within = groups.every((group, index) => {
    const [least, most] = [required, all].map((readings) => readings.filter((one) => groupOf(one) === group).length);
    return least! <= counts[index]! && counts[index]! <= most!;
  });
  ok(complete && within && required.every(groupOf) && sum(counts) === readingCount, `Miscounted: ${where}.`);
}

/** Checks that a query, start and revision identify one closed result, and that no subscriber receives it twice. */
export function checkRevisions(history: Result[], subscribers: Pick<Subscriber, "frames">[]): void {
  const keyOf = ({ query, start, revision }: Result) => `${query} at ${start}, revision ${revision}`;
  const known = new Map(history.map((result) => [keyOf(result), result]));
  for (const { frames } of subscribers) {
    const revisions = new Map<string, number>();
    for (const { type, result } of frames) {
      // After a gap the subscription starts again from the latest result.
      if (type === "gap") revisions.clear();
      if (!result) continue;
      const last = revisions.get(result.start) ?? 0;
      ok(result.revision > last || last === 0, `${keyOf(result)} came after revision ${last}.`);
      revisions.set(result.start, result.revision);
      if (!result.closed || result.query.startsWith("adhoc-")) continue;
      deepStrictEqual(result, known.get(keyOf(result)) ?? result);
      known.set(keyOf(result), result);
    }
  }
}

/** A query's stored results, and the readings that they were computed from. */
export interface History {
  results: Result[];
  readings: Counted[];
}

/**
 * Checks that a subscriber received the last revision of every window that has a reading sent after it subscribed, or
 * after its last gap.
 */
export function checkResultsReceived({ results, since }: Subscriber, { results: history, readings }: History): void {
  const later = readings.filter(({ firstSentAt }) => firstSentAt > since!);
  const received = new Set(results.map(({ start, revision }) => `${start} ${revision}`));
  for (const { query, start, end, revision } of history) {
    const [from, to] = [Date.parse(start), Date.parse(end)];
    ok(
      received.has(`${start} ${revision}`) || !later.some(({ time }) => from <= time && time < to),
      `A subscriber to ${query} never heard revision ${revision} of the window at ${start}.`,
    );
  }
}

/**
 * Checks that a subscriber to raw readings received every match, late ones included, and no more often than allowed.
 */
export function checkReadingsReceived(
  { readings, since }: Subscriber,
  { where, passes }: FilterModel,
  sent: Sent[],
  timesAllowed: (reading: Sent) => number,
): void {
  const times = new Map<unknown, number>();
  for (const { id } of readings) times.set(id, (times.get(id) ?? 0) + 1);
  for (const reading of sent) {
    const { id, firstSentAt } = reading;
    const received = times.get(id) ?? 0;
    const required =
      passes(reading) && (wasAnswered(reading, "taken") || wasAnswered(reading, "late")) && firstSentAt > since!;
    ok(received > 0 || !required, `A subscriber to ${where} never heard reading ${id}.`);
    ok(
      received <= (passes(reading) ? timesAllowed(reading) : 0),
      `A subscriber to ${where} heard reading ${id} ${received} times.`,
    );
  }
}

/** Checks that each gap has a cause. `gapsAllowed` returns how many gaps the faults can explain up to a time. */
export function checkGaps({ gaps }: Subscriber, gapsAllowed: (time: number) => number): void {
  for (const [index, { time, excused, reason }] of gaps.entries())
    ok(excused || index < gapsAllowed(time), `A needless gap: ${reason}`);
}

/**
 * Checks that each source is listed with the number of its readings that were accepted, however its record has moved
 * between leaves. A deletion takes nothing off.
 */
export function checkSources(
  sources: SourceRecord[],
  { sent, counted }: { sent: Sent[]; counted: Counted[] },
  timesDeleted: (reading: Sent) => number,
): void {
  const listed = new Map(sources.map(({ id, counts }) => [id, counts.accepted]));
  for (const id of new Set([...listed.keys(), ...counted.map(({ source }) => source)])) {
    const least = counted.filter(({ source }) => source === id).length;
    const [count, most] = [
      listed.get(id) ?? 0,
      least + sum(sent.filter(({ source }) => source === id).map(timesDeleted)),
    ];
    ok(least <= count && count <= most, `Source ${id} is listed with ${count} readings, and has ${least} to ${most}.`);
  }
}

/** Checks that no source is listed that was forgotten after the last request that carried it could have arrived. */
export function checkForgotten(
  sources: SourceRecord[],
  forgottenAt: Map<string, number>,
  sent: Sent[],
  lingerMs: number,
): void {
  for (const { id } of sources) {
    const arrivals = sent.flatMap(({ source, attempts }) =>
      source === id ? attempts.map(({ endedAt }) => endedAt + lingerMs) : [],
    );
    ok(Math.max(...arrivals) >= (forgottenAt.get(id) ?? 0), `Source ${id} was forgotten, and is back.`);
  }
}
