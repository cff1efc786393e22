import { afterAll, expect, test } from "vitest";
import { builtInAggregates } from "../../../core/aggregates/registry.ts";
import { Fold } from "../../../core/folds/fold.ts";
import { functions } from "../../../core/sql/evaluate/operations/functions.ts";
import { batchOf } from "../../support/batches.ts";
import { expectClose, openDuckDb } from "../../support/duckdb.ts";
import { Dice } from "./dice.ts";
import { allRows, mergedAtRandom, planOf, run, shipped } from "./engine.ts";
import { createTable, macros, randomReadings, unbox } from "./oracle/data.ts";
import { Expressions } from "./oracle/expressions.ts";
import { randomAggregateQuery, randomFilterQuery, windowsOf } from "./oracle/queries.ts";

/** A seed makes one set of readings and ten queries. SQL_SEEDS=500 tries more; SQL_SEED=17 replays one. */
const { SQL_SEED, SQL_SEEDS = 40 } = process.env;
const seeds = SQL_SEED ? [Number(SQL_SEED)] : Array.from({ length: Number(SQL_SEEDS) }, (_, seed) => seed);

const tried = [];
const duckDb = await openDuckDb();
await duckDb.query(`SET order_by_non_integer_literal = true; ${macros}`);
afterAll(() => duckDb.close());

test.each(seeds)("random queries over dirty readings equal DuckDB's answers (SQL_SEED=%i)", async (seed) => {
  const dice = new Dice(seed);
  const { readings, originMs } = randomReadings(dice);
  await duckDb.query(createTable(readings));
  const write = new Expressions(dice, originMs);

  for (let round = 0; round < 3; round++) {
    const query = randomFilterQuery(write);
    const expected = await ask(query);
    expectClose(run(query.ours, readings), expected, query.ours);
    tried.push({ sql: query.ours, rowCount: expected.length });
  }
  for (let round = 0; round < 7; round++) {
    const groupsMax = dice.pick([1, 3, 1000, 1000]);
    const query = randomAggregateQuery(write, groupsMax);
    const expected = windowsOf(await ask(query), query.limit);
    expectClose(foldInPieces(dice, query, readings, groupsMax), expected, query.ours);
    tried.push({ sql: query.ours, rowCount: Object.values(expected).flatMap(({ rows }) => rows).length });
  }
});

test.skipIf(SQL_SEED)("the random queries use every function, and most have rows", () => {
  const text = tried.map(({ sql }) => sql.toUpperCase()).join(" ");
  // Those that need order are compared with DuckDB in test/durable-objects/rendezvous/series, and LAG over queries.
  const ordinary = builtInAggregates.filter(({ summary }) => !summary.series);
  const names = [...functions.keys(), ...ordinary.map(({ name }) => name)].filter((name) => name !== "LAG");
  expect(names.filter((name) => !new RegExp(`\\b${name}\\(`).test(text))).toEqual([]);
  const operators = ["::", "||", " ILIKE ", " IS  TRUE", " IS NOT FALSE", " DISTINCT FROM ", " ~ "];
  expect(operators.filter((operator) => !text.includes(operator))).toEqual([]);
  expect(tried.filter(({ rowCount }) => rowCount > 0).length / tried.length).toBeGreaterThan(0.8);
});

async function ask({ theirs }) {
  const rows = await duckDb.query(theirs);
  return rows.map((row) => Object.fromEntries(Object.entries(row).map(([name, value]) => [name, unbox(value)])));
}

/** Window start → result, from the readings spread over leaves and batches and merged in any order. */
function foldInPieces(dice, { ours, sibling, lengthMs, everyMs }, readings, groupsMax) {
  const plan = planOf(ours);
  const leaves = dice.several(1, 4, () => new Fold(dice.chance(0.5) ? [planOf(sibling), plan] : [plan], groupsMax));
  for (const pile of dice.deal(readings, dice.pick([1, 3, 30]))) {
    const batch = batchOf(pile);
    for (const rows of dice.deal(allRows(batch), dice.integer(1, 2)))
      dice.pick(leaves).add(batch, Uint16Array.from(rows));
  }

  const partialsByWindow = new Map();
  for (const [paneStart, partial] of leaves.flatMap((leaf) => [...leaf.take()])) {
    for (let start = Math.floor(paneStart / everyMs) * everyMs; start + lengthMs > paneStart; start -= everyMs) {
      partialsByWindow.set(start, [
        ...(partialsByWindow.get(start) ?? []),
        dice.chance(0.5) ? shipped(partial) : partial,
      ]);
    }
  }
  const finish = (partials) => plan.finish(mergedAtRandom(dice, plan, partials, groupsMax));
  return Object.fromEntries([...partialsByWindow].map(([start, partials]) => [start, finish(partials)]));
}
