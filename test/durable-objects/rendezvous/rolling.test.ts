import { expect, onTestFinished, test, vi } from "vitest";
import { PartialAggregate } from "../../../core/folds/partial-aggregate.ts";
import { resultsOfVersion } from "../../support/histories.ts";
import { closed, hour, iso, minute, second, T, World } from "../../support/world.ts";

const day = 24 * hour;

/** Two minutes of a sensor whose clock is three minutes slow, at 1 Hz. */
async function slowSensor() {
  const world = await World.start({ sql: "SELECT COUNT(*) AS n FROM s WINDOW 5m EVERY 10s" });
  await world.send({ source: "punctual" });
  await world.until(T + 4 * minute);
  const socket = await world.subscribe();
  const times = [];
  for (let count = 0; count < 120; count++, await world.pass(second)) {
    times.push(world.now - 3 * minute);
    await world.send({ source: "slow", time: times.at(-1) });
  }
  return { world, socket, times, revisions: closed(socket).filter(({ revision }) => revision > 1).length };
}

/** Sends one reading that is in 1,440 windows, and returns the ends of those that have a result `afterMs` later. */
async function straggler(afterMs) {
  const world = await World.start({ sql: "SELECT COUNT(*) AS n FROM s WINDOW 1d EVERY 1m", lateness: "25h" });
  await world.until(T + 30 * second);
  const socket = await world.subscribe();
  await world.send({ time: T - day + minute });
  await world.pass(afterMs);
  return { world, early: closed(socket).map(({ end }) => Date.parse(end)) };
}

// Two targets that are not met: revisions do not wait long enough. Each turns red once it is, and should then lose `.fails`.
test.fails("a slow sensor causes fewer revisions than it sends readings", async () => {
  const { times, revisions } = await slowSensor();
  expect(revisions).toBeLessThan(times.length);
});

test.fails("in 20 s, a straggler revises only the windows of the last hour", async () => {
  const { early } = await straggler(20 * second);
  expect(early.length).toBeLessThan(60);
  expect(Math.min(...early)).toBeGreaterThan(T - hour);
});

test("a slow sensor's revisions are merged, wait longer the older they are, and follow the closing of windows", async () => {
  const { world, socket, times, revisions } = await slowSensor();
  // Each reading is in some sixteen closed windows, so there would be 1,900 if none were merged.
  expect(revisions).toBeLessThan(2 * times.length);
  const firsts = closed(socket).filter(({ revision, closed }) => closed && revision === 1);
  expect(firsts.length).toBeGreaterThanOrEqual(11);

  await world.pass(10 * minute);
  for (const { start, end, rows } of await world.results()) {
    const inside = [T + 1, ...times].filter((time) => time >= Date.parse(start) && time < Date.parse(end));
    expect([start, rows]).toEqual([start, [{ n: inside.length }]]);
  }
});

test("one straggler under a day's rolling window revises the newest windows first, and all in the end", async () => {
  // The revision of a window that ended an hour ago waits six seconds.
  const { world, early } = await straggler(5 * second);
  expect(early.length).toBeGreaterThan(0);
  expect(Math.min(...early)).toBeGreaterThan(T - hour);
  await world.pass(20 * minute);
  expect((await world.rows()).filter(({ n }) => n === 1)).toHaveLength(1440);
});

test("a step of a day's rolling window merges a few dozen parts and not 1,440, also after a restart", async () => {
  const sql = "SELECT source, COUNT(*) AS n FROM s GROUP BY source WINDOW 24h EVERY 1m";
  const world = await World.start({ sql, clock: "manual" });
  const readings = Array.from({ length: 1500 }, (_, index) => ({ source: `s${index % 2}`, time: T + index * minute }));
  await world.send(readings);
  await world.seal(T + 1450 * minute);

  const merge = vi.spyOn(PartialAggregate.prototype, "merge");
  onTestFinished(() => merge.mockRestore());
  for (let step = 1451; step <= 1460; step++) {
    for (const object of world.cluster.objects) object.restart();
    await world.seal(T + step * minute);
  }
  expect(merge.mock.calls.length / 10).toBeLessThan(40);
  const last = (await world.results()).at(-1);
  expect(last).toMatchObject({ end: iso(T + 1460 * minute), rows: [{ n: 720 }, { n: 720 }] });
});

test("new SQL for a rolling roll-up first makes the revisions that were waiting", async () => {
  const world = await World.start({ lateness: "1d" });
  await world.query("r", "SELECT SUM(n) AS n FROM q WINDOW 10m EVERY 1m");
  await world.until(T + 20 * minute);
  await world.send({ v: 1 });
  await world.until(T + 80 * minute);
  await world.send({ v: 1, time: T + 20 * minute });
  while ((await world.rows())[0].n !== 2) await world.pass(500);
  await world.pass(2 * second);
  expect(await world.rows("r")).toEqual(Array(10).fill({ n: 1 }));
  await world.query("r", "SELECT SUM(n) AS n, MAX(n) AS most FROM q WINDOW 10m EVERY 1m");
  expect((await resultsOfVersion(world, "r", 1)).flatMap(({ rows }) => rows)).toEqual(Array(10).fill({ n: 2 }));
});
