import { describe, expect, test } from "vitest";
import { callOperator } from "../../../cluster/operators/client.ts";
import { methodNamed } from "../../../sim/platform/methods.ts";
import {
  backfillOf,
  historyFiles,
  inMinutes,
  minuteOf,
  page,
  range,
  remove,
  shrinkHistories,
} from "../../support/histories.ts";
import { operators } from "../../support/operators.ts";
import { bySite } from "../../support/two-streams.ts";
import { archivedMs, hour, iso, minute, second, T, World } from "../../support/world.ts";

const day = 24 * hour;
const doubled = bySite("s").replace("SUM", "2 * SUM");
const listing = (results) => results.map(({ start, version, rows }) => [minuteOf(start), version, rows[0].total]);
const totals = async (world) => (await world.rows()).map(({ total }) => total);

/** The query `q`, with a result for each of some minutes before `T`. */
async function withResults(minutes, settings = {}, prepare = (_world) => {}) {
  const world = await World.start({ sql: bySite("s"), ...settings });
  prepare(world);
  await world.send(inMinutes(minutes));
  await world.pass(minute);
  return world;
}

describe("a history", () => {
  test("lists a window under the newest version that has it, and an earlier version when asked", async () => {
    const world = await withResults([-3, -2, -1]);
    await world.query("q", doubled, T - 2 * minute);
    await world.pass(minute);
    expect(listing(await world.results())).toEqual([
      [-3, 1, 1],
      [-2, 2, 2],
      [-1, 2, 2],
    ]);
    expect((await page(world, "q", { version: 1 })).results).toHaveLength(3);
    const token = { credential: {} };
    expect((await page(world, "q", {}, token)).results).toHaveLength(2);
    await expect(page(world, "q", { version: 1 }, token)).rejects.toMatchObject({ status: 403 });

    await remove(world, "s", T - 3 * minute, T - minute);
    await world.pass(minute);
    expect(listing(await world.results())).toEqual([[-1, 2, 2]]);
  });

  test("after an edit of the window's length, lists old windows only where the new ones do not reach", async () => {
    const world = await withResults([-12, -7, -6, -1]);
    await world.query("q", bySite("s").replace("1m", "5m"), T - 10 * minute);
    await world.pass(minute);
    expect(listing(await world.results())).toEqual([
      [-12, 1, 1],
      [-10, 2, 2],
      [-5, 2, 1],
    ]);
    await world.query("q", bySite("s").replace("1m", "30s"), "all");
    await world.pass(minute);
    expect(listing(await world.results())).toEqual([-12, -7, -6, -1].map((start) => [start, 3, 1]));
  });

  test("gives no window twice if a new version makes it between two pages", async () => {
    const world = await withResults([-2, -1]);
    const { next } = await page(world, "q", { limit: 1 });
    await world.query("q", doubled);
    await world.pass(minute);
    const { results } = await page(world, "q", { after: next });
    expect(listing(results.map((json) => JSON.parse(json)))).toEqual([[-1, 2, 2]]);
  });

  test("says that a window is incomplete while it waits for a rebuild, and a delayed call does not bring that back", async () => {
    const world = await withResults([-2, -1]);
    await world.query("copy", "SELECT * FROM q");
    await world.pass(archivedMs);
    const recorded = [];
    world.cluster.taps.push(
      ({ envelope }) => envelope.method === methodNamed("record") && recorded.push(envelope.request),
    );
    const completes = async (name) => (await world.results(name)).map(({ complete }) => complete);
    world.cluster.bucket.down = true;
    await world.query("q", doubled, T - minute);
    await world.pass(minute);
    for (const name of ["q", "copy"]) {
      expect(await completes(name)).toEqual([true, false]);
      expect(await backfillOf(world, name)).toMatchObject({ done: false });
    }
    world.cluster.bucket.down = false;
    await world.pass(2 * minute);
    const { entry } = await world.run(world.worker.query("q"));
    const early = recorded.find(({ progress }) => progress?.rebuilding);
    await world.run(callOperator(world.cluster.worker(), entry.operator, "record", early));
    for (const name of ["q", "copy"]) {
      expect(await completes(name)).toEqual([true, true]);
      expect(await backfillOf(world, name)).toMatchObject({ progress: 1, done: true });
    }
  });

  test("is kept for good with no alarm, until the stream is given a retention", async () => {
    const world = await withResults([-2, -1]);
    await world.query("copy", "SELECT * FROM q");
    await world.pass(400 * day);
    expect(await world.results("copy")).toHaveLength(2);
    expect(operators(world).map(({ alarmAt }) => alarmAt)).toEqual([null, null]);
    await world.settings({ retention: "30d" });
    await world.pass(minute);
    expect(operators(world).flatMap(({ store }) => store.keys({ from: "result/", to: "result0" }))).toEqual([]);
  });
});

describe("a history that outgrows its operator", () => {
  const outgrown = (settings = {}) => withResults(range(-60, 0), settings, shrinkHistories);
  const bucketBytes = (world) =>
    historyFiles(world).reduce((sum, key) => sum + world.cluster.bucket.files.get(key).length, 0);
  const expectNoStray = async (world) => {
    await world.pass(hour);
    const { bucketBytes: counted } = await world.run(
      world.cluster.worker().call("operator", operators(world)[0].name, "usage", {}),
    );
    expect(counted).toBeGreaterThan(0);
    expect(bucketBytes(world)).toBe(counted);
  };

  test("moves to the bucket, and is read, revised, emptied and deleted there", async () => {
    const world = await outgrown();
    expect(operators(world)[0].store.keys({ from: "result/", to: "result0" }).length).toBeLessThan(12);
    expect(await totals(world)).toEqual(Array(60).fill(1));
    const { results, next } = await page(world, "q", { from: T - 50 * minute, limit: 7 });
    const [following] = (await page(world, "q", { after: next, limit: 1 })).results;
    expect([...results, following].map((json) => minuteOf(JSON.parse(json).start))).toEqual(range(-50, -42));

    await world.send(inMinutes(range(-60, -30), 10));
    await remove(world, "s", T - 40 * minute, T - 20 * minute);
    await world.pass(5 * minute);
    expect(await totals(world)).toEqual([...Array(20).fill(11), ...Array(20).fill(1)]);
    await expectNoStray(world);
    await world.run(world.worker.deleteQuery("q"));
    expect(historyFiles(world)).toEqual([]);
  });

  test("loses nothing and leaves no stray file, when writes fail and the operator restarts", async () => {
    const world = await withResults([-61], {}, shrinkHistories);
    world.cluster.bucket.down = true;
    await world.send(inMinutes(range(-60, 0)));
    await world.pass(minute);
    world.cluster.bucket.down = false;
    for (let count = 0; count < 200; count++) {
      operators(world)[0].restart();
      await world.run(world.worker.query("q"));
      await world.pass(40);
    }
    await world.pass(5 * minute);
    expect(await totals(world)).toEqual(Array(61).fill(1));
    await expectNoStray(world);
  });

  test.each([
    ["missing", (files, key) => files.delete(key)],
    ["damaged", (files, key) => files.get(key).fill(0, 20, 30)],
  ])("names the time of a file that is %s, and so does a query over it", async (_, spoil) => {
    const world = await outgrown();
    spoil(world.cluster.bucket.files, historyFiles(world)[0]);
    const named = expect.stringContaining(`from ${iso(T - 60 * minute)} to`);
    await expect(world.results()).rejects.toMatchObject({ code: "archive_damaged", message: named });
    expect((await page(world, "q", { from: T - 20 * minute })).results).toHaveLength(20);
    await world.query("copy", "SELECT * FROM q");
    await world.pass(10 * second);
    expect((await world.run(world.worker.query("copy"))).warnings).toEqual([named]);
  });

  test("expires there too, even from a file that a revision keeps", async () => {
    const world = await outgrown({ retention: "10h" });
    await world.pass(9 * hour);
    await world.send([...inMinutes([-60], 2), ...inMinutes(range(10, 30))]);
    await world.pass(2 * hour);
    expect(await totals(world)).toEqual([3, ...Array(20).fill(1)]);
    await world.pass(10 * hour);
    expect([await world.results(), historyFiles(world)]).toEqual([[], []]);
  });
});
