import { expect, test } from "vitest";
import { hour, minute, T, World } from "../../support/world.ts";

const sql = "SELECT DURATION(v > 0) AS seconds FROM s WINDOW 1d";
const versionOf = async (world, name) => (await world.run(world.worker.query(name))).entry.version;

/** One reading in the first hour of a day in Oslo, whose value holds for as long as it may. */
async function oneHeldValue() {
  const world = await World.start({ sql, clock: "manual", timezone: "Europe/Oslo", maxGap: "1h", replicas: 0 });
  await world.send({ v: 1, time: T - hour });
  await world.seal(T + 23 * hour);
  expect(await world.rows()).toEqual([{ seconds: 3600 }]);
  return world;
}

test("a new maxGap reaches the queries that hold values and state none, and leaves their zone", async () => {
  const world = await oneHeldValue();
  await world.query("stated", sql);
  await world.query("stated", `${sql} MAX GAP 1h`);
  await world.query("plain", "SELECT COUNT(*) AS n FROM s WINDOW 1d");
  for (const _ of ["changes it", "changes nothing"]) await world.settings({ maxGap: "2h", timezone: "Asia/Tokyo" });
  await world.pass(minute);
  expect(await world.results()).toMatchObject([
    { version: 2, start: "2025-12-31T23:00:00.000Z", rows: [{ seconds: 7200 }] },
  ]);
  expect(await world.rows("stated")).toEqual([{ seconds: 3600 }]);
  expect([await versionOf(world, "stated"), await versionOf(world, "plain")]).toEqual([2, 1]);
  expect((await world.run(world.worker.query("q"))).entry).toMatchObject({ written: sql, backfill: "recent" });

  await world.settings({ maxGap: null });
  await world.pass(minute);
  expect(await world.rows()).toEqual([{ seconds: 86_400 }]);
});

test.each([
  ["the same request again", (world) => world.settings({ maxGap: "2h" })],
  ["a look at the query", (world) => versionOf(world, "q")],
])("a change of maxGap that was interrupted at any call is finished by %s", async (_, finish) => {
  for (let calls = 0, done = false; !done; calls += 5) {
    const world = await oneHeldValue();
    let count = 0;
    world.cluster.tamper = ({ from }) => (from === "worker" && count++ >= calls ? "request" : undefined);
    done = await world.run(world.worker.putStream("s", { maxGap: "2h" }).then(Boolean, () => false));
    world.cluster.tamper = () => undefined;
    await finish(world);
    await world.pass(minute);
    const changed = (await world.run(world.worker.directory("s"))).settings.maxGap === "2h";
    expect(await world.results()).toMatchObject([
      { version: changed ? 2 : 1, rows: [{ seconds: changed ? 7200 : 3600 }] },
    ]);
  }
});

test("a query that is saved while maxGap changes ends up with the new one", async () => {
  for (const delayMs of [0, 5, 20, 50, 100, 200]) {
    const world = await World.start({ sql: "", replicas: 0 });
    const change = world.cluster.scheduler.sleep(delayMs).then(() => world.worker.putStream("s", { maxGap: "2h" }));
    await world.run(Promise.all([world.worker.putQuery("q", sql), change]));
    expect((await world.run(world.worker.directory("s"))).queries).toMatchObject([{ sql: `${sql} MAX GAP 2h` }]);
  }
});
