import { describe, expect, test } from "vitest";
import { limits } from "../../../core/protocol/limits.ts";
import { methodNamed } from "../../../sim/platform/methods.ts";
import { closed, hour, iso, minute, second, T, World } from "../../support/world.ts";

const total = "SELECT SUM(v) AS total FROM s WINDOW 1m";
const totals = async (world, query = "q") => (await world.rows(query)).map((row) => row.total);
const paneKeys = (world) => world.object("rendezvous").store.keys({ from: "root/pane/", to: "root/pane0" });

/** Delays the replies of the scanners' folds, and returns when the first has been asked for. */
async function slowScans(world, start) {
  let asked = false;
  world.cluster.tamper = ({ envelope }) => {
    if (envelope.method !== methodNamed("fold")) return undefined;
    asked = true;
    return { delayMs: 4000 };
  };
  await start();
  while (!asked) await world.pass(10);
}

describe("new SQL", () => {
  async function withPast() {
    const world = await World.start({ sql: null });
    await world.send([-2000, -999, -1, 0].map((minutes, index) => ({ time: T + minutes * minute, v: 2 ** index })));
    await world.pass(20 * second);
    return world;
  }

  test.each([
    [undefined, [2, 4, 8]],
    ["all", [1, 2, 4, 8]],
    [T - minute, [4, 8]],
    ["none", []],
  ])("with backfill %s covers %j", async (backfill, expected) => {
    const world = await withPast();
    await world.query("q", total, backfill);
    await world.until(T + 2 * minute);
    expect(await totals(world)).toEqual(expected);
    for (const result of await world.results())
      expect(result).toMatchObject({ revision: 1, complete: true, flags: [] });
  });

  test("gives the whole of an open window at once", async () => {
    const world = await withPast();
    await world.query("q", total);
    expect(await world.run(world.worker.latest("q"))).toMatchObject({ complete: true, rows: [{ total: 8 }] });
  });

  test("counts once a reading that comes while its window is being scanned", async () => {
    const world = await withPast();
    await slowScans(world, () => world.query("q", total));
    await world.send({ time: T, v: 16 });
    expect(await world.run(world.worker.latest("q"))).toMatchObject({ complete: false });
    await world.until(T + 2 * minute);
    expect(await totals(world)).toEqual([2, 4, 24]);
  });

  test("resumes after the rendezvous is lost in the middle of a scan", async () => {
    const world = await withPast();
    await slowScans(world, () => world.query("q", total, "all"));
    const { rendezvous } = await world.run(world.worker.directory("s"));
    world.cluster.unreachable.add(rendezvous);
    await world.send({ time: T, v: 16 });
    await world.until(T + 3 * minute);
    expect((await world.run(world.worker.directory("s"))).rendezvous).not.toBe(rendezvous);
    expect(await totals(world)).toEqual([1, 2, 4, 24]);
  });

  test("keeps only a step's panes at a time, however many windows it covers", async () => {
    const world = await World.start({ sql: null });
    Object.assign(world.cluster.tunables, { fileReadings: 100, taskReadings: 20, segmentMs: second });
    const count = limits.backfillWindows + 200;
    await world.send(Array.from({ length: count }, (_, index) => ({ time: T - 2 * hour - index * minute, v: 1 })));
    await world.pass(5 * minute);
    await world.query("q", total, "all");
    let most = 0;
    for (let turn = 0; turn < 100; turn++, await world.pass(100)) most = Math.max(most, paneKeys(world).length);
    expect(await totals(world)).toEqual(Array(count).fill(1));
    expect(most).toBeLessThan(count / 4);
  });

  test("on a manual clock closes its windows whole and in order, at the next seal", async () => {
    const world = await World.start({ clock: "manual", sql: null });
    await world.send([0, 1, 2].map((index) => ({ time: T + index * minute, v: 2 ** index })));
    await slowScans(world, () => world.query("q", total));
    const socket = await world.subscribe();
    await world.seal(T + 3 * minute);
    await world.pass(second);
    expect(closed(socket)).toMatchObject(
      [1, 2, 4].map((sum) => ({ revision: 1, complete: true, rows: [{ total: sum }] })),
    );
  });
});

describe("a reading for a window whose panes are gone", () => {
  test.each([
    [total, [3]],
    ["SELECT SUM(v) AS total FROM s WINDOW 20m EVERY 1m", Array(20).fill(3)],
  ])("revises every window of %s from the archive", async (sql, expected) => {
    const world = await World.start({ sql });
    await world.send({ source: "a", time: T, v: 1 });
    await world.until(T + 48 * hour);
    expect(paneKeys(world)).toEqual([]);
    await world.send({ source: "b", time: T, v: 2 });
    await world.pass(minute);
    expect(await totals(world)).toEqual(expected);
    for (const result of await world.results()) expect(result).toMatchObject({ revision: 2, complete: true });
  });

  test("leaves the window with what it had, marked incomplete, if its readings have expired", async () => {
    const world = await World.start({ sql: "SELECT SUM(v) AS total FROM s WINDOW 1d", readingRetention: "1d" });
    await world.send({ source: "a", time: T, v: 1 });
    await world.until(T + 40 * hour);
    await world.send({ source: "b", time: T + 23 * hour, v: 2 });
    await world.pass(minute);
    expect(await world.results()).toMatchObject([{ revision: 2, complete: false, rows: [{ total: 1 }] }]);
  });

  test("leaves an earlier version's result in the history, if its readings have expired since the edit", async () => {
    const world = await World.start({ sql: "SELECT SUM(v) AS total FROM s WINDOW 1d", readingRetention: "1d" });
    await world.send({ source: "a", time: T, v: 1 });
    await world.until(T + 25 * hour);
    await world.query("q", "SELECT MAX(v) AS most FROM s WINDOW 1d", "none");
    await world.until(T + 40 * hour);
    expect(await world.send({ source: "b", time: T + 23 * hour, v: 2 })).toMatchObject({ accepted: 1 });
    await world.pass(minute);
    expect(await world.results()).toMatchObject([{ version: 1, rows: [{ total: 1 }] }]);
  });
});

test("an open window is incomplete once a reading that it may have counted comes again after expiring", async () => {
  const world = await World.start({ sql: "SELECT SUM(v) AS total FROM s WINDOW 1d", readingRetention: "1h" });
  const readings = Array.from({ length: 5000 }, (_, index) => ({ time: T + index, v: 1 }));
  await world.send(readings);
  await world.until(T + 5 * hour);
  await world.settings({ readingRetention: "forever" });
  await world.send(readings[0]);
  await world.pass(minute);
  expect(await world.run(world.worker.latest("q"))).toMatchObject({ complete: false });
});

test("an empty window that closed without a leaf is completed, however long the leaf is away", async () => {
  const world = await World.start({ replicas: 0, sql: "SELECT COUNT(*) AS n FROM s WINDOW 1m" });
  world.cluster.tunables.paneMs = minute;
  const socket = await world.subscribe();
  for (const v of [1, 2, 3]) await world.send({ v });
  await world.pass(second);
  const heal = world.lose("request", "ship");
  await world.until(T + 65 * minute);
  heal();
  await world.pass(2 * minute);
  const revisions = closed(socket).filter(({ start }) => start === iso(T + minute));
  expect(revisions).toMatchObject([{ complete: false }, { complete: true, readingCount: 0 }]);
});

describe("a deletion", () => {
  const remove = (world, choice) => world.run(world.worker.deleteReadings("s", choice));

  test("revises open and old windows, and removes those that it empties", async () => {
    const world = await World.start({ sql: total });
    await world.send([
      { source: "a", time: T, v: 1 },
      { source: "b", time: T, v: 2 },
      { source: "b", time: T + minute, v: 4 },
    ]);
    await world.until(T + 5 * hour);
    const socket = await world.subscribe();
    await world.send({ source: "b", v: 8 });
    expect(await remove(world, { sources: ["b"] })).toBe(3);
    await world.pass(2 * minute);
    expect(await world.results()).toMatchObject([{ start: iso(T), complete: true, rows: [{ total: 1 }] }]);
    expect(await world.run(world.worker.latest("q"))).toMatchObject({ start: iso(T) });
    expect(closed(socket).findLast(({ start }) => start === iso(T + minute))).toMatchObject({
      revision: 2,
      readingCount: 0,
    });
  });

  test("spoils a scan that had already seen the readings", async () => {
    const world = await World.start({ sql: null });
    await world.send(["a", "b"].map((source) => ({ source, time: T - hour, v: 1 })));
    await slowScans(world, () => world.query("q", total));
    await remove(world, { sources: ["b"] });
    await world.pass(minute);
    expect(await totals(world)).toEqual([1]);
  });
});
