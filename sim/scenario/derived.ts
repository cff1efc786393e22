import { deepStrictEqual, ok } from "node:assert";
import { isDeepStrictEqual } from "node:util";
import { append } from "../../core/lists.ts";
import type { Result } from "../../core/protocol/data/result.ts";
import { hasRepeats, windowsOf } from "../checkers/checkers.ts";
import type { Counted } from "../checkers/sent.ts";
import { sum } from "../experiments/support/statistics.ts";
import type { Random } from "../platform/random.ts";
import { type Question, questionOf, type Row } from "./questions.ts";

/** One window of an input query, as that query's model computes it. */
interface Input {
  start: number;
  rows: Row[];
  overflow: boolean;
  repeats: boolean;
}

/** A query over queries, with a model that computes its results. Its rows have `site` and `n`, a count of readings. */
export interface Derived {
  sql: string;
  /** The input queries by name. They all have the same window. */
  inputs: Record<string, Question>;
  lengthMs: number;
  everyMs: number;
  /** Computes one window from the rows of the input windows that start in it. */
  answer(rows: Record<string, Row[]>): { rows: Row[]; readingCount: number };
}

const bySite = { key: "site", aggregates: ["COUNT(*)", "SUM(v)"] } as const;

export function randomJoin(random: Random, stream: string): Derived {
  const [lengthS, everyS] = random.pick([
    [10, 10],
    [15, 10],
    [20, 10],
  ]);
  const everything = questionOf(stream, { ...bySite, lengthS, everyS });
  const high = questionOf(stream, { ...bySite, lengthS, everyS, filtered: true });
  return {
    sql: "SELECT site, e.a0 AS n, h.a1 AS total FROM everything e JOIN high h USING (site)",
    inputs: { everything, high },
    lengthMs: everything.lengthMs,
    everyMs: everything.everyMs,
    answer(inputs) {
      const rows = inputs.everything!.flatMap(({ site, a0 }) =>
        inputs.high!.filter((row) => site !== null && row.site === site).map(({ a1 }) => ({ site, n: a0, total: a1 })),
      );
      return { rows, readingCount: rows.length };
    },
  };
}

export function randomRollUp(random: Random, stream: string): Derived {
  const [lengthS, everyS] = random.pick([
    [20, 20],
    [30, 30],
    [30, 10],
  ]);
  return {
    sql: `SELECT site, SUM(a0) AS n, COUNT(*) AS windows FROM steps GROUP BY site WINDOW ${lengthS}s EVERY ${everyS}s`,
    inputs: { steps: questionOf(stream, { ...bySite, lengthS: 10, everyS: 10 }) },
    lengthMs: lengthS * 1000,
    everyMs: everyS * 1000,
    answer({ steps = [] }) {
      // `sort` puts undefined last, as SQL does NULL here.
      const sites = [...new Set(steps.map(({ site }) => site ?? undefined))].sort();
      const rows = sites.map((key) => {
        const site = key ?? null;
        const counts = steps.filter((row) => row.site === site).map(({ a0 }) => a0 as number);
        return { site, n: sum(counts), windows: counts.length };
      });
      return { rows, readingCount: steps.length };
    },
  };
}

/**
 * Checks each result against the model. Nothing is backfilled, so input windows that end by `madeAt` may be left out,
 * oldest first. A result that has only some of its input windows must be flagged.
 */
export function checkDerived(
  derived: Derived,
  results: Result[],
  counted: Counted[],
  { madeAt, maxGroups }: { madeAt: number; maxGroups: number },
): void {
  const { lengthMs, everyMs } = Object.values(derived.inputs)[0]!;
  const rollsUp = derived.lengthMs > lengthMs;
  const windows = new Map<number, [name: string, input: Input][]>(results.map(({ start }) => [Date.parse(start), []]));
  for (const [name, question] of Object.entries(derived.inputs)) {
    for (const [start, readings] of windowsOf(question, counted.filter(question.passes))) {
      const { rows, other } = question.answer(readings, maxGroups);
      const input = { start, rows, overflow: other !== undefined, repeats: hasRepeats(readings) };
      for (const own of rollsUp ? windowsOf(derived, [{ time: start }]).keys() : [start])
        append(windows, own, [name, input]);
    }
  }

  const firstOwed = Math.floor((madeAt - lengthMs) / everyMs + 1) * everyMs;
  for (const [start, all] of windows) {
    const where = `${derived.sql}, at ${new Date(start).toISOString()}`;
    const result = results.find((candidate) => Date.parse(candidate.start) === start);
    if (!result) {
      ok(!all.some(([, input]) => input.start >= firstOwed), `No result for ${where}.`);
      continue;
    }
    const { rows, readingCount, complete, flags } = result;
    const actual = { where, rows, readingCount, complete, overflow: flags.includes("overflow") };
    const from = (first: number) => all.filter(([, input]) => input.start >= first);
    const expectedFrom = (first: number) => {
      const rowsOf = (wanted: string) => from(first).flatMap(([name, input]) => (name === wanted ? input.rows : []));
      const answer = derived.answer(
        Object.fromEntries(Object.keys(derived.inputs).map((name) => [name, rowsOf(name)])),
      );
      return { where, ...answer, complete: true, overflow: from(first).some(([, input]) => input.overflow) };
    };
    let first = start;
    if (flags.includes("started_midway")) {
      ok(rollsUp && start < firstOwed, `A needless flag started_midway: ${where}.`);
      while (first < firstOwed && !isDeepStrictEqual(actual, expectedFrom(first))) first += everyMs;
    }
    deepStrictEqual(actual, expectedFrom(first));
    ok(
      flags.includes("failover") || !from(first).some(([, input]) => input.repeats),
      `No flag for a reading that counts twice: ${where}.`,
    );
  }
}
