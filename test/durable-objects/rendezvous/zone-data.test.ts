import { LRUCache } from "lru-cache";
import { Temporal } from "temporal-polyfill";
import { expect, onTestFinished, test, vi } from "vitest";
import { hour, iso, minute, T, World } from "../../support/world.ts";

const day = 24 * hour;
const timezone = "Asia/Almaty";

/** Until the returned function is called, Almaty is six hours ahead of UTC, as it was before 2024, and not five. */
function useOldZoneData() {
  const { toZonedDateTimeISO } = Temporal.Instant.prototype;
  const { get, set } = LRUCache.prototype;
  const isOfZone = (key) => typeof key === "string" && key.startsWith(timezone);
  const spies = [
    vi.spyOn(Temporal.Instant.prototype, "toZonedDateTimeISO").mockImplementation(function (this: unknown, zone) {
      return toZonedDateTimeISO.call(this, zone === timezone ? "+06:00" : zone);
    }),
    // The offsets that are cached for other tests must be neither used nor changed.
    vi.spyOn(LRUCache.prototype, "get").mockImplementation(function (this: LRUCache<string, object>, key, ...rest) {
      return isOfZone(key) ? undefined : get.call(this, key, ...rest);
    }),
    vi.spyOn(LRUCache.prototype, "set").mockImplementation(function (this: LRUCache<string, object>, key, ...rest) {
      return isOfZone(key) ? this : set.call(this, key, ...rest);
    }),
  ];
  const restore = () => {
    for (const spy of spies) spy.mockRestore();
  };
  onTestFinished(restore);
  return restore;
}

async function start() {
  const restore = useOldZoneData();
  const world = await World.start({ sql: "SELECT SUM(v) AS total FROM s WINDOW 1d", timezone, replicas: 0 });
  for (const days of [0, 1, 2]) {
    await world.until(T + days * day + 5 * hour);
    await world.send({ v: 1 });
  }
  /** New zone data comes with a new deployment. */
  function deploy() {
    restore();
    for (const object of world.cluster.objects) object.restart();
  }
  return Object.assign(world, { deploy });
}

test("stored results keep their bounds under new zone data, and what reads them says that it lacks them", async () => {
  const world = await start();
  await world.query("copy", "SELECT * FROM q");
  await world.pass(2 * day);
  world.deploy();
  await world.send({ v: 1 });
  await world.query("months", "SELECT SUM(total) AS total FROM q WINDOW 1mo");
  await world.pass(40 * day);
  const starts = [-6, 18, 42, 91].map((hours) => iso(T + hours * hour));
  expect((await world.results()).map(({ start }) => start)).toEqual(starts);
  expect((await world.results("months")).at(-1)).toMatchObject({ rows: [{ total: 1 }], flags: ["started_midway"] });
  const { warnings } = await world.run(world.worker.previewAlert({ query: "copy", when: "total > 0" }));
  expect(warnings).toContainEqual(expect.stringMatching(/copy had other windows/));
});

test("after zone data changes, each window counts the readings within its own bounds", async () => {
  const world = await start();
  await world.pass(minute);
  world.deploy();
  await world.send({ v: 10 });
  await world.pass(2 * day);
  expect((await world.results()).map(({ start, rows }) => [start, rows[0].total])).toEqual([
    [iso(T - 6 * hour), 1],
    [iso(T + 18 * hour), 1],
    [iso(T + 19 * hour), 1],
    [iso(T + 43 * hour), 11],
  ]);
});
