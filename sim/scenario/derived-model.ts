import { deepStrictEqual, ok } from "node:assert";
import { append } from "../../core/lists.ts";
import type { Result } from "../../core/protocol/schemas/replies.ts";
import { windowsOf } from "../checkers/checkers.ts";
import type { Counted } from "../checkers/sent.ts";
import { sum } from "../experiments/support/statistics.ts";
import type { Random } from "../platform/random.ts";
import { type QueryModel, queryModelOf, type Row } from "./query-model.ts";

/** One window of an input query, as that query's model computes it. */
interface Input {
  start: number;
  rows: Row[];
  overflow: boolean;
}

/** A query over queries, with a model that computes its results. Its rows have `site` and `n`, a count of readings. */
export interface DerivedModel {
  sql: string;
  /** The input queries by name. They all have the same window. */
  inputs: Record<string, QueryModel>;
  lengthMs: number;
  everyMs: number;
  /** Computes one window from the rows of the input windows that start in it. */
  answer(rows: Record<string, Row[]>): { rows: Row[]; readingCount: number };
}

const bySite = { key: "site", aggregates: ["COUNT(*)", "SUM(v)"] } as const;

export function randomJoin(random: Random, stream: string): DerivedModel {
  const [lengthS, everyS] = random.pick([
    [10, 10],
    [15, 10],
    [20, 10],
  ]);
  const everything = queryModelOf(stream, { ...bySite, lengthS, everyS });
  const high = queryModelOf(stream, { ...bySite, lengthS, everyS, filtered: true });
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

export function randomRollUp(random: Random, stream: string): DerivedModel {
  const [lengthS, everyS] = random.pick([
    [20, 20],
    [30, 30],
    [30, 10],
  ]);
  return {
    sql: `SELECT site, SUM(a0) AS n, COUNT(*) AS windows FROM steps GROUP BY site WINDOW ${lengthS}s EVERY ${everyS}s`,
    inputs: { steps: queryModelOf(stream, { ...bySite, lengthS: 10, everyS: 10 }) },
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

/** Checks each result against the model. The query covers the whole past, as its inputs do. */
export function checkDerived(derived: DerivedModel, results: Result[], counted: Counted[], maxGroups: number): void {
  const { lengthMs } = Object.values(derived.inputs)[0]!;
  const rollsUp = derived.lengthMs > lengthMs;
  const windows = new Map<number, [name: string, input: Input][]>(results.map(({ start }) => [Date.parse(start), []]));
  for (const [name, model] of Object.entries(derived.inputs)) {
    for (const [start, readings] of windowsOf(model, counted.filter(model.passes))) {
      const { rows, other } = model.answer(readings, maxGroups);
      const input = { start, rows, overflow: other !== undefined };
      for (const own of rollsUp ? windowsOf(derived, [{ time: start }]).keys() : [start])
        append(windows, own, [name, input]);
    }
  }

  const byStart = new Map(results.map((result) => [Date.parse(result.start), result]));
  for (const [start, all] of windows) {
    const where = `${derived.sql}, at ${new Date(start).toISOString()}`;
    const result = byStart.get(start);
    ok(result, `No result for ${where}.`);
    ok(all.length > 0, `A result with no readings: ${where}.`);
    const { rows, readingCount, complete, flags } = result;
    const rowsOf = (wanted: string) => all.flatMap(([name, input]) => (name === wanted ? input.rows : []));
    const answer = derived.answer(Object.fromEntries(Object.keys(derived.inputs).map((name) => [name, rowsOf(name)])));
    ok(!flags.includes("started_midway"), `A needless flag started_midway: ${where}.`);
    deepStrictEqual(
      { where, rows, readingCount, complete, overflow: flags.includes("overflow") },
      { where, ...answer, complete: true, overflow: all.some(([, input]) => input.overflow) },
    );
  }
}
