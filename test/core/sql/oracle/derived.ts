import { checkJoins } from "../../../../core/sql/admission.ts";
import { shapeOf } from "../../../../core/sql/plan/derived/shape.ts";
import { openDuckDb } from "../../../support/duckdb.ts";
import { Dice } from "../dice.ts";
import { planOf } from "../engine.ts";
import { createTable, macros, randomReadings, unbox } from "./data.ts";
import { randomDerivedQuery, randomStreamQuery } from "./derived-queries.ts";
import { derivedMacros } from "./derived-values.ts";

/**
 * Queries over queries, and readings for them, all decided by the seed:
 *
 * - `streams`: name → readings `{source, time, …fields}`, in no order of time. No two are alike, so none is a duplicate.
 *   Their times lie from 1 ms before `originMs` to two minutes after, with gaps that leave some windows empty.
 * - `queries`: `{name, sql, stream?, inputs, window: {lengthMs, everyMs}}`, each after those that it reads. One over a
 *   stream has no `inputs`. Every window that has a result ends by `endMs`, and none overflows or is truncated.
 */
export function randomNetwork(seed, originMs = Date.UTC(2026, 0, 1)) {
  const dice = new Dice(`network ${seed}`);
  const streams = Object.fromEntries(
    dice.several(1, 3, (index) => {
      const made = randomReadings(dice);
      const gapMs = dice.integer(0, 5) * 20_000;
      const readings = made.readings
        .map((reading, serial) => ({ ...reading, serial, time: reading.time - made.originMs + originMs }))
        .filter(({ time }) => time < originMs + gapMs || time >= originMs + gapMs + 40_000);
      return [`s${index}`, readings];
    }),
  );
  const [length, every] = dice.pick([
    [10, 10],
    [20, 20],
    [30, 30],
    [30, 30],
    [40, 20],
  ]);
  const window = { lengthMs: length * 1000, everyMs: every * 1000 };
  const nameOf = (index) => `q${dice.pick(["", "", "-", "."])}${index}`;
  const queries = dice.several(2, 4, (index) =>
    randomStreamQuery(dice, nameOf(index), dice.pick(Object.keys(streams)), window),
  );
  const plans = new Map(queries.map(({ name, sql }) => [name, planOf(sql)]));
  for (const count = queries.length + dice.integer(4, 6); queries.length < count; ) {
    const query = randomDerivedQuery(dice, nameOf(queries.length), queries, originMs);
    // A server would refuse a join that can never match.
    if (!checkJoins(query.sql, plans).ok) continue;
    plans.set(query.name, planOf(query.sql, new Map([...plans].map(([name, plan]) => [name, shapeOf(plan)]))));
    queries.push(query);
  }
  return { streams, queries, originMs, endMs: originMs + 120_000 + reachMs };
}

/** How far roll-ups of roll-ups can reach past the readings, either way. */
const reachMs = 15 * 60_000;

/**
 * `histories(network, streams?)` gives name → `[{start, end, readingCount, rows}]`, oldest first, with times in Unix ms.
 * Pass `streams` for what the histories should be when only those readings have counted. One call at a time.
 *
 * A window has a result only if some stream query beneath it had readings that passed WHERE. An input with none stands
 * in a join or a UNION ALL with its rows for no readings, and a roll-up takes only the input windows in which some
 * input has a result.
 */
export async function openOracle() {
  const duckDb = await openDuckDb();
  await duckDb.query(`${macros}; ${derivedMacros}`);

  async function historyOf(query, originMs, histories) {
    const { name, window, columns } = query;
    const counts = await duckDb.query(`SELECT moment, count(*) AS n FROM (${query.moments}) GROUP BY moment`);
    const live = query.stream
      ? counts.map(({ moment }) => moment)
      : [...new Set(query.inputs.flatMap((input) => histories[input].map(({ start }) => start)))];
    const firstStart = Math.floor((originMs - reachMs) / window.everyMs) * window.everyMs;
    const grid = Array.from(
      { length: (2 * reachMs) / window.everyMs },
      (_, index) => firstStart + index * window.everyMs,
    );
    const held = (start) => live.filter((moment) => moment >= start && moment < start + window.lengthMs);
    const momentsIn = query.stream || query.rollsUp ? held : (start) => [start];

    const feeds = grid.map((start) => `(${start}, [${momentsIn(start)}]::DOUBLE[])`);
    const table = await duckDb.query(`
      CREATE OR REPLACE TABLE grid AS SELECT start::DOUBLE AS start, moments FROM (VALUES ${feeds}) AS _(start, moments);
      CREATE OR REPLACE TABLE feeds AS SELECT start, unnest(moments) AS moment FROM grid;
      CREATE OR REPLACE TABLE "${name}" AS ${query.theirs};
      SELECT * FROM "${name}" ORDER BY start, position`);
    const rowOf = (boxes) => Object.fromEntries(columns.map(({ name }, index) => [name, unbox(boxes[`o${index}`])]));
    const starts = grid.filter((start) => momentsIn(start).some((moment) => live.includes(moment)));
    await duckDb.query(`CREATE OR REPLACE TABLE "${name} live" AS SELECT unnest([${starts}]::DOUBLE[]) AS start`);
    return starts.map((start) => ({
      start,
      end: start + window.lengthMs,
      readingCount: counts.reduce((sum, { moment, n }) => sum + (momentsIn(start).includes(moment) ? n : 0), 0),
      rows: table.filter((row) => row.start === start).map(rowOf),
    }));
  }

  return {
    async histories(network, streams = network.streams) {
      // A table needs a row, so one that belongs to no stream comes last.
      const names = Object.keys(network.streams);
      await duckDb.query(createTable([...names.flatMap((name) => streams[name] ?? []), { source: "", time: 0 }]));
      let position = 0;
      for (const name of names) {
        const end = position + (streams[name]?.length ?? 0);
        await duckDb.query(`CREATE OR REPLACE TABLE "${name}" AS
          SELECT *, time AS start FROM readings WHERE position >= ${position} AND position < ${end}`);
        position = end;
      }
      const histories = {};
      for (const query of network.queries) histories[query.name] = await historyOf(query, network.originMs, histories);
      return histories;
    },
    close: duckDb.close,
  };
}
