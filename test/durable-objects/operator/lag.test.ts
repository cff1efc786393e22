import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { limits } from "../../../core/protocol/limits.ts";
import { Random } from "../../../sim/platform/random.ts";
import { readerOf } from "../../control/archive/support.ts";
import { openDuckDb } from "../../support/duckdb.ts";
import { inMinutes, minuteOf, range, remove, shrinkHistories } from "../../support/histories.ts";
import { operators } from "../../support/operators.ts";
import { bySite } from "../../support/two-streams.ts";
import { closed, hour, iso, minute, second, T, World } from "../../support/world.ts";

/** LAG_SEEDS=100 tries more. */
const seeds = range(0, Number(process.env.LAG_SEEDS ?? 2));
const duckDb = await openDuckDb();
afterAll(() => duckDb.close());

const stepSql = "SELECT site, total - LAG(total) AS step FROM q";
const start = (settings = {}) => World.start({ sql: bySite("s"), ...settings });
const byMinute = async (world, name, pick = (result) => result.rows[0]?.step) =>
  Object.fromEntries((await world.results(name)).map((result) => [minuteOf(result.start), pick(result)]));

const lagSql = "SELECT site, total, LAG(total) AS one, LAG(total, 3) AS three, LAG(time) AS was FROM q";
const rollUpSql = "SELECT site, SUM(total - LAG(total, 2)) AS rise FROM q GROUP BY site WINDOW 1h";

async function expectedOf(readings) {
  const values = readings.map(({ site, v, time }) => `('${site}', ${v}, ${time - (time % minute)})`);
  await duckDb.query(`CREATE OR REPLACE TABLE lagged AS
    SELECT start, site, total, lag(total) OVER w AS one, lag(total, 2) OVER w AS two, lag(total, 3) OVER w AS three, lag(start) OVER w AS was
    FROM (SELECT start, site, sum(v) AS total FROM (VALUES ${values}) AS _(site, v, start) GROUP BY ALL)
    WINDOW w AS (PARTITION BY site ORDER BY start)`);
  return {
    rows: await duckDb.query("SELECT * EXCLUDE (two) FROM lagged ORDER BY start, site"),
    hours: await duckDb.query(
      `SELECT start - start % ${hour} AS start, site, sum(total - two) AS rise FROM lagged GROUP BY ALL ORDER BY ALL`,
    ),
  };
}

const flat = (results) =>
  results.flatMap(({ start, rows }) => rows.map((row) => ({ start: Date.parse(start), ...row })));

test.each(seeds)(
  "LAG equals DuckDB's with shuffled, late and deleted readings, restarts and failover (seed %i)",
  async (seed) => {
    const random = new Random(seed);
    const world = await start({ lateness: "1000d", wait: "1s" });
    shrinkHistories(world);
    const readingAt = (minutes, serial) => ({
      source: `s${serial}`,
      site: random.pick(["a", "a", "a", "b", "b", "c", "rare"]),
      v: Math.floor(random.between(1, 100)),
      time: T + Math.floor(minutes) * minute,
    });
    // Some windows lie days back, some in the last hours, and some close as the test runs.
    const minutesOf = () => random.pick([-5000, -300, -10, 0, 0]) + random.between(0, 10);
    const pending = range(0, 90).map((serial) => readingAt(minutesOf(), serial));
    let sent = [];
    await world.query("live", lagSql);
    await world.query("hours", rollUpSql);
    for (let round = 0; pending.length > 0; round++) {
      const due = pending.filter(({ time }) => time <= world.now && random.chance(0.25));
      for (const reading of due) pending.splice(pending.indexOf(reading), 1);
      if (due.length > 0) await world.send(due);
      sent.push(...due);
      if (round === 4) await world.query("midway", lagSql, "all");
      if (round % 3 === 2) for (const operator of operators(world)) operator.restart();
      if (round === 6) for (const { name } of operators(world)) world.cluster.unreachable.add(name);
      if (round === 9) world.cluster.unreachable.clear();
      await world.pass(random.between(10, 90) * second);
    }
    await world.pass(2 * hour);
    for (const { time } of [random.pick(sent), random.pick(sent)]) {
      await remove(world, "s", time, time + 1);
      sent = sent.filter((reading) => reading.time !== time);
    }
    await world.query("after", lagSql, "all");
    await world.pass(10 * minute);

    const { rows, hours } = await expectedOf(sent);
    for (const name of ["live", "midway", "after", "hours"]) {
      const results = await world.results(name);
      expect(flat(results), name).toEqual(name === "hours" ? hours : rows);
      expect(results.filter(({ complete, flags }) => !complete || flags.length > 0)).toEqual([]);
    }
    const asked = await readerOf(world).ask(lagSql, { from: T + 3 * minute });
    expect(asked.rows.map(({ start, end, ...row }) => ({ start: Date.parse(start), ...row }))).toEqual(
      rows.filter(({ start }) => start >= T + 3 * minute),
    );
    expect(flat((await readerOf(world).ask(rollUpSql, { from: T })).results)).toEqual(
      hours.filter(({ start }) => start >= T),
    );
  },
);

describe("a query with LAG", () => {
  test("revises only the windows that read a changed row, however much later they are", async () => {
    const world = await start({ lateness: "1000d" });
    await world.send([...inMinutes([-9000, -30, -20, -10]), { site: "rome", v: 1, time: T - 40 * minute }]);
    await world.pass(minute);
    await world.query("steps", stepSql, "all");
    await world.pass(minute);
    const socket = await world.subscribe({ query: "steps" });
    await world.send({ source: "late", ...inMinutes([-9000], 5)[0] });
    await world.pass(20 * minute);
    expect(await byMinute(world, "steps")).toEqual({ [-9000]: null, [-40]: null, [-30]: -5, [-20]: 0, [-10]: 0 });
    const revised = closed(socket).filter(({ revision }) => revision > 1);
    expect(revised.map(({ start }) => minuteOf(start)).sort()).toEqual([-30, -9000]);
  });

  test("sees rows from before its backfill, and those that WHERE drops", async () => {
    const world = await start();
    await world.send(inMinutes([-30], 2));
    await world.pass(minute);
    await world.query("crossed", `${stepSql} WHERE total > 5 AND LAG(total) <= 5`, "none");
    await world.send([...inMinutes([2], 9), ...inMinutes([3], 10)]);
    await world.pass(5 * minute);
    expect(await byMinute(world, "crossed")).toEqual({ 2: 7, 3: undefined });
  });

  test("has an open result, which is incomplete while the window before it is open too", async () => {
    const world = await start();
    await world.query("steps", stepSql);
    await world.send(inMinutes([0], 2));
    await world.until(T + minute + second);
    await world.send(inMinutes([1], 5));
    await world.pass(3 * second);
    const latest = () => world.run(world.worker.latest("steps"));
    expect(await latest()).toMatchObject({ start: iso(T + minute), closed: false, complete: false });
    await world.pass(30 * second);
    expect(await latest()).toMatchObject({ closed: false, complete: true, rows: [{ step: 3 }] });
  });

  test("past its limit drops the oldest windows, and flags the results that may have needed them", async () => {
    const { lagBytesMax } = limits;
    onTestFinished(() => void Object.assign(limits, { lagBytesMax }));
    Object.assign(limits, { lagBytesMax: 500 });
    const world = await start();
    await world.send([{ site: "rome", v: 1, time: T - 30 * minute }, ...inMinutes(range(-20, 0))]);
    await world.pass(minute);
    await world.query("steps", stepSql, "none");
    await world.send([...inMinutes([2], 4), { site: "rome", v: 3, time: T + 3 * minute }]);
    await world.pass(5 * minute);
    const told = await byMinute(world, "steps", ({ rows, flags }) => [rows[0].step, ...flags]);
    expect(told).toEqual({ 2: [3], 3: [null, "started_midway"] });
  });

  test("keeps no row for longer than its input's retention, and flags the result that needed it", async () => {
    const world = await start({ retention: "1h" });
    await world.query("steps", stepSql);
    await world.send(inMinutes([0], 2));
    await world.until(T + 180 * minute);
    await world.send([...inMinutes([180], 5), ...inMinutes([181], 9)]);
    await world.pass(5 * minute);
    const told = await byMinute(world, "steps", ({ rows, flags }) => [rows[0].step, ...flags]);
    expect(told).toEqual({ 180: [null, "started_midway"], 181: [4] });
  });

  test("flags a result that looks back past a window with too many groups", async () => {
    const world = await start({ maxGroups: 1 });
    await world.query("steps", stepSql);
    const rome = [0, 1, 2, 3].map((minutes) => ({ site: "rome", v: 1, time: T + minutes * minute }));
    await world.send([...rome, ...inMinutes([1])]);
    await world.pass(5 * minute);
    const flags = await byMinute(world, "steps", (result) => result.flags.join());
    expect(flags).toEqual({ 0: "", 1: "overflow", 2: "started_midway", 3: "" });
    const askedFrom = async (minutes) => (await readerOf(world).ask(stepSql, { from: T + minutes * minute })).flags;
    expect([await askedFrom(2), await askedFrom(3)]).toEqual([["started_midway"], []]);
  });

  test("keeps its input from changing its keys", async () => {
    const world = await start();
    await world.query("steps", stepSql);
    const finer = "SELECT site, source, SUM(v) AS total FROM s GROUP BY site, source WINDOW 1m";
    await expect(world.query("q", finer)).rejects.toMatchObject({ code: "in_use" });
  });
});
