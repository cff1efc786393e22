import { expect, test } from "vitest";
import { takeCut } from "../../../cluster/archive/cut.ts";
import { foldPlan } from "../../../cluster/archive/fold.ts";
import { floorTo, parseDuration } from "../../../core/protocol/time.ts";
import { hour, iso, second, T } from "../../support/world.ts";
import { allTime, readingsFrom, rowsIn, Stored, tiled } from "./stored.ts";

const sums = (window) => `SELECT kind, SUM(v) AS total FROM s WHERE v > 4 GROUP BY kind WINDOW ${window}`;
const sorted = (rows) =>
  rows.toSorted((left, right) => left.start - right.start || left.kind.localeCompare(right.kind));
const panesIn = (parts) => parts.flatMap(({ panes }) => panes);

function plainSums(readings, window) {
  const rows = new Map();
  for (const { time, kind, v } of readings.filter(({ v }) => v > 4)) {
    const start = floorTo(time, parseDuration(window));
    rows.set(`${start} ${kind}`, { start, kind, total: (rows.get(`${start} ${kind}`)?.total ?? 0) + v });
  }
  return sorted([...rows.values()]);
}

test.each(["asc", "desc"])("panes of any length are whole and given once, in %s order", async (order) => {
  const stored = await Stored.filled();
  stored.world.cluster.tunables.taskReadings = 20;
  for (const window of ["7s", "1m", "1d"]) {
    const parts = await stored.parts(sums(window), order);
    expect(sorted(rowsIn(sums(window), panesIn(parts)))).toEqual(plainSums(stored.sent, window));
    expect(tiled(parts, order)).toEqual(allTime);
    for (const { panes, span } of parts)
      expect(panes.filter(({ start }) => start < span.from || start >= span.to)).toEqual([]);
  }
});

test.each(["asc", "desc"])("more panes than fit in memory come a part at a time, in %s order", async (order) => {
  const stored = await Stored.start({ fileReadings: 20_000, taskReadings: 10_000 });
  const text = "x".repeat(300);
  await stored.send(Array.from({ length: 16_000 }, (_, v) => ({ source: "a", time: T - hour + v, text })));
  const sql = "SELECT text, COUNT(*) AS n FROM s GROUP BY text WINDOW 1ms";
  const parts = await stored.parts(sql, order);
  expect(parts.length).toBeGreaterThan(1);
  expect(tiled(parts, order)).toEqual(allTime);
  const panes = panesIn(parts);
  expect(new Set(panes.map(({ start }) => start)).size).toBe(16_000);
  expect(panes.reduce((sum, { readings }) => sum + readings, 0)).toBe(16_000);
});

test("a pane too large for one answer is folded over several calls, each reading once", async () => {
  const stored = await Stored.start({ fileReadings: 20_000, taskReadings: 20_000 });
  const text = "x".repeat(600);
  for (const first of [0, 8000])
    await stored.send(readingsFrom(first, 8000).map(({ source, v }) => ({ source, time: T - hour, text: text + v })));
  let calls = 0;
  stored.world.cluster.taps.push(({ envelope }) => (calls += envelope.method === "fold" ? 1 : 0));
  const parts = await stored.parts("SELECT text, COUNT(*) AS n FROM s GROUP BY text WINDOW 1d");
  expect(calls).toBeGreaterThan(1);
  expect(panesIn(parts)).toMatchObject([{ groups: 16_000, readings: 16_000 }]);
});

test("a plan is folded exactly although answers are lost", async () => {
  const stored = await Stored.filled();
  const { world, caller } = stored;
  const directory = await stored.directory();
  const plan = await stored.plan((await world.run(takeCut(caller, directory))).cut);
  world.loseOneReply("fold");
  const folded = await world.run(foldPlan(caller, directory, plan, { sql: sums("1m"), groupsMax: 10, order: "desc" }));
  expect(sorted(rowsIn(sums("1m"), folded.panes))).toEqual(plainSums(stored.sent, "1m"));
  expect(folded).toMatchObject({ span: allTime, scanned: { readings: 700 } });
});

test("a log that has been trimmed since the plan is found in the bucket, and only as far as the cut", async () => {
  const stored = await Stored.start();
  const { world, caller } = stored;
  await stored.send(readingsFrom(0, 80));
  const directory = await stored.directory();
  const plan = await stored.plan((await world.run(takeCut(caller, directory))).cut);
  await stored.send(readingsFrom(80, 20));
  // This makes the leaf take a checkpoint, without which it trims nothing.
  await world.run(world.worker.forgetSource("s", "s0"));
  await world.pass(hour / 4);
  const methods = [];
  world.cluster.taps.push(({ envelope }) => methods.push(envelope.method));
  const folded = await world.run(foldPlan(caller, directory, plan, { sql: sums("1m"), groupsMax: 10, order: "asc" }));
  expect(methods).toContain("locate");
  expect(sorted(rowsIn(sums("1m"), folded.panes))).toEqual(plainSums(stored.sent.slice(0, 80), "1m"));
});

test("a scan past its budget is refused, before any work if the index can tell", async () => {
  const stored = await Stored.filled();
  stored.world.cluster.tunables.taskReadings = 20;
  const refusal = { code: "too_expensive", message: expect.stringContaining('"from" and "to"') };
  const early = await stored.open(allTime, { readings: 500 });
  await expect(stored.parts(sums("1m"), "asc", early)).rejects.toMatchObject(refusal);
  await expect(stored.pages({}, early)).rejects.toMatchObject(refusal);
  expect(early.scanned.readings).toBe(0);

  const late = await stored.open(allTime, { readings: 650 });
  await expect(stored.parts(sums("1m"), "asc", late)).rejects.toMatchObject(refusal);
  const narrowed = "SELECT COUNT(*) FROM s WHERE source = 's1' WINDOW 1d";
  const parts = await stored.parts(narrowed, "asc", await stored.open(allTime, { readings: 100 }));
  expect(panesIn(parts)).toMatchObject([{ readings: 100 }]);
});

test("long text counts against the budget of steps", async () => {
  const stored = await Stored.start();
  const scan = async () =>
    stored.parts("SELECT MAX(UPPER(text)) FROM s WINDOW 1d", "asc", await stored.open(allTime, { steps: 50_000 }));
  await stored.send({ source: "a", time: T - hour, text: "short" });
  expect(panesIn(await scan())).toHaveLength(1);
  await stored.send({ source: "a", time: T - hour + second, text: "long".repeat(10_000) });
  await expect(scan()).rejects.toMatchObject({ code: "too_expensive" });
});

test.each(["parquet", "log"])("a missing or damaged %s file is an error that names its time", async (form) => {
  const stored = await Stored.start(form === "log" ? { compactAfterMs: hour, fileReadings: 1000 } : {});
  await stored.archive(readingsFrom(0, 200));
  const segment = (await stored.plan({})).segments.at(-1);
  expect(segment.form).toBe(form);
  const times = `from ${iso(segment.span.from)} to ${iso(segment.span.to)}`;
  const failure = (fault) => ({
    status: 500,
    code: "archive_damaged",
    message: expect.stringContaining(`${times} is ${fault}`),
  });
  const bytes = stored.files.get(segment.key);
  for (const broken of [bytes.with(20, bytes[20] ^ 1), bytes.slice(0, -9)]) {
    stored.files.set(segment.key, broken);
    await expect(stored.pages()).rejects.toMatchObject(failure("damaged"));
  }
  stored.files.delete(segment.key);
  await expect(stored.parts(sums("1m"))).rejects.toMatchObject(failure("missing"));

  stored.files.set(segment.key, bytes);
  stored.world.cluster.bucket.down = true;
  await expect(stored.pages()).rejects.toMatchObject({ status: 503 });
});
