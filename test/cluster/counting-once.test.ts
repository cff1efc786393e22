import { describe, expect, test } from "vitest";
import { listSources } from "../../control/streams/sources.ts";
import { limits } from "../../core/protocol/limits.ts";
import { cellName } from "../../core/protocol/names.ts";
import { bucketOf, ownerOf, slotOf } from "../../core/tree/slots.ts";
import { runCron } from "../../durable-objects/watchdog/cron.ts";
import { methodNamed } from "../../sim/platform/methods.ts";
import { closed, hour, iso, minute, second, T, World } from "../support/world.ts";

/* Streams here live in oc, which holds no copy of the directory. Their rendezvous and first leaf are both there. */

async function start(settings = {}) {
  const world = await World.start({
    region: "oc",
    wait: "1s",
    sql: "SELECT COUNT(*) AS n FROM s WINDOW 10s",
    ...settings,
  });
  world.cluster.spreadOverTheWorld();
  const directory = () => world.run(world.worker.directory("s"));
  return Object.assign(world, {
    directory,
    cut: (name) => world.cluster.unreachable.add(name),
    heal: () => world.cluster.unreachable.clear(),
    /** Cuts off, in both directions, only the leaf that takes a source's readings. */
    async isolateOwnerOf(source) {
      const { incarnation, tree } = await directory();
      const id = ownerOf(tree.owners, slotOf("oc", bucketOf(source)));
      const leaf = cellName(
        incarnation,
        tree.cells.find((cell) => cell.id === id),
      );
      const { tamper } = world.cluster;
      world.cluster.tamper = (message) =>
        [message.name, message.fromName].includes(leaf) ? "request" : tamper(message);
    },
    reconnect() {
      world.cluster.tamper = () => undefined;
    },
    counted: async () => (await world.rows()).reduce((sum, { n }) => sum + n, 0),
    stored: async () => (await world.run(world.worker.readings("s", { limit: 10_000 }))).readings,
    counts: async () => (await world.describe()).tally.counts,
    sources: async () =>
      world.run(
        listSources(world.cluster.worker(), await directory(), { after: null, limit: 1000, wanted: () => true }),
      ),
  });
}

const fleet = (count, time?) => Array.from({ length: count }, (_, index) => ({ source: `s${index}`, time, v: index }));
const mostHeard = (socket) => Math.max(...closed(socket).map(({ readingCount }) => readingCount));

describe("readings that are sent on both sides of a failover count once", () => {
  test.each([
    ["applied and stable", 2 * minute],
    ["lost with the rendezvous", 0],
  ])("when the first were %s", async (_, waitMs) => {
    const world = await start({ sql: "SELECT COUNT(*) AS n FROM s WINDOW 10m" });
    const socket = await world.subscribe({ query: "q", region: "enam" });
    await world.send(fleet(100, T));
    await world.pass(waitMs);
    world.cut("oc");
    await world.send(fleet(100, T));
    await world.until(T + 11 * minute);
    expect(closed(socket)).toMatchObject([{ complete: false, readingCount: 100 }]);
    world.heal();
    await world.pass(2 * minute);
    expect([mostHeard(socket), (await world.stored()).length]).toEqual([100, 100]);
    expect(await world.results()).toMatchObject([{ complete: true, flags: [], rows: [{ n: 100 }] }]);
    expect(await world.counts()).toMatchObject({ accepted: 100, duplicate: 100 });
  });

  test("by their key, while requests under other keys count at once", async () => {
    const world = await start();
    await world.send(fleet(5), "first");
    await world.pass(minute);
    world.cut("oc");
    await world.send(fleet(5), "first");
    await world.send(fleet(7), "second");
    await world.pass(minute);
    expect(await world.counted()).toBe(12);
    await world.pass(30 * minute);
    world.heal();
    await world.pass(2 * minute);
    expect([await world.counted(), (await world.stored()).length]).toEqual([12, 12]);
  });

  test("by their key, when the stream has had more keys than fit beside the ledger", async () => {
    const world = await start();
    for (let key = 0; key < 1100; key += 20)
      await world.run(
        Promise.all(Array.from({ length: 20 }, (_, each) => world.worker.send("s", [{ v: 1 }], `${key + each}`))),
      );
    await world.pass(minute);
    world.cut("oc");
    for (const key of ["0", "1099", "new"]) await world.send({ v: 1 }, key);
    await world.pass(minute);
    expect(await world.counted()).toBe(1101);
  });

  test("through a second failover, before the first leaf is back", async () => {
    const world = await start();
    for (let round = 0; round < 3; round++) {
      await world.send([...fleet(10, T), { source: `only${round}`, time: T }]);
      if (round < 2) await world.isolateOwnerOf("s0");
    }
    expect((await world.directory()).tree.cells.filter(({ deposed }) => deposed)).toHaveLength(2);
    world.reconnect();
    await world.pass(3 * minute);
    expect([await world.counted(), (await world.stored()).length]).toEqual([13, 13]);
    expect((await world.sources()).sources.map(({ counts }) => counts.accepted)).toEqual(Array(13).fill(1));
  });

  test("when one comes yet again while the old leaf's copy is being settled", async () => {
    const world = await start();
    await world.send({ source: "a", time: T });
    world.lose("request", "ship");
    await world.send({ source: "b", time: T });
    world.reconnect();
    await world.isolateOwnerOf("b");
    await world.send({ source: "c", time: world.now });
    await world.pass(5 * second);
    let settling = false;
    world.cluster.tamper = ({ envelope }) => {
      if (envelope.method !== methodNamed("settle")) return undefined;
      settling = true;
      return { delayMs: 2000 };
    };
    while (!settling) await world.pass(100);
    await world.send({ source: "b", time: T });
    await world.pass(minute);
    expect([await world.counted(), (await world.stored()).length]).toEqual([3, 3]);
  });

  test("when the outage outlasts the stream's readingRetention", async () => {
    const world = await start({ readingRetention: "10m", sql: "SELECT COUNT(*) AS n FROM s WINDOW 1d" });
    world.cluster.tunables.segmentMs = minute;
    await world.send({ source: "a", time: T });
    world.lose("request", "ship");
    await world.send(fleet(10, T));
    world.reconnect();
    await world.isolateOwnerOf("a");
    await world.send(fleet(10, T));
    await world.pass(hour);
    world.reconnect();
    await world.pass(hour);
    expect([(await world.counts()).accepted, (await world.describe()).archive.readings]).toEqual([11, 0]);
  });

  test("when the fence falls inside a request", async () => {
    const world = await start({
      sql: "SELECT COUNT(*) AS n, MAX(note) AS note FROM s GROUP BY v WINDOW 10s HAVING n > 1",
    });
    let ships = 0;
    world.cluster.tamper = ({ envelope }) =>
      envelope.method === methodNamed("ship") && ships++ > 0 ? "request" : undefined;
    const readings = fleet(12_000, T).map((reading) => ({ ...reading, source: "s0", note: "x".repeat(500) }));
    await world.send(readings);
    await world.pass(second);
    const { accepted } = await world.counts();
    await world.isolateOwnerOf("s0");
    await world.send({ source: "s0", time: T + minute });
    await world.pass(20 * second);
    const [{ readingCount: applied }] = await world.results();
    expect(applied).toBeLessThan(accepted);
    world.reconnect();
    await world.pass(3 * minute);
    expect((await world.results())[0]).toMatchObject({ complete: true, readingCount: 12_000, rows: [] });
    expect([(await world.counts()).accepted, (await world.describe()).archive.readings]).toEqual([12_001, applied]);
  });
});

test("a leaf gives no slots away while its log is not stable, since the marks would not cover them", async () => {
  const world = await start({ epoch: "100ms", cellCapacity: 100 });
  const owners = async () => new Set((await world.directory()).tree.owners.flat()).size;
  const keepBusy = async () => {
    for (let count = 0; count < 60; count++, await world.pass(100))
      world.worker.send("s", fleet(40, world.now)).catch(() => {});
  };
  world.lose("request", "stableThrough");
  await keepBusy();
  expect(await owners()).toBe(1);
  world.reconnect();
  await keepBusy();
  expect(await owners()).toBeGreaterThan(1);
});

describe("while a leaf is away", () => {
  test("only what it may hold waits for it: not a slow clock, an old file, or a fast clock's neighbour", async () => {
    const world = await start();
    const neighbour = Array.from({ length: 9999 }, (_, index) => `n${index}`).find(
      (id) => bucketOf(id) === bucketOf("fast"),
    );
    await world.send([
      { source: "slow", time: T - hour },
      { source: "fast", time: T + 4 * minute },
      { source: "live", time: T },
    ]);
    await world.pass(20 * second);
    await world.isolateOwnerOf("live");
    await world.send({ source: "live", time: world.now });
    await world.pass(5 * second);
    const before = (await world.counts()).accepted;
    await world.send([
      { source: "slow", time: T - hour + minute },
      { source: "live", time: T - 48 * hour },
      { source: neighbour, time: world.now },
      { source: "live", time: T - second },
      { source: "fast", time: T + 3 * minute },
    ]);
    await world.pass(10 * second);
    expect([before, (await world.counts()).accepted]).toEqual([4, 7]);
    world.reconnect();
    await world.pass(minute);
    expect((await world.counts()).accepted).toBe(9);
  });

  test("a new query is made from the archive, but for the times that only that leaf has", async () => {
    const world = await start();
    await world.send(fleet(3, T));
    await world.until(T + 2 * hour);
    await world.send(fleet(5, world.now));
    await world.pass(minute);
    await world.isolateOwnerOf("s0");
    await world.send({ source: "s0", time: world.now });
    await world.until(T + 3 * hour);
    await world.send(fleet(2, world.now));
    await world.query("late", "SELECT COUNT(*) AS n, MAX(v) AS v FROM s WINDOW 1m", "all");
    await world.pass(3 * minute);
    expect((await world.results("late")).at(-1)).toMatchObject({ complete: true, rows: [{ n: 2 }] });
    world.reconnect();
    await world.pass(3 * minute);
    expect((await world.rows("late")).map(({ n }) => n)).toEqual([3, 5, 1, 2]);
  });

  test("its unshipped readings wait for a day, and then count", async () => {
    const world = await start({ sql: "SELECT COUNT(*) AS n FROM s WINDOW 1m" });
    await world.send({ source: "a", time: T });
    world.lose("request", "ship");
    await world.send({ source: "a", time: T + 1 });
    world.reconnect();
    await world.isolateOwnerOf("a");
    await world.send({ source: "b", time: world.now });
    await world.pass(24 * hour);
    expect((await world.results())[0]).toMatchObject({ complete: false, rows: [{ n: 2 }] });
    world.reconnect();
    await world.pass(5 * minute);
    expect((await world.results())[0]).toMatchObject({ complete: true, rows: [{ n: 3 }] });
  });

  test("the list of sources says that it is incomplete, and forgetting lasts", async () => {
    const world = await start();
    await world.send(fleet(3, T));
    world.lose("request", "ship");
    await world.send(fleet(3, T + 1));
    world.reconnect();
    await world.isolateOwnerOf("s0");
    expect(await world.sources()).toMatchObject({ sources: [], complete: false });
    for (const id of ["s0", "s1"]) await world.run(world.worker.forgetSource("s", id));
    await world.send({ source: "s1", time: world.now });
    world.reconnect();
    await world.pass(minute);
    expect(await world.sources()).toMatchObject({
      sources: [{ id: "s1", lastReading: { fields: [] } }, { id: "s2" }],
      complete: true,
    });
    expect(await world.counted()).toBe(7);
  });

  test("only so many sources can be forgotten", async ({ onTestFinished }) => {
    const { forgottenWhileAwayMax } = limits;
    onTestFinished(() => void Object.assign(limits, { forgottenWhileAwayMax }));
    Object.assign(limits, { forgottenWhileAwayMax: 1 });
    const world = await start();
    await world.send(fleet(2, T));
    await world.isolateOwnerOf("s0");
    await world.run(world.worker.forgetSource("s", "s0"));
    await expect(world.run(world.worker.forgetSource("s", "s1"))).rejects.toMatchObject({
      status: 503,
      message: expect.stringContaining("forgottenWhileAwayMax"),
    });
  });
});

test("an abandoned leaf's readings leave the results, the resends that waited for it count, and it erases itself", async () => {
  const world = await start();
  await world.send(fleet(2, T));
  await world.until(T + 2 * hour);
  await world.send(fleet(10, T + 2 * hour));
  await world.pass(minute);
  const leaf = world.object("cell");
  const abandon = (cell, dryRun?) => world.run(world.worker.abandon("s", cell, dryRun));
  await expect(abandon("cell-1")).rejects.toMatchObject({ status: 409, code: "not_deposed" });
  await world.isolateOwnerOf("s0");
  await world.send(fleet(4, T + 2 * hour));
  const loss = { span: { from: T + 2 * hour, to: T + 2 * hour + 1 } };
  expect([await abandon("cell-1", true), await world.counted()]).toMatchObject([loss, 12]);
  expect(await abandon("cell-1")).toMatchObject(loss);
  await world.pass(2 * minute);
  expect(await world.results()).toMatchObject([
    { start: iso(T), rows: [{ n: 2 }] },
    { complete: true, rows: [{ n: 4 }] },
  ]);
  expect([(await world.stored()).length, (await world.sources()).complete]).toEqual([6, true]);
  await expect(abandon("cell-1")).rejects.toMatchObject({ status: 404 });
  world.reconnect();
  await world.pass(2 * hour);
  expect([leaf.store.size, await world.counted()]).toEqual([0, 6]);
});

test.each([
  [
    "the cron",
    async (world) => {
      await world.until(T + 5 * hour);
      await world.run(runCron(world.cluster.worker(), world.now));
    },
  ],
  ["the deletion of its stream", (world) => world.run(world.worker.deleteStream("s"))],
])("an abandoned leaf with nothing to wake it is erased by %s", async (_, erase) => {
  const world = await start();
  await world.send(fleet(2, T));
  await world.until(T + 3 * hour);
  const leaf = world.object("cell");
  await world.isolateOwnerOf("s0");
  await world.send(fleet(2, world.now));
  expect(await world.run(world.worker.abandon("s", "cell-1"))).toMatchObject({ span: null });
  world.reconnect();
  await world.pass(hour);
  expect(leaf.store.size).toBeGreaterThan(0);
  await erase(world);
  expect(leaf.store.size).toBe(0);
});

describe("a resend from another region", () => {
  /** Splits the stream until weur's and enam's readings of the source "a" go to different leaves. */
  async function apart() {
    const world = await start({ region: null, epoch: "100ms", cellCapacity: 100 });
    const from = (region, readings, key?) => world.run(world.worker.send("s", readings, key, region));
    const ownersOfA = ({ tree }) =>
      new Set(["weur", "enam"].map((region) => ownerOf(tree.owners, slotOf(region, bucketOf("a")))));
    while (ownersOfA(await world.directory()).size === 1)
      for (const region of ["weur", "enam"])
        await from(
          region,
          fleet(40, world.now).map((each) => ({ ...each, source: region + each.source })),
        );
    return Object.assign(world, { from });
  }

  test.each([
    ["a time", (time) => [[{ source: "a", time }]]],
    ["a key", () => [[{ source: "a" }], "key"]],
  ])("with %s is found and removed within seconds", async (_, request) => {
    const world = await apart();
    const sent = request(world.now);
    for (const region of ["weur", "enam"]) expect(await world.from(region, ...sent)).toMatchObject({ accepted: 1 });
    await world.pass(40 * second);
    const stored = await world.stored();
    expect(stored.filter(({ source }) => source === "a")).toHaveLength(1);
    expect([await world.counted(), await world.counts()]).toMatchObject([
      stored.length,
      { accepted: stored.length, duplicate: 1 },
    ]);
    expect((await world.sources()).sources[0]).toMatchObject({ id: "a", counts: { accepted: 1, duplicate: 1 } });
  });

  test("is not mistaken for a key that is used again later, or for another reading of the same time", async () => {
    const world = await apart();
    const time = world.now;
    await world.from("weur", [{ source: "a" }, { source: "a", time, v: 1 }], "key");
    await world.from("enam", [{ source: "a", time, v: 2 }]);
    await world.pass(25 * minute);
    await world.from("enam", [{ source: "a" }, { source: "a", time, v: 3 }], "key");
    await world.pass(2 * hour);
    expect((await world.stored()).filter(({ source }) => source === "a")).toHaveLength(5);
  });
});
