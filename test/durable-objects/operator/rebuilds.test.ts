import { describe, expect, test } from "vitest";
import { limits } from "../../../core/protocol/limits.ts";
import { methodNamed } from "../../../sim/platform/methods.ts";
import { Random } from "../../../sim/platform/random.ts";
import { alerting, warm } from "../../support/alerting.ts";
import { backfillOf, inMinutes, minuteOf, range, remove, shrinkHistories } from "../../support/histories.ts";
import { operators } from "../../support/operators.ts";
import { bySite, joinSql, twoStreams } from "../../support/two-streams.ts";
import { archivedMs, closed, hour, minute, second, T } from "../../support/world.ts";

const day = 24 * hour;
const fiveSql = "SELECT SUM(total) AS total FROM q WINDOW 5m";
const byMinute = async (world, name, column = "total") =>
  Object.fromEntries((await world.results(name)).map(({ start, rows }) => [minuteOf(start), rows[0]?.[column]]));

describe("a new query over queries", () => {
  test("covers the past that its `backfill` asks for, newest first, and its open window", async () => {
    const world = await twoStreams();
    await world.send(inMinutes([-6000, -20, -9, -8, 0]));
    await world.until(T + 2 * minute);
    await world.query("all", fiveSql, "all");
    await world.query("recent", fiveSql);
    await world.query("since", fiveSql, T - 10 * minute);
    await world.pass(5 * second);
    expect(await world.latest("since")).toMatchObject({
      closed: false,
      complete: true,
      flags: [],
      rows: [{ total: 1 }],
    });
    expect(await byMinute(world, "all")).toEqual({ [-6000]: 1, [-20]: 1, [-10]: 2 });
    expect(await byMinute(world, "recent")).toEqual({ [-20]: 1, [-10]: 2 });
    expect(await byMinute(world, "since")).toEqual({ [-10]: 2 });
    expect(await backfillOf(world, "since")).toEqual({ from: T - 10 * minute, progress: 1, done: true });

    const socket = await world.subscribe({ query: "since" });
    expect((await world.query("since", fiveSql, "all")).entry.version).toBe(2);
    expect((await world.query("since", fiveSql)).entry.version).toBe(2);
    await world.pass(5 * second);
    expect(closed(socket).map(({ start }) => minuteOf(start))).toEqual([-10, -20, -6000]);
  });

  test("flags a roll-up's window that its input covers only in part", async () => {
    const world = await twoStreams();
    await world.send(inMinutes([-9, -7, -4]));
    await world.pass(minute);
    await world.query("copy", "SELECT * FROM q", T - 8 * minute);
    await world.query("five", fiveSql.replace("FROM q", "FROM copy"));
    await world.pass(5 * second);
    const flags = async () => (await world.results("five")).map((result) => [result.rows[0].total, ...result.flags]);
    expect(await flags()).toEqual([[1, "started_midway"], [1]]);
  });

  test("makes a window of more input than one step reads, across restarts", async () => {
    const world = await twoStreams();
    world.cluster.tunables.recallWindows = 10;
    await world.send(inMinutes(range(-13, 0)));
    await world.pass(minute);
    let recalls = 0;
    world.cluster.taps.push(({ envelope }) => {
      if (envelope.method === methodNamed("recall") && ++recalls === 2)
        world.cluster.scheduler.after(0, () => operators(world).map((object) => object.restart()));
    });
    await world.query("hourly", "SELECT SUM(total) AS total FROM q WINDOW 1h");
    await world.pass(2 * minute);
    expect(recalls).toBe(3);
    expect(await world.results("hourly")).toMatchObject([{ revision: 1, complete: true, rows: [{ total: 13 }] }]);
  });

  test("that is ad hoc covers its open window, and no earlier one", async () => {
    const world = await twoStreams();
    await world.send(inMinutes([-3, 0]));
    await world.until(T + 2 * minute);
    const socket = await world.subscribe({ sql: fiveSql });
    await world.send(inMinutes([-2, 2]));
    await world.until(T + 6 * minute);
    expect(closed(socket)).toMatchObject([{ flags: [], rows: [{ total: 2 }] }]);
  });
});

describe("a query over queries", () => {
  test("loses nothing that its input dropped from the outbox, and a stalled join nothing that it dropped", async () => {
    const world = await twoStreams({ clock: "manual" });
    await world.query("j", joinSql);
    await world.query("copy", "SELECT * FROM q");
    for (const stream of ["s", "t"]) await world.sendTo(stream, inMinutes([0, 1]));
    await world.seal(T + minute);
    await world.pass(8 * day);
    expect(operators(world).flatMap(({ store }) => store.keys({ from: "sheet/", to: "sheet0" }))).toEqual([]);

    const { operatorBytesMax } = limits;
    const heal = world.lose("request", "feed");
    await world.seal(T + 2 * minute).catch(() => {});
    Object.assign(limits, { operatorBytesMax: 0 });
    await world.pass(3 * minute).finally(() => Object.assign(limits, { operatorBytesMax }));
    expect(operators(world).flatMap(({ store }) => store.keys({ from: "outbox/", to: "outbox0" }))).toEqual([]);
    heal();
    await world.pass(minute);
    await world.run(world.worker.seal("t", T + 2 * minute));
    expect(await byMinute(world, "copy")).toEqual({ 0: 1, 1: 1 });
    expect(await byMinute(world, "j", "both")).toEqual({ 0: 2, 1: 2 });
  });

  test("gives a new subscriber no result that is waiting for a rebuild", async () => {
    const world = await twoStreams();
    await world.send(inMinutes([-9, -7]));
    await world.pass(minute);
    await world.query("five", fiveSql);
    await world.pass(day);
    const restore = world.lose("request", "recall");
    await world.send(inMinutes([-8]));
    await world.pass(minute);
    expect(await world.latest("five")).toMatchObject({ revision: 1, complete: false });
    const socket = await world.subscribe({ query: "five" });
    restore();
    await world.pass(5 * minute);
    const revised = socket.frames.flatMap(({ result }) => (result?.rows[0]?.total ? result : []));
    expect(revised).toMatchObject([{ revision: 2, complete: true, rows: [{ total: 3 }] }]);
  });

  test("is never rebuilt from less than it had", async () => {
    const world = await twoStreams({ retention: "1d" }, {});
    await world.query(
      "five",
      "SELECT SUM(total) AS total FROM q WINDOW 5m UNION ALL SELECT SUM(total) FROM r WINDOW 5m",
    );
    await world.query("j", joinSql);
    for (const stream of ["s", "t"]) await world.sendTo(stream, inMinutes([0, 1]));
    await world.pass(9 * day);
    const before = [await world.rows("five"), await world.rows("j")];
    for (const v of [10, 20]) {
      await world.sendTo("t", inMinutes([0], v));
      await world.pass(archivedMs);
      expect([await world.rows("five"), await world.rows("j")]).toEqual(before);
    }
    expect(await world.results("five")).toMatchObject([{ complete: false }]);
    expect(await world.results("j")).toMatchObject([{ complete: false }, { complete: true }]);
  });

  test("equals its plain twin through backlogs, deletions, edits and faults", async () => {
    const random = new Random(4);
    const world = await twoStreams();
    shrinkHistories(world);
    world.cluster.tunables.recallWindows = 10;
    const sent = { s: [], t: [] };
    let factor = 1;
    const queries = {
      j: "SELECT site, q.total + r.total + again.total AS total FROM q JOIN r USING (site) JOIN q again USING (site) WHERE r.total > 1",
      u: "SELECT total FROM q UNION ALL SELECT total FROM r",
      sliding: "SELECT SUM(total) AS total FROM j WINDOW 6m EVERY 2m",
      five: "SELECT SUM(total) AS total FROM u WINDOW 5m",
      top: "SELECT SUM(total) AS total FROM five WINDOW 15m",
    };
    const unmade = Object.entries(queries);
    const faulty = [methodNamed("feed"), methodNamed("recall"), methodNamed("record")];
    const withFaults = async (durationMs) => {
      world.cluster.tamper = ({ envelope }) =>
        faulty.includes(envelope.method) && random.chance(0.2) ? random.pick(["request", "reply"]) : undefined;
      await world.pass(random.between(0, 3000));
      random.pick(operators(world)).restart();
      await world.pass(durationMs);
      world.cluster.tamper = () => undefined;
    };
    for (let step = 0; step < 8; step++) {
      const stream = random.pick(["s", "t"]);
      const from = T + random.between(-20, 0) * minute;
      if (step % 4 === 3) {
        await remove(world, stream, from, from + 9 * minute);
        sent[stream] = sent[stream].filter(({ time }) => time < from || time >= from + 9 * minute);
      } else if (step === 6) await world.query("q", bySite("s").replace("SUM", `${++factor} * SUM`), "all");
      for (const each of step % 4 === 3 ? [] : ["s", "t"]) {
        const times = range(0, 6).map((index) => (index === 0 ? world.now : T + random.between(-20, 0) * minute));
        const readings = times.map((time, index) => ({
          source: `${step}-${index}`,
          site: "oslo",
          v: random.between(1, 4),
          time,
        }));
        await world.sendTo(each, readings);
        sent[each].push(...readings);
      }
      if (step >= 2 && unmade.length > 0) await world.query(...unmade.shift(), "all");
      await withFaults(random.pick([second, 20 * second, 3 * minute, 2 * hour]));
    }
    await world.pass(hour);

    const sumBy = (pairs) => {
      const sums = {};
      for (const [key, value] of pairs) sums[key] = (sums[key] ?? 0) + value;
      return sums;
    };
    const minutes = (stream, scale) =>
      sumBy(sent[stream].map(({ time, v }) => [Math.floor((time - T) / minute), scale * v]));
    const [q, r] = [minutes("s", factor), minutes("t", 1)];
    const j = Object.entries(q).flatMap(([at, total]) => (r[at] > 1 ? [[at, 2 * total + r[at]]] : []));
    const u = [...Object.entries(q), ...Object.entries(r)];
    const rolled = (pairs, length, every = length) =>
      sumBy(
        pairs.flatMap(([at, total]) =>
          range(0, length / every).map((back) => [(Math.floor(at / every) - back) * every, total]),
        ),
      );
    const expected = { j: sumBy(j), u: sumBy(u), sliding: rolled(j, 6, 2), five: rolled(u, 5), top: rolled(u, 15) };
    for (const [name, twin] of Object.entries(expected)) {
      const results = await world.results(name);
      const rows = results.flatMap(({ start, rows }) => rows.map(({ total }) => [minuteOf(start), total]));
      expect(sumBy(rows.filter(([, total]) => total !== null)), name).toEqual(twin);
      expect(
        results.filter(({ complete, flags }) => !complete || flags.length > 0),
        name,
      ).toEqual([]);
      expect(await backfillOf(world, name), name).toMatchObject({ done: true });
    }
    expect((await world.results("j")).map(({ start }) => minuteOf(start)).join()).toBe(
      Object.keys(sumBy(u))
        .sort((a, b) => a - b)
        .join(),
    );
  });
});

test.each(["late", "copy"])(
  "an alert on %s judges none of a backfill's windows, and then the next live one",
  async (query) => {
    const world = await alerting(warm);
    await world.run(world.worker.deleteAlert("a"));
    await world.send(inMinutes([-2, -1], 9));
    await world.pass(30 * second);
    const heal = world.lose("request", "record");
    await world.query("late", "SELECT site, MAX(v) AS mean FROM s GROUP BY site WINDOW 1m");
    await world.query("copy", "SELECT * FROM late");
    await world.put({ ...warm, query });
    heal();
    await world.pass(20 * second);
    expect(await world.results(query)).toHaveLength(2);
    expect(world.story()).toEqual([]);
    await world.minutes({ rome: 9 });
    expect(world.story()).toEqual(["firing rome"]);
  },
);
