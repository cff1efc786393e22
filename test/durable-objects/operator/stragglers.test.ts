import { describe, expect, test } from "vitest";
import { SimulatedWorker } from "../../../sim/platform/worker.ts";
import { alerting, warm } from "../../support/alerting.ts";
import { hour, iso, minute, second, T } from "../../support/world.ts";

const counts = "SELECT site, COUNT(*) AS n, AVG(v) AS mean FROM s GROUP BY site WINDOW 1m";

/** A reading every 20 s for each of the values, each of which arrives `delayMs` after its time. */
async function sendDelayed(world, delayMs, values) {
  for (const v of values) {
    await world.send({ site: "oslo", v, time: world.now - delayMs });
    await world.until(Math.ceil(world.now / (20 * second)) * 20 * second);
  }
}

/** One reading a minute from 00:01 on, for each of the values. */
const backlogOf = (values) => values.map((v, index) => ({ site: "oslo", v, time: T + (1 + index) * minute }));
const repeated = (count, v) => Array(count).fill(v);

describe("a sensor whose readings come 90 s late", () => {
  test("fires, and resolves", async () => {
    const world = await alerting(warm);
    await world.pass(2 * minute);
    await sendDelayed(world, 90 * second, [...repeated(6, 1), ...repeated(9, 8), ...repeated(9, 1)]);
    expect(world.story()).toEqual(["firing oslo", "resolved oslo"]);
  });

  test.each([
    ["n = 0", counts, ["firing"]],
    ["n = 0", "SELECT COUNT(*) AS n FROM s WINDOW 1m", ["firing"]],
    ["n < 3", counts, ["firing"]],
  ])("does not make %s flap on %s, and is missed once it stops", async (when, sql, story) => {
    const world = await alerting({ query: "q", when: "n < 0" }, { sql });
    await sendDelayed(world, 90 * second, repeated(15, 1));
    await world.put({ query: "q", when });
    await sendDelayed(world, 90 * second, repeated(45, 1));
    expect(world.changes()).toEqual([]);
    await world.pass(5 * minute);
    expect(world.changes().map(({ state }) => state)).toEqual(story);
  });

  test.each([
    ["SUM(v) > 25", ["firing oslo"]],
    ["SUM(v) < 25", []],
  ])("does not make %s flap as each window fills, once it has seen that happen", async (when, story) => {
    const world = await alerting({ query: "q", when }, { sql: "SELECT site, SUM(v) FROM s GROUP BY site WINDOW 1m" });
    await world.pass(2 * minute);
    await sendDelayed(world, 90 * second, repeated(15, 10));
    const learning = world.story().length;
    await sendDelayed(world, 90 * second, repeated(45, 10));
    expect(world.story()).toHaveLength(learning);
    expect((await world.status()).firing.map(({ site }) => `firing ${site}`)).toEqual(story);
  });

  test("fires its group, though another sensor of that group is on time and well", async () => {
    const world = await alerting(
      { query: "q", when: "MAX(v) > 5", for: "3m" },
      { sql: "SELECT site, MAX(v) FROM s GROUP BY site WINDOW 1m" },
    );
    await world.pass(2 * minute);
    for (const v of [...repeated(6, 1), ...repeated(45, 8)]) {
      await world.send({ site: "oslo", v: 1 });
      await sendDelayed(world, 90 * second, [v]);
    }
    expect(world.story()).toEqual(["firing oslo"]);
    expect((await world.status()).firingCount).toBe(1);
  });

  test("is waited for in rolling windows, though most of those have a reading on time", async () => {
    const world = await alerting(
      { query: "q", when: "n = 0" },
      { sql: counts.replace("1m", "5m EVERY 20s"), replicas: 0 },
    );
    for (let count = 0; count < 5; count++, await world.pass(4 * minute))
      await world.send({ site: "oslo", time: world.now - 90 * second });
    expect(world.story()).toEqual([]);
  });

  test("does not fire by `for` while its false readings are on their way", async () => {
    const world = await alerting({ ...warm, for: "2m" });
    await world.pass(2 * minute + 30 * second);
    await sendDelayed(world, 90 * second, [...repeated(3, 1), ...repeated(3, 8), ...repeated(12, 1)]);
    expect(world.story()).toEqual([]);
  });
});

describe("a six-hour backlog", () => {
  const thaw = [...repeated(100, 1), ...repeated(60, 8), ...repeated(198, 1)];
  async function afterOutage(rule, values, { liveFirst = true, sql = counts } = {}) {
    const world = await alerting(rule, { sql, replicas: 0 });
    await world.send({ site: "oslo", v: 1 });
    await world.until(T + 6 * hour);
    if (liveFirst) await world.minutes({ oslo: 1 });
    await world.send(backlogOf(values));
    await world.pass(2 * minute);
    return world;
  }

  test.each([true, false])("with a thaw is told once, as late (a live reading came first: %s)", async (liveFirst) => {
    const world = await afterOutage(warm, thaw, { liveFirst });
    const told = { state: "firing", late: true, past: true, since: iso(T + 102 * minute), time: iso(T + 161 * minute) };
    expect(world.changes()).toMatchObject([{ ...told, row: { mean: 8 } }]);
    expect((await world.status()).firingCount).toBe(0);
    await world.send([...backlogOf(thaw), { site: "oslo", v: 9, time: T + 120 * minute }]);
    await world.pass(2 * minute);
    expect(world.changes()).toHaveLength(1);
  });

  test("tells of each thaw that lasted `for`, and of no blip", async () => {
    const values = thaw.with(20, 8).map((v, index) => (index >= 320 && index < 340 ? 8 : v));
    const world = await afterOutage({ ...warm, for: "10m" }, values);
    expect(world.changes().map(({ since }) => since)).toEqual([iso(T + 102 * minute), iso(T + 322 * minute)]);
  });

  test("that comes in two requests does not take a blip at the end of the first for a thaw", async () => {
    const world = await afterOutage({ ...warm, for: "10m" }, [1, 1, 8]);
    await world.send(backlogOf([1, 1, 8, 1, 1]));
    await world.pass(6 * minute);
    expect(world.story()).toEqual([]);
  });

  test("is not taken for a door's usual delay, once the door reports on time", async () => {
    const world = await afterOutage({ ...warm, for: "3m" }, [1], { liveFirst: false });
    await world.minutes({ oslo: 9 }, {}, {}, {});
    expect(world.story()).toEqual(["firing oslo"]);
  });

  test("resolves an alert on no readings, and tells nothing more", async () => {
    const world = await afterOutage({ query: "q", when: "n = 0" }, thaw, { liveFirst: false });
    await world.minutes({ oslo: 1 });
    expect(world.story().slice(0, 2)).toEqual(["firing oslo", "resolved oslo"]);
    expect(world.changes().filter(({ past }) => past)).toEqual([]);
  });
});

describe("while a leaf is away", () => {
  async function withLeafAway(rule) {
    const world = await alerting(rule, { sql: counts, region: "oc" });
    await world.minutes({ oslo: 9, rome: 1 });
    await world.until(T + 2 * minute + 30 * second);
    const ships = world.lose("request", "ship");
    await world.send(["oslo", "rome"].map((site) => ({ site, v: 1 })));
    world.cluster.unreachable.add("oc");
    ships();
    world.worker = new SimulatedWorker(world.cluster, "weur");
    await world.send({ site: "lima", v: 9 });
    await world.until(T + 3 * minute + 30 * second);
    return world;
  }

  test("absence waits, and says so, and tells nothing once the readings are back", async () => {
    const world = await withLeafAway({ query: "q", when: "n = 0" });
    expect((await world.status()).waiting).toMatchObject({ from: iso(T + 2 * minute), to: iso(T + 3 * minute) });
    world.cluster.unreachable.clear();
    await world.pass(20 * second);
    expect(world.story()).toEqual([]);
    expect((await world.status()).waiting).toBeNull();
  });

  test("a threshold fires at once, and absence is told after five minutes, both as incomplete", async () => {
    const world = await withLeafAway({ query: "q", when: "mean > 5 OR n = 0" });
    expect(world.story()).toEqual(["firing oslo", "firing lima"]);
    await world.until(T + 8 * minute);
    expect(world.story()).toHaveLength(2);
    await world.pass(30 * second);
    expect(world.changes().slice(1)).toMatchObject(
      ["lima", "rome"].map((site) => ({ group: { site }, complete: false })),
    );
  });
});
