import { afterAll, expect, test } from "vitest";
import { Failure } from "../../../../cluster/errors.ts";
import { leavesOf } from "../../../../core/tree/tree.ts";
import { endOfWindow, firstEndingAfter, startAfter } from "../../../../core/windows/bounds.ts";
import { noFaults } from "../../../../sim/platform/faults.ts";
import { readerOf } from "../../../control/archive/support.ts";
import { randomFleet } from "../../../core/series/fleet.ts";
import { expectedWindows, loadReadings, randomSeriesQuery, rowsByStart } from "../../../core/series/oracle.ts";
import { Dice } from "../../../core/sql/dice.ts";
import { planOf } from "../../../core/sql/engine.ts";
import { expectClose, openDuckDb } from "../../../support/duckdb.ts";
import { hour, iso, minute, second, T, World } from "../../../support/world.ts";

/** SERIES_SEEDS=200 tries more seeds; SERIES_SEED=17 replays one. */
const { SERIES_SEED, SERIES_SEEDS = 4 } = process.env;
const seeds = SERIES_SEED ? [Number(SERIES_SEED)] : Array.from({ length: Number(SERIES_SEEDS) }, (_, seed) => seed);

const duckDb = await openDuckDb();
afterAll(() => duckDb.close());

const spanMs = hour;
const windows = ["1m", "5m", "20m", "10m EVERY 4m", "32m EVERY 2m", "2h TIME ZONE 'Asia/Kathmandu'"];

test.each(seeds)("live, backfilled and /v1/sql equal DuckDB, in any order (SERIES_SEED=%i)", async (seed) => {
  const dice = new Dice(`series ${seed}`);
  const clock = seed % 4 === 3 ? "manual" : "wall";
  const world = await World.start({ sql: "", clock, cellCapacity: 1, epoch: "5s" });
  const { worker, cluster } = world;
  Object.assign(cluster.tunables, {
    segmentEntries: dice.pick([3, 20]),
    fileReadings: dice.pick([25, 200]),
    taskReadings: dice.pick([30, 1000]),
    paneMs: dice.pick([minute, 10 * minute]),
  });
  const maxGapMs = dice.pick([20 * second, 3 * minute, 25 * minute]);
  const queries = dice.several(3, 3, () => randomSeriesQuery(dice, `WINDOW ${dice.pick(windows)}`, maxGapMs));
  for (const [index, { sql }] of queries.entries()) await world.query(`before${index}`, sql, "all");

  // A third of the readings are from before the run, and come as a backlog.
  let readings = randomFleet(dice, T - spanMs / 2, 1.5 * spanMs, dice.pick([30, 150]));
  const deliveries = deliveriesOf(dice, readings, clock);
  const midway = dice.integer(0, deliveries.length - 1);
  for (const [index, { at, batch }] of deliveries.entries()) {
    if (at > world.now) await world.until(at);
    if (index === midway)
      for (const [index, { sql }] of queries.entries()) await world.query(`midway${index}`, sql, "all");
    cluster.faults = seed % 2 === 1 ? { ...noFaults, restart: 0.01, replyLoss: 0.03, duplication: 0.03 } : noFaults;
    await sendUntilTaken(world, batch);
    cluster.faults = noFaults;
    if (index === 0 || dice.chance(0.02)) await splitLeaf(world);
    if (dice.chance(0.03)) world.object("rendezvous").restart();
  }

  const end = T + 3 * spanMs;
  const settle = async () => {
    if (clock === "manual") await world.seal(end);
    await world.until(Math.max(world.now, end) + 20 * minute);
  };
  await settle();
  if (dice.chance(0.5)) {
    const { source, time } = dice.pick(readings);
    const [from, to] = [time, time + dice.pick([1, 10 * minute])];
    await world.run(worker.deleteReadings("s", { from, to, sources: [source] }));
    readings = readings.filter((each) => each.source !== source || each.time < from || each.time >= to);
  }
  for (const [index, { sql }] of queries.entries()) await world.query(`after${index}`, sql, "all");
  await settle();

  await loadReadings(duckDb, readings);
  const reader = readerOf(world);
  for (const [index, query] of queries.entries()) {
    const expected = await expectedWindows(duckDb, query, windowsBetween(query.sql, T - spanMs, end), end);
    for (const made of ["before", "midway", "after"]) {
      const results = await world.results(made + index);
      expectClose(rowsByStart(results), expected, `${made}: ${query.sql}`);
      expect(results.filter(({ complete, flags }) => !complete || flags.length > 0)).toEqual([]);
    }
    expectClose(rowsByStart((await reader.ask(query.sql)).results), expected, query.sql);

    const [from, to] = dice.several(2, 2, () => dice.integer(T - spanMs / 2, T + spanMs)).sort((a, b) => a - b);
    const within = Object.entries(expected).filter(([start]) => from <= Number(start) && Number(start) < to);
    const { results } = await reader.ask(query.sql, { from, to });
    expectClose(rowsByStart(results), Object.fromEntries(within), `${iso(from)} to ${iso(to)}: ${query.sql}`);
    const whole = randomSeriesQuery(dice, "", maxGapMs);
    const { rows } = await reader.ask(whole.sql, { from, to });
    const { [from]: expectedRows } = await expectedWindows(duckDb, whole, [[from, to]], end);
    if (expectedRows || whole.key) expectClose(rows, expectedRows ?? [], `${iso(from)} to ${iso(to)}: ${whole.sql}`);
  }
});

/** Requests in the order in which they are sent. Most readings come soon, some late or twice, and some as a backlog. */
function deliveriesOf(dice, readings, clock) {
  const disorder = dice.pick([0.05, 0.3, 1]);
  const outage = { source: dice.pick(readings).source, from: T + dice.share() * spanMs, lastsMs: 20 * minute };
  const byTime = new Map();
  for (const reading of readings.flatMap((each) => (dice.chance(0.1) ? [each, each] : [each]))) {
    const { source, time } = reading;
    const isOut = source === outage.source && outage.from <= time && time < outage.from + outage.lastsMs;
    const delayMs = dice.chance(disorder) ? dice.share() * dice.pick([20 * second, 3 * minute, 50 * minute]) : 0;
    const sentAt = Math.max(isOut ? outage.from + outage.lastsMs + 5 * minute : time, T) + delayMs;
    const at = clock === "manual" ? T + Math.ceil((sentAt - T) / minute) * second : Math.ceil(sentAt / 10_000) * 10_000;
    const batch = byTime.get(at) ?? [];
    // Equal readings in one request are two readings.
    if (!batch.includes(reading)) batch.splice(dice.integer(0, batch.length), 0, reading);
    byTime.set(at, batch);
  }
  return [...byTime].sort(([left], [right]) => left - right).map(([at, batch]) => ({ at, batch }));
}

/** Loads the stream with readings that no query wants, until it has several leaves. They merge again in minutes. */
async function splitLeaf(world) {
  const load = Array.from({ length: 50 }, (_, index) => ({ source: `load${index}`, time: world.now }));
  while (leavesOf((await world.run(world.worker.directory("s"))).tree).length === 1) {
    await sendUntilTaken(world, load);
    await world.pass(2 * second);
  }
}

async function sendUntilTaken(world, batch) {
  for (;;) {
    try {
      return await world.send(batch);
    } catch (error) {
      if (!(error instanceof Failure) || error.status < 429) throw error;
      await world.pass(second);
    }
  }
}

function windowsBetween(sql, from, to) {
  const { window } = planOf(sql);
  const spans = [];
  for (let start = firstEndingAfter(window, from); start < to; start = startAfter(window, start))
    spans.push([start, endOfWindow(window, start)]);
  return spans;
}
