import { describe, expect, test } from "vitest";
import { limits } from "../../../core/protocol/limits.ts";
import { alerting, bySite, warm } from "../../support/alerting.ts";
import { operatorObjects, operators } from "../../support/operators.ts";
import { archivedMs, closed, hour, iso, minute, second, T } from "../../support/world.ts";

const count = "SELECT COUNT(*) AS n FROM s WINDOW 1m";

describe("an alert on results", () => {
  test("fires once and resolves once for each group", async () => {
    const world = await alerting(warm);
    await world.minutes({ oslo: 6, rome: 1 }, { oslo: 7, rome: 9 }, { oslo: 8, rome: 9 }, { oslo: 2, rome: 9 });
    expect(world.story()).toEqual(["firing oslo", "firing rome", "resolved oslo"]);
    expect(world.changes()[2]).toEqual({
      type: "alert",
      alert: "a",
      state: "resolved",
      group: { site: "oslo" },
      row: { site: "oslo", mean: 2 },
      since: iso(T + 2 * minute),
      time: iso(T + 5 * minute),
    });
    expect(await world.status()).toMatchObject({ firing: [{ site: "rome" }], lastDelivery: { ok: true, status: 200 } });
  });

  test("a count fires on three readings, and resolves in an empty minute", async () => {
    const world = await alerting({ query: "q", when: "COUNT(*) > 2" }, { sql: "SELECT COUNT(*) FROM s WINDOW 1m" });
    await world.minutes({ a: 1, b: 1, c: 1 }, {});
    expect(world.changes()).toMatchObject([
      { state: "firing", group: {}, row: { "COUNT(*)": 3 } },
      { state: "resolved", row: { "COUNT(*)": 0 } },
    ]);
  });

  test("skips the window in which its query started", async () => {
    const world = await alerting(warm);
    const readings = async (until) => {
      for (; world.now < until; await world.pass(second)) await world.send({ v: 1 });
    };
    await readings(T + 40 * second);
    await world.query("n", "SELECT COUNT(*) FROM s WINDOW 1m", "none");
    await world.put({ query: "n", when: "COUNT(*) < 50" });
    await readings(T + 3 * minute);
    const [first] = await world.results("n");
    expect(first.flags).toEqual(["started_midway"]);
    expect(first.readingCount).toBeLessThan(50);
    expect(world.story()).toEqual([]);
    await world.pass(80 * second);
    expect(world.story()).toEqual(["firing"]);
  });

  test("judges a revision, but none of a window that ended before the alert was made", async () => {
    const world = await alerting({ query: "q", when: "mean > 1000" });
    await world.minutes({ oslo: 1 });
    await world.run(world.worker.deleteAlert("a"));
    await world.put(warm);
    await world.send({ site: "oslo", v: 99, time: T + minute });
    await world.minutes({ oslo: 1 });
    expect(world.story()).toEqual([]);
    await world.send({ site: "oslo", v: 99, time: T + 3 * minute });
    await world.pass(5 * second);
    expect((await world.results()).map(({ revision }) => revision)).toEqual([2, 2]);
    expect(world.story()).toEqual(["firing oslo"]);
  });

  test("waits `for` in window time, through absence but not through a false result", async () => {
    const world = await alerting({ ...warm, for: "2m" });
    await world.minutes({ oslo: 9, rome: 9 }, { rome: 1 }, { oslo: 9, rome: 9 }, { rome: 9 });
    expect(world.changes()).toMatchObject([
      { group: { site: "oslo" }, since: iso(T + 2 * minute), time: iso(T + 4 * minute) },
    ]);
    expect(await world.status()).toMatchObject({ firingCount: 1, pendingCount: 1 });
  });

  test.each([
    ["keep", []],
    ["resolve", ["resolved oslo", "resolved rome"]],
  ])("with missing: %s, on a group that is absent or NULL", async (missing, after) => {
    const world = await alerting({ ...warm, missing });
    await world.minutes({ oslo: 9, rome: 9 }, { rome: "err" });
    expect(world.story().sort()).toEqual(["firing oslo", "firing rome", ...after]);
  });

  test("on a join groups by its USING columns, and has been evaluated when `seal` returns", async () => {
    const world = await alerting(warm, { clock: "manual" });
    await world.query("r", "SELECT site, MAX(v) AS top FROM s GROUP BY site WINDOW 1m");
    await world.query("j", "SELECT site, top - mean AS spread FROM q JOIN r USING (site)");
    await world.put({ query: "j", when: "spread > 1" });
    await world.send([0, 9].map((v) => ({ site: "oslo", v, time: 0 })));
    await world.seal(minute);
    expect((await world.status()).firing).toEqual([{ site: "oslo" }]);
  });

  test("keeps what fires through a new rule and new SQL, and resolves it if it turns to another query", async () => {
    const world = await alerting(warm);
    await world.minutes({ oslo: 9, rome: 6 });
    await world.put({ query: "q", when: "mean > 7" });
    await world.query("q", "SELECT MAX(v) AS mean, site FROM s GROUP BY site WINDOW 30s");
    await world.minutes({ oslo: 9, rome: 6 });
    expect(world.story().sort()).toEqual(["firing oslo", "firing rome", "resolved rome"]);
    await world.query("r", bySite);
    await world.put({ query: "r", when: "mean > 7" });
    await world.pass(second);
    expect(world.changes().slice(3)).toMatchObject([{ state: "resolved", group: { site: "oslo" }, row: null }]);
  });

  test.each([
    ["a query", "q", "n"],
    ["a query over it", "SELECT n AS m FROM q", "m"],
    ["a hopping roll-up", "SELECT COUNT(*) AS m FROM q WINDOW 4m EVERY 2m", "m"],
    ["a join with an idle input", "SELECT n + idle AS m FROM q CROSS JOIN r", "m"],
  ])("on %s fires for a stream that never sends, and resolves when it does", async (_, sql, column) => {
    const world = await alerting({ query: "q", when: "n < 0" }, { sql: count });
    await world.query("r", "SELECT COUNT(*) AS idle FROM t WINDOW 1m");
    if (sql !== "q") await world.query("d", sql);
    await world.put({ query: sql === "q" ? "q" : "d", when: `${column} = 0` });
    await world.pass(7 * minute);
    await world.minutes({ oslo: 1 }, { oslo: 1 }, { oslo: 1 });
    expect(world.story()).toEqual(["firing", "resolved"]);
  });

  test.each(["q", "d"])("on %s evaluates a run of empty windows that is too long to publish", async (query) => {
    const world = await alerting({ query: "q", when: "n < 0" }, { sql: count, clock: "manual" });
    await world.query("d", "SELECT n FROM q");
    await world.put({ query, when: "n = 0", for: "10m" });
    const later = (limits.emptyWindowsMax + 10) * minute;
    await world.send([0, later].map((time) => ({ time: iso(time) })));
    await world.seal(2 * later);
    await world.pass(second);
    expect(world.changes().map(({ state, time }) => [state, Date.parse(time)])).toEqual([
      ["firing", 12 * minute],
      ["resolved", later + minute],
      ["firing", later + 12 * minute],
    ]);
  });

  test.each([
    ["q", "q"],
    ["d", "q"],
    ["d", "d"],
  ])("on %s evaluates the empty windows of a backtest after new SQL for %s", async (query, changed) => {
    const world = await alerting({ query: "q", when: "n < 0" }, { sql: count, clock: "manual" });
    await world.query("d", "SELECT n FROM q");
    await world.put({ query, when: "n = 0" });
    const socket = await world.subscribe({ query });
    await world.send({ time: iso(0) });
    await world.seal(minute);
    await world.query(changed, changed === "q" ? count.replace("AS n", "AS n, MAX(v)") : "SELECT n, n AS m FROM q");
    await world.seal(4 * minute);
    await world.pass(second);
    const byWindow = new Map(closed(socket).map(({ start, rows }) => [start, rows[0].n]));
    expect([...byWindow.values()]).toEqual([1, 0, 0, 0]);
    expect(world.changes()).toMatchObject([{ state: "firing", time: iso(2 * minute) }]);
  });

  test.each(["q", "d"])("on %s evaluates a backtest, though it was made under the wall clock", async (query) => {
    const world = await alerting(warm);
    await world.query("d", "SELECT site, MAX(mean) AS mean FROM q GROUP BY site WINDOW 2m");
    await world.put({ ...warm, query });
    await world.pass(5 * minute);
    await world.settings({ clock: "manual" });
    for (const [index, v] of [9, 9, 1, 1].entries()) {
      await world.send({ site: "oslo", v, time: iso(index * minute) });
      await world.seal((index + 1) * minute);
    }
    await world.pass(second);
    expect(await world.results("d")).toMatchObject([9, 1].map((mean) => ({ revision: 1, rows: [{ mean }] })));
    expect(world.story()).toEqual(["firing oslo", "resolved oslo"]);
  });

  test("sends each change once to a subscriber who resumes across a restart of everything", async () => {
    const world = await alerting(warm);
    const before = await world.subscribe({ alert: "a" });
    await world.minutes({ oslo: 9 });
    for (const object of world.cluster.objects) object.restart();
    await world.minutes({ oslo: 1 });
    const after = await world.subscribe({ alert: "a", cursor: before.frames.at(-1).cursor });
    await world.pass(second);
    const received = [...before.frames, ...after.frames].map(({ type, state }) => state ?? type);
    expect(received).toEqual(["subscribed", "firing", "subscribed", "resolved"]);
  });

  test("judges no backfill of new SQL, but does a straggler after it", async () => {
    const world = await alerting(warm);
    await world.pass(70 * second);
    await world.send([9, 0, 0].map((v) => ({ site: "oslo", v })));
    await world.pass(3 * minute);
    await world.query("q", bySite.replace("AVG", "MAX"));
    await world.pass(10 * second);
    expect(await world.results()).toMatchObject([{ version: 2, rows: [{ mean: 9 }] }]);
    expect(world.story()).toEqual([]);
    await world.send({ site: "rome", v: 9, time: T + 2 * minute });
    await world.pass(10 * second);
    expect(world.story()).toEqual(["firing rome"]);
  });

  test("blocks changes that would break it", async () => {
    const world = await alerting(warm);
    for (const breaking of [
      () => world.run(world.worker.deleteQuery("q")),
      () => world.query("q", "SELECT site, AVG(v) AS other FROM s GROUP BY site WINDOW 1m"),
      () => world.query("q", "SELECT AVG(v) AS mean FROM s WINDOW 1m"),
    ])
      await expect(breaking()).rejects.toMatchObject({ status: 409, message: expect.stringMatching(/alert a\b/i) });
  });

  test("moves after its query, and keeps its firing groups", async () => {
    const world = await alerting(warm, { region: "weur", wait: "1s" });
    await world.run(world.worker.putStream("t", { region: "oc", wait: "1s" }));
    await world.minutes({ oslo: 9 });
    await world.query("q", bySite.replace("FROM s", "FROM t"));
    const sites = Array.from({ length: 200 }, (_, index) => ({ site: `site-${index}`, v: 1 }));
    for (let count = 0; count < 80; count++, await world.pass(minute)) await world.run(world.worker.send("t", sites));
    expect(operators(world).map(({ name }) => name.split("@")[1])).toEqual(["oc", "oc"]);
    await world.run(world.worker.send("t", [{ site: "oslo", v: 1 }]));
    await world.pass(2 * minute);
    expect(world.story()).toEqual(["firing oslo", "resolved oslo"]);
  });
});

test.each([
  ["the alert", (world) => world.worker.deleteAlert("a"), 1],
  ["its stream", (world) => world.worker.deleteStream("s"), 0],
])("deleting %s tells its subscribers, and ends its work", async (_, remove, operatorsLeft) => {
  const world = await alerting(warm);
  const socket = await world.subscribe({ alert: "a" });
  world.answer = () => 500;
  await world.minutes({ oslo: 9 });
  await world.run(remove(world));
  await world.pass(archivedMs);
  expect(socket.frames.at(-1)).toMatchObject({ type: "error", code: "alert_deleted" });
  expect(operatorObjects(world)).toHaveLength(2 * operatorsLeft);
  const before = [world.cluster.requests, world.attempts.length];
  await world.pass(24 * hour);
  expect([world.cluster.requests, world.attempts.length]).toEqual(before);
});
