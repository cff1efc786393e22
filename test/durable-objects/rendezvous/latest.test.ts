import { expect, test } from "vitest";
import { hour, iso, minute, second, T, World } from "../../support/world.ts";

const rolling = "SELECT COUNT(*) AS n FROM s WINDOW 5m EVERY 10s";
const latest = (world, query = "q") => world.run(world.worker.latest(query));

/** One reading every five seconds, 40 in all. */
async function report(world) {
  for (let count = 0; count < 40; count++) {
    await world.until(T + 6 * second + count * 5 * second);
    await world.send({ v: count });
  }
  await world.pass(2 * second);
}

test("a rolling window's latest is the one that holds now and ends soonest, also as a first result", async () => {
  const world = await World.start({ sql: rolling });
  await world.query("over", "SELECT n * 2 AS twice FROM q");
  await report(world);
  const current = { end: iso(T + 210 * second), closed: false };
  expect(await latest(world)).toMatchObject({ ...current, rows: [{ n: 40 }] });
  expect(await latest(world, "over")).toMatchObject({ ...current, rows: [{ twice: 80 }] });
  const socket = await world.subscribe();
  await world.pass(200);
  expect(socket.results[0]).toMatchObject({ ...current, rows: [{ n: 40 }] });
});

test("a rolling roll-up's latest is also the window that ends soonest, made from its input's closed windows", async () => {
  const world = await World.start({ sql: "SELECT COUNT(*) AS n FROM s WINDOW 10s" });
  await world.query("rolled", "SELECT SUM(n) AS n FROM q WINDOW 5m EVERY 10s");
  await report(world);
  expect(await latest(world, "rolled")).toMatchObject({ end: iso(T + 210 * second), rows: [{ n: 35 }] });
});

test("a sensor whose clock is fast does not hide the fleet", async () => {
  const world = await World.start();
  await world.query("over", "SELECT n FROM q");
  await world.send([{ source: "fast", time: world.now + 3 * minute }, { source: "a" }, { source: "b" }]);
  for (const at of [10 * second, 100 * second]) {
    await world.until(T + at);
    for (const query of ["q", "over"])
      expect(await latest(world, query)).toMatchObject({ start: iso(T), rows: [{ n: 2 }] });
  }
  await world.until(T + 190 * second);
  expect(await latest(world)).toMatchObject({ start: iso(T + 3 * minute), rows: [{ n: 1 }] });
});

test("a window that starts in the future is never the latest", async () => {
  const world = await World.start();
  await world.send({ time: world.now + 3 * minute });
  await world.pass(5 * second);
  expect(await latest(world)).toBeNull();
});

test("on a manual clock, now is the newest reading, before and after a seal", async () => {
  const world = await World.start({ sql: rolling, clock: "manual" });
  const began = T - 100 * hour;
  await world.send(Array.from({ length: 40 }, (_, index) => ({ time: began + index * 5 * second })));
  await world.pass(2 * second);
  const current = { end: iso(began + 200 * second), rows: [{ n: 40 }] };
  expect(await latest(world)).toMatchObject({ ...current, closed: false });
  await world.seal(began + hour);
  expect(await latest(world)).toMatchObject({ ...current, closed: true });
});

test("a subscriber whose first result was an older copy is brought up to date", async () => {
  const world = await World.start({
    sql: "SELECT source, COUNT(*) AS n, AVG(v) AS mean FROM s GROUP BY source WINDOW 1h",
  });
  await world.send(Array.from({ length: 20_000 }, (_, source) => ({ source, v: 1 })));
  await world.pass(3 * second);
  await latest(world);
  await world.send({ source: 1, v: 9 });
  await world.pass(1500);
  const socket = await world.subscribe();
  await world.pass(minute);
  expect(socket.results.map(({ readingCount }) => readingCount)).toEqual([20_000, 20_001]);
});
