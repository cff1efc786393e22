import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { Dice } from "../../core/sql/dice.ts";
import { macros, randomReadings, tableFromParquet, unbox } from "../../core/sql/oracle/data.ts";
import { Expressions } from "../../core/sql/oracle/expressions.ts";
import { randomAggregateQuery, randomFilterQuery, windowsOf } from "../../core/sql/oracle/queries.ts";
import { expectClose, openDuckDb } from "../../support/duckdb.ts";
import { directoryWith } from "../../support/fixtures.ts";
import { hour, iso, minute, World } from "../../support/world.ts";
import { readerOf } from "./support.ts";

/** A seed makes one set of readings and seven queries. ARCHIVE_SEEDS=200 tries more; ARCHIVE_SEED=17 replays one. */
const { ARCHIVE_SEED, ARCHIVE_SEEDS = 3 } = process.env;
const seeds = ARCHIVE_SEED ? [Number(ARCHIVE_SEED)] : Array.from({ length: Number(ARCHIVE_SEEDS) }, (_, seed) => seed);

const duckDb = await openDuckDb();
await duckDb.query(`SET order_by_non_integer_literal = true; ${macros}`);
afterAll(() => duckDb.close());

test.each(seeds)("a query made before, one made after, /v1/sql and DuckDB agree (ARCHIVE_SEED=%i)", async (seed) => {
  const dice = new Dice(`archive ${seed}`);
  const { readings, originMs } = randomReadings(dice);
  const write = new Expressions(dice, originMs);
  const maxGroups = dice.pick([3, 1000, 1000]);
  const queries = dice.several(5, 5, () => randomAggregateQuery(write, maxGroups));

  const world = await World.start({ sql: "" });
  const { worker, cluster } = world;
  const reader = readerOf(world, "readings");
  Object.assign(cluster.tunables, { segmentEntries: 2, fileReadings: 25, taskReadings: 30 });
  await world.run(worker.putStream("readings", { clock: "manual", dedupe: false, maxGroups }));
  for (const [index, { ours }] of queries.entries()) await world.query(`before${index}`, ours);
  // The readings end up spread over Parquet files, the leaf's segments and its log.
  for (const [index, pile] of dice.deal(readings, 7).entries()) {
    const sent = pile.map(({ time, ...fields }) => ({
      ...fields,
      time: iso(Math.floor(time)).replace("Z", time % 1 ? "5Z" : "Z"),
    }));
    if (sent.length > 0) expect((await world.run(worker.send("readings", sent))).accepted).toBe(sent.length);
    await world.pass(index === 3 ? cluster.tunables.segmentMs + minute : 2000);
  }
  expect([...cluster.bucket.files.keys()].some((key) => key.endsWith(".parquet"))).toBe(true);
  for (const [index, { ours }] of queries.entries())
    await world.run(worker.putQuery(`after${index}`, ours, undefined, "all"));
  await world.run(worker.seal("readings", originMs + 2 * hour));
  await world.pass(minute);

  const path = join(directoryWith({}), "readings.parquet");
  writeFileSync(path, await reader.export({ format: "parquet" }));
  const columns = (await duckDb.query(`DESCRIBE FROM '${path}'`)).map((column) => column.column_name);
  await duckDb.query(tableFromParquet(path, columns));
  expect(await duckDb.query("SELECT count(*) AS n FROM readings")).toEqual([{ n: readings.length }]);

  for (const [index, query] of queries.entries()) {
    const expected = windowsOf(await ask(query), query.limit);
    const { results } = await reader.ask(query.ours);
    expectClose(byStart(results), expected, query.ours);
    for (const made of ["before", "after"]) {
      const history = (await world.results(made + index)).filter(({ readingCount }) => readingCount > 0);
      expectClose(history.map(withoutIdentity), results.map(withoutIdentity), `${made}: ${query.ours}`);
    }
  }
  for (const query of dice.several(2, 2, () => randomFilterQuery(write))) {
    const { rows } = await reader.ask(query.ours);
    // The oracle writes times to the millisecond.
    const cut = rows.map((row) => ({ ...row, time: `${row.time.slice(0, 23)}Z` }));
    expectClose(cut, await ask(query), query.ours);
  }
});

async function ask({ theirs }) {
  const rows = await duckDb.query(theirs);
  return rows.map((row) => Object.fromEntries(Object.entries(row).map(([name, value]) => [name, unbox(value)])));
}

const byStart = (results) =>
  Object.fromEntries(
    results.map(({ start, rows, other, readingCount }) => [Date.parse(start), { rows, other, readingCount }]),
  );

const withoutIdentity = ({ query, revision, ...result }) => result;
