import { ok } from "node:assert";
import { append } from "../../core/lists.ts";
import type { Result } from "../../core/protocol/schemas/replies.ts";
import type { Reading } from "./query-model.ts";

/* A query whose aggregates follow each source through time, with a model that sorts all the readings first. */

const [lengthMs, maxGapMs] = [15_000, 20_000];
/** `v` is random, so this makes a counter that has resets, mistakes and small steps back in like numbers. */
const counterOf = (v: number) => (v < -30 ? 50 + v : 300 + v);

export const seriesSql = (stream: string) =>
  `SELECT INCREASE(CASE WHEN v < -30 THEN 50 + v ELSE 300 + v END) AS increase, DELTA(v) AS delta, ` +
  `INTEGRAL(v) AS integral FROM ${stream} WHERE v IS NOT NULL WINDOW ${lengthMs}ms MAX GAP ${maxGapMs}ms`;

type Totals = Record<"increase" | "delta" | "integral", number | null>;
type Point = { time: number; v: number };

/** Checks the results of `seriesSql`, once no value holds any longer. */
export function checkSeries(what: string, results: Result[], readings: Reading[]): void {
  const expected = totalsByStart(readings);
  const byStart = new Map(results.map((result) => [Date.parse(result.start), result]));
  for (const start of new Set([...expected.keys(), ...byStart.keys()])) {
    const [totals, result] = [expected.get(start), byStart.get(start)];
    const isClose = ([name, total]: [string, number | null]) => {
      const given = result!.rows[0]![name] as number | null;
      return total === null || given === null ? given === total : Math.abs(given - total) < 1e-6;
    };
    ok(
      totals && result?.complete && Object.entries(totals).every(isClose),
      `${what}, at ${new Date(start).toISOString()}, gives ${JSON.stringify(result)} and not ${JSON.stringify(totals)}.`,
    );
  }
}

function totalsByStart(readings: Reading[]): Map<number, Totals> {
  const windows = new Map<number, Totals>();
  const startOf = (time: number) => Math.floor(time / lengthMs) * lengthMs;
  const add = (time: number, name: keyof Totals, amount: number) => {
    const totals = windows.get(startOf(time)) ?? { increase: null, delta: null, integral: null };
    windows.set(startOf(time), { ...totals, [name]: (totals[name] ?? 0) + amount });
  };
  for (const points of seriesOf(readings)) {
    for (const [index, { time, v }] of points.entries()) {
      if (index > 0) add(time, "delta", v - points[index - 1]!.v);
      const until = Math.min(time + maxGapMs, points[index + 1]?.time ?? Number.POSITIVE_INFINITY);
      add(time, "integral", 0);
      for (let from = time; from < until; from = startOf(from) + lengthMs)
        add(from, "integral", (v * (Math.min(until, startOf(from) + lengthMs) - from)) / 1000);
    }
    const counter = points.map(({ time, v }) => ({ time, v: counterOf(v) }));
    const isMistake = ({ v }: Point, index: number) => {
      const [was, next] = [counter[index - 1]?.v, counter[index + 1]?.v];
      return was !== undefined && next !== undefined && was - v > was / 10 && Math.abs(next - was) <= was / 10;
    };
    const kept = counter.filter((point, index) => !isMistake(point, index));
    for (const [index, { time, v }] of kept.entries()) {
      const was = kept[index - 1]?.v;
      if (was !== undefined) add(time, "increase", was - v > was / 10 ? v : v - was);
    }
  }
  return windows;
}

/** Readings with the same time and value are one point. */
function seriesOf(readings: Reading[]): Point[][] {
  const bySource = new Map<string, Point[]>();
  const distinct = new Map(readings.map((reading) => [[reading.source, reading.time, reading.v].join(), reading]));
  for (const { source, time, v } of distinct.values()) if (v !== undefined) append(bySource, source, { time, v });
  return [...bySource.values()].map((points) =>
    points.sort((left, right) => left.time - right.time || left.v - right.v),
  );
}
