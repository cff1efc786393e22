import { deepStrictEqual, ok, strictEqual } from "node:assert";
import { append } from "../core/lists.ts";
import type { Result } from "../core/protocol/result.ts";
import type { SourceRecord } from "../core/protocol/sources.ts";
import type { Question, Reading } from "./questions.ts";
import type { Subscriber, Wanted } from "./subscriber.ts";

/* The checkers see only what users see: what was sent, what was answered, results and frames. */

export interface Sent extends Omit<Reading, "time"> {
  /** Absent for a reading that is stamped on arrival. */
  time?: number;
  firstSentAt: number;
  /** Some reply counted it as accepted or duplicate. */
  acknowledged: boolean;
  /** So old, or so far ahead, that no clock could have let it in. */
  hopeless: boolean;
}

/** Lists each reading that it counted, as often as it did. Its windows are short enough for the list never to be capped. */
export const witnessSql = (stream: string) => `SELECT COUNT(*) AS n, TOP_K(id, 1000) AS seen FROM ${stream} WINDOW 2s`;

/**
 * Every acknowledged reading counts, and none more often than a failover allows, nor that in a window with no flag.
 * Returns those that counted, each as often as it did.
 */
export function checkCountedOnce(
  sent: Sent[],
  witness: Result[],
  timesAllowed: (id: number) => number,
): (Reading & Sent)[] {
  const counted: (Reading & Sent)[] = [];
  const windowsOf = new Map<number, Result[]>();
  for (const result of witness) {
    const { start, end, rows, complete } = result;
    const { n, seen } = rows[0] as { n: number; seen: { value: number; time: string }[] };
    strictEqual(n, seen.length, `The window at ${start} counts ${n} readings, and lists ${seen.length}.`);
    ok(complete, `The last revision of the window at ${start} is incomplete.`);
    for (const { value: id, time: iso } of seen) {
      const [reading, time] = [sent[id], Date.parse(iso)];
      ok(reading && !reading.hopeless, `Reading ${id} counts, and should not.`);
      ok(time === (reading.time ?? time) && start <= iso && iso < end, `Reading ${id} is misplaced.`);
      append(windowsOf, id, result);
      counted.push({ ...reading, time });
    }
  }
  for (const { id, acknowledged } of sent) {
    const windows = windowsOf.get(id) ?? [];
    ok(!acknowledged || windows.length > 0, `Reading ${id} was acknowledged and lost.`);
    if (windows.length < 2) continue;
    ok(windows.length <= timesAllowed(id), `Reading ${id} counts ${windows.length} times.`);
    ok(
      windows.some(({ flags }) => flags.includes("failover")),
      `Reading ${id} counts twice, and no flag says so.`,
    );
  }
  return counted;
}

/** Each result equals what one process computes. A query made at `madeAt` may lack earlier readings, if it says so. */
export function checkAnswers(
  question: Question,
  results: Result[],
  counted: (Reading & Sent)[],
  { madeAt, maxGroups }: { madeAt: number; maxGroups: number },
): void {
  const windows = new Map<number, (Reading & Sent)[]>(results.map(({ start }) => [Date.parse(start), []]));
  for (const reading of counted.filter(question.passes)) {
    const last = Math.floor(reading.time / question.everyMs) * question.everyMs;
    for (let start = last; start + question.lengthMs > reading.time; start -= question.everyMs) {
      append(windows, start, reading);
    }
  }
  for (const [start, readings] of windows) {
    const result = results.find((candidate) => Date.parse(candidate.start) === start);
    const owed = readings.filter(({ firstSentAt }) => firstSentAt > madeAt).length;
    const where = `${question.sql}, at ${new Date(start).toISOString()}`;
    const doubled = new Set(readings.map(({ id, time }) => `${id} ${time}`)).size < readings.length;
    if (!result) strictEqual(owed, 0, `No result for ${where}.`);
    else if (result.flags.includes("started_midway")) {
      const count = result.readingCount!;
      ok(madeAt > 0 && owed <= count && count <= readings.length, `Miscounted: ${where}.`);
    } else {
      const { rows, other, readingCount, complete } = result;
      ok(!doubled || result.flags.includes("failover"), `No flag for a reading that counts twice: ${where}.`);
      const expected = { other: undefined, ...question.answer(readings, maxGroups), readingCount: readings.length };
      deepStrictEqual({ where, rows, other, readingCount, complete }, { where, ...expected, complete: true });
    }
  }
}

/** No two different closed results share a query, a start and a revision, and no subscriber hears one twice. */
export function checkRevisions(history: Result[], subscribers: Pick<Subscriber, "frames">[]): void {
  const keyOf = ({ query, start, revision }: Result) => `${query} at ${start}, revision ${revision}`;
  const known = new Map(history.map((result) => [keyOf(result), result]));
  for (const { frames } of subscribers) {
    const revisions = new Map<string, number>();
    for (const { type, result } of frames) {
      // After a gap it starts afresh, with the latest result.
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

/** A subscriber has heard every last revision that it was owed since it began, or since its last gap. */
export function checkResultsHeard(
  { results, since }: Subscriber,
  witness: Result[],
  counted: (Reading & Sent)[],
): void {
  for (const { start, end, revision } of witness) {
    const inside = ({ time }: Reading) => Date.parse(start) <= time && time < Date.parse(end);
    if (!counted.some((reading) => inside(reading) && reading.firstSentAt > since!)) continue;
    const heard = results.some((result) => result.start === start && result.revision === revision);
    ok(heard, `A subscriber never heard revision ${revision} of the window at ${start}.`);
  }
}

/** The same for raw readings. One that was late may have been logged, and so heard, more than once. */
export function checkReadingsHeard(
  { readings, since }: Subscriber,
  { where, passes }: Wanted,
  sent: Sent[],
  timesLogged: (id: number) => number,
): void {
  const times = new Map<unknown, number>();
  for (const { id } of readings) times.set(id, (times.get(id) ?? 0) + 1);
  for (const reading of sent) {
    const { id, acknowledged, firstSentAt } = reading;
    const heard = times.get(id) ?? 0;
    const owed = passes(reading) && acknowledged && firstSentAt > since!;
    ok(heard > 0 || !owed, `A subscriber to ${where} never heard reading ${id}.`);
    ok(
      heard <= (passes(reading) ? timesLogged(id) : 0),
      `A subscriber to ${where} heard reading ${id} ${heard} times.`,
    );
  }
}

/** Each source is listed, with the readings of its own that counted, wherever its record has been. */
export function checkSources(sources: SourceRecord[], counted: Reading[]): void {
  const expected = new Map<string, number>();
  for (const { source } of counted) expected.set(source, (expected.get(source) ?? 0) + 1);
  const listed = sources
    .filter(({ counts }) => counts.accepted > 0)
    .map(({ id, counts }) => [id, counts.accepted] as const);
  deepStrictEqual(new Map(listed), expected);
}
