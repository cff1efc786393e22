import { describe, expect, onTestFinished, test } from "vitest";
import { limits } from "../../../../core/protocol/limits.ts";
import { kindOf } from "../../../../sim/platform/methods.ts";
import { readerOf } from "../../../control/archive/support.ts";
import { Dice } from "../../../core/sql/dice.ts";
import { archivedMs, hour, iso, minute, second, T, World } from "../../../support/world.ts";

const day = 24 * hour;
const used = "SELECT INCREASE(kwh) AS used FROM s WINDOW 1m";

async function start(sql, settings = {}) {
  const world = await World.start({ sql, ...settings });
  let scans = 0;
  world.cluster.taps.push((message) => {
    if (kindOf(message) === "scanner.fold") scans++;
  });
  return Object.assign(world, {
    scans: () => scans,
    /** Sends a reading at its own time. */
    async report(time, fields) {
      await world.until(time);
      await world.send({ source: "meter", time, ...fields });
    },
    /** Each window's only column, by its start in minutes. */
    async byMinute(query = "q") {
      const results = await world.results(query);
      expect(results.filter(({ complete }) => !complete)).toEqual([]);
      return Object.fromEntries(
        results.map(({ start, rows }) => [(Date.parse(start) - T) / minute, Object.values(rows[0])[0]]),
      );
    },
  });
}

describe("a counter", () => {
  test("steps from a reading of weeks ago, with no scan, and leaves one outline behind", async () => {
    const world = await start(used);
    await world.report(T, { kwh: 100 });
    await world.report(T + 2 * hour, { kwh: 101 });
    await world.report(T + 30 * day, { kwh: 160 });
    await world.pass(archivedMs);
    expect(await world.byMinute()).toEqual({ 0: null, 120: 1, [30 * 1440]: 59 });
    expect(world.scans()).toBe(0);
    expect(world.object("rendezvous").store.keys({ from: "root/pane/", to: "root/pane0" })).toHaveLength(1);
  });

  test("that read low at the end of a window has that window revised when it comes back", async () => {
    const world = await start(used);
    await world.report(T, { kwh: 100 });
    await world.report(T + minute, { kwh: 7 });
    await world.pass(3 * hour);
    expect(await world.byMinute()).toEqual({ 0: null, 1: 7 });
    await world.report(T + 4 * hour, { kwh: 102 });
    await world.pass(5 * minute);
    expect(await world.byMinute()).toEqual({ 0: null, 1: null, 240: 2 });
  });

  test("has an old straggler revise the windows of its next two readings, and no other", async () => {
    const world = await start(used);
    for (const hours of [0, 2, 3, 4]) await world.report(T + hours * hour, { kwh: 100 + hours });
    await world.pass(day);
    await world.send({ source: "meter", time: T + hour, kwh: 100.5 });
    await world.pass(5 * minute);
    expect(await world.byMinute()).toEqual({ 0: null, 60: 0.5, 120: 1.5, 180: 1, 240: 1 });
    expect((await world.results()).map(({ revision }) => revision)).toEqual([1, 1, 2, 2, 1]);
  });

  test("in a new query steps from a reading before its backfill", async () => {
    const world = await start("");
    await world.report(T, { kwh: 100 });
    await world.pass(30 * day);
    await world.query("q", used);
    await world.report(T + 31 * day, { kwh: 104 });
    await world.pass(5 * minute);
    expect(await world.byMinute()).toEqual({ [31 * 1440]: 4 });
  });

  test("in a query that does not cover the past begins with its first new reading", async () => {
    const world = await start("");
    await world.report(T, { kwh: 100 });
    await world.pass(hour);
    await world.query("q", used, "none");
    for (const hours of [2, 3]) await world.report(T + hours * hour, { kwh: 100 + hours });
    await world.pass(minute + 20 * second);
    expect(await world.byMinute()).toEqual({ 120: null, 180: 1 });
  });

  test("says that a window is incomplete while the reading before it cannot be reached", async () => {
    const world = await start("");
    await world.report(T, { kwh: 100 });
    await world.pass(30 * day);
    await world.query("q", used);
    const heal = world.lose("request", "fold");
    await world.report(T + 31 * day, { kwh: 104 });
    await world.pass(5 * minute);
    expect(await world.results()).toMatchObject([{ complete: false }]);
    heal();
    await world.pass(10 * minute);
    expect(await world.byMinute()).toEqual({ [31 * 1440]: 4 });
  });

  test("flags a revision that lacks the step from a reading which has since expired", async () => {
    const world = await start(used, { readingRetention: "5d" });
    await world.report(T, { kwh: 100 });
    await world.report(T + 8 * day, { kwh: 150 });
    await world.report(T + 9 * day, { kwh: 151 });
    await world.pass(day);
    const summaries = async () => (await world.results()).map(({ rows, flags }) => [rows[0].used, ...flags]);
    expect(await summaries()).toEqual([[null], [50], [1]]);
    await world.send([8, 9].map((days) => ({ source: "meter", time: T + days * day + second, kwh: 142.5 + days })));
    await world.pass(5 * minute);
    expect(await summaries()).toEqual([[null], [0.5, "started_midway"], [1]]);
  });

  test("is not said to fall because the window of a reset is revised, nor once its falls are deleted", async () => {
    const world = await start(used);
    const warnings = async () => (await world.run(world.worker.query("q"))).warnings;
    for (const [minutes, kwh] of [100, 101, 5].entries()) await world.report(T + minutes * minute, { kwh });
    for (const source of ["a", "b", "c"]) {
      await world.pass(2 * minute);
      await world.send({ source, time: T + 2 * minute, kwh: 1 });
    }
    await world.pass(minute);
    expect(await warnings()).toEqual([]);
    await world.send([900, 600, 300].map((kwh, index) => ({ source: "silo", time: T + index, kwh })));
    await world.pass(minute);
    expect(await warnings()).toEqual([expect.stringMatching(/mostly falls/)]);
    await world.run(world.worker.deleteReadings("s", { sources: ["silo"] }));
    await world.pass(minute);
    expect(await warnings()).toEqual([]);
  });

  test("revises a window that lies between two changes which waited together", async () => {
    const world = await start("");
    await world.report(T, { source: "old", kwh: 1 });
    await world.pass(30 * day);
    await world.query("q", used);
    await world.pass(minute);
    const from = T + 31 * day;
    const reading = (seconds, kwh) => ({ source: "meter", time: from + seconds * second, kwh });
    // The search for the meter's earlier readings fails, and holds up the search for what later changes affect.
    const heal = world.lose("request", "fold");
    await world.until(from + 5 * minute);
    for (const readings of [
      [reading(0, 100), reading(1, 101)],
      [reading(130, 102), reading(190, 110)],
      [reading(140, 105)],
    ]) {
      await world.send(readings);
      await world.pass(minute);
    }
    heal();
    await world.pass(10 * minute);
    expect(Object.values(await world.byMinute())).toEqual([1, 4, 5]);
  });

  test("gives an exact open window after readings came shuffled", async () => {
    const world = await start("SELECT INCREASE(kwh) AS used FROM s WINDOW 1d");
    await world.until(T + hour);
    const readings = Array.from({ length: 600 }, (_, index) => ({ time: T + index * second, kwh: index % 200 }));
    for (const part of new Dice(1).deal(readings, 4)) await world.send(part).then(() => world.pass(2 * second));
    expect(await world.run(world.worker.latest("q"))).toMatchObject({ complete: true, rows: [{ used: 3 * 199 }] });
    expect(world.scans()).toBeGreaterThan(0);
  });

  test("adds up over a year's local days, and over its months, to what it did in the year", async () => {
    const world = await start("", { timezone: "Europe/Oslo" });
    const [from, to] = [Date.parse("2025-01-01T00:00+01:00"), Date.parse("2026-01-01T00:00+01:00")];
    const dice = new Dice("year");
    const readings = [];
    let total = 0;
    for (const source of ["a", "b"]) {
      for (let [time, kwh] = [from - day, 0]; time < to; time += dice.chance(0.01) ? 5 * day : 5 * hour) {
        const step = dice.integer(1, 9);
        // A meter that is replaced begins again from nothing.
        kwh = step + (kwh > 900 && dice.chance(0.01) ? 0 : kwh);
        readings.push({ source, time, kwh });
        if (time >= from) total += step;
      }
    }
    await world.query("days", "SELECT INCREASE(kwh) AS used FROM s WINDOW 1d");
    await world.query("months", "SELECT SUM(used) AS used FROM days WINDOW 1mo");
    await world.query("year", "SELECT INCREASE(kwh) AS used FROM s WINDOW 1y");
    for (const part of dice.deal(readings, 5)) await world.send(part).then(() => world.pass(minute));
    await world.pass(hour);

    const inYear = (results) => results.filter(({ start }) => Date.parse(start) >= from);
    const sumOf = (results) => inYear(results).reduce((sum, { rows }) => sum + rows[0].used, 0);
    for (const query of ["days", "months", "year"]) expect(sumOf(await world.results(query)), query).toBe(total);
    expect(inYear(await world.results("months"))).toHaveLength(12);
    const asked = await readerOf(world).ask("SELECT INCREASE(kwh) AS used FROM s", { from, to });
    expect(asked.rows).toEqual([{ used: total }]);
  });
});

describe("a held value", () => {
  const open = "SELECT DURATION(open) AS seconds, COUNT(*) AS n FROM s WINDOW 1m";

  test("fills windows until maxGap has passed, and then the stream goes idle", async () => {
    const world = await start(open, { maxGap: "150s" });
    await world.report(T + 20 * second, { open: true });
    await world.pass(archivedMs);
    expect(await world.rows()).toEqual([
      { seconds: 40, n: 1 },
      { seconds: 60, n: 0 },
      { seconds: 50, n: 0 },
    ]);
    const { requests } = world.cluster;
    await world.pass(day);
    expect([world.cluster.requests, world.scans()]).toEqual([requests, 0]);
  });

  test("never holds past now", async () => {
    const world = await start(open);
    await world.report(T, { open: true });
    await world.until(T + 90 * second);
    const { rows } = await world.run(world.worker.latest("q"));
    expect(rows).toEqual([{ seconds: expect.closeTo(30, 0), n: 0 }]);
    const asked = await world.run(world.worker.ask(open));
    expect(asked.map(({ rows }) => Math.round(rows[0].seconds))).toEqual([60, 30]);
  });

  test("is cut short by a reading that comes late, in all the windows after it", async () => {
    const world = await start(open, { maxGap: "5m" });
    await world.report(T, { open: true });
    await world.pass(10 * minute);
    await world.send({ source: "meter", time: T + 90 * second, open: false });
    await world.pass(5 * minute);
    expect(await world.byMinute()).toEqual({ 0: 60, 1: 30, 2: 0, 3: 0, 4: 0, 5: 0, 6: 0 });
  });

  test("leaves the history when its reading is deleted", async () => {
    const world = await start(open, { maxGap: "5m" });
    await world.report(T, { open: true });
    await world.pass(3 * hour);
    await world.run(world.worker.deleteReadings("s", { sources: ["meter"] }));
    await world.pass(minute);
    expect(await world.results()).toEqual([]);
  });

  test("ends where WHERE ends time", async () => {
    const world = await start("");
    await world.report(T, { open: true });
    await world.pass(hour);
    const { rows } = await readerOf(world).ask(`SELECT DURATION(open) AS seconds FROM s WHERE time < ${T + minute}`);
    expect(rows).toEqual([{ seconds: 60 }]);
  });
});

test("a token's subscription is stopped once it has searched more of the past than its budget", async () => {
  const world = await start("");
  await world.send(Array.from({ length: 50 }, (_, index) => ({ source: "old", time: T - day + index, kwh: index })));
  await world.pass(hour);
  const { tokenScanReadingsMax } = limits;
  onTestFinished(() => void Object.assign(limits, { tokenScanReadingsMax }));
  Object.assign(limits, { tokenScanReadingsMax: 40 });
  const credential = await world.run(world.worker.issueToken({ read: ["s"], history: ["s"] }));
  const socket = await world.subscribe({
    sql: used,
    from: iso(world.now),
    ...(await world.run(world.worker.admit(credential))),
  });
  await world.report(world.now + minute, { kwh: 1 });
  await world.pass(2 * minute);
  expect(socket.frames.at(-1)).toMatchObject({ code: "too_expensive", message: expect.stringMatching(/Finding the/) });
});
