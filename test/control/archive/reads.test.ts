import { afterEach, expect, test, vi } from "vitest";
import { changeDirectory } from "../../../cluster/directory/client.ts";
import { deleteReadings } from "../../../control/archive/deletion.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { Dice } from "../../core/sql/dice.ts";
import { hour, iso, minute, second, T, World } from "../../support/world.ts";
import { readerOf } from "./support.ts";

const day = 24 * hour;
const count = "SELECT COUNT(*) AS n FROM s";
const fenced = { id: "t", write: [], read: [], queries: [], history: ["s"], where: "site = 'oslo'" };

/** Ten readings a second apart at the start of each of the last four days, in a Parquet file for each day. */
async function archivedWorld() {
  const world = await World.start({ sql: "" });
  Object.assign(world.cluster.tunables, { segmentEntries: 1, fileReadings: 10, taskReadings: 10, graceMs: minute });
  for (const daysAgo of [4, 3, 2, 1]) {
    const reading = (_, v) => ({ source: "a", time: T - daysAgo * day + v * second, site: v % 2 ? "oslo" : "rome", v });
    await world.send(Array.from({ length: 10 }, reading));
    await world.pass(minute);
  }
  await world.pass(5 * minute);
  const keys = [...world.cluster.bucket.files.keys()].sort();
  expect(keys.map((key) => key.split(".").at(-1))).toEqual(Array(4).fill("parquet"));
  return { world, keys, admin: readerOf(world), token: readerOf(world, "s", fenced) };
}

afterEach(() => void vi.restoreAllMocks());

function lowerLimits(lowered) {
  for (const [name, value] of Object.entries(lowered)) vi.spyOn(limits, name, "get").mockReturnValue(value);
}

test.each([
  ["missing", (files, key) => files.delete(key)],
  [
    "damaged",
    (files, key) =>
      files.set(
        key,
        files.get(key).map((byte, at) => (at > 4 ? byte ^ 1 : byte)),
      ),
  ],
])("a %s file is an error that names its span, except to a token with a fence", async (fault, spoil) => {
  const { world, keys, admin, token } = await archivedWorld();
  spoil(world.cluster.bucket.files, keys[1]);
  const ways = (reader) => [
    () => reader.read(),
    () => reader.ask(count),
    () => reader.ask(`${count} WINDOW 1h`),
    () => reader.ask("SELECT v FROM s ORDER BY v LIMIT 1"),
    ...["csv", "ndjson", "parquet"].map((format) => () => reader.export({ format })),
  ];
  const span = `from ${iso(T - 3 * day)} to ${iso(T - 3 * day + 9001)} is ${fault}`;
  for (const way of ways(admin))
    await expect(way()).rejects.toMatchObject({ code: "archive_damaged", message: expect.stringContaining(span) });
  for (const way of ways(token))
    await expect(way()).rejects.toMatchObject({ code: "archive_damaged", message: expect.not.stringMatching(/\d/) });
  expect((await admin.ask(count, { from: T - 2 * day })).rows).toEqual([{ n: 20 }]);
  expect((await admin.ask(`${count} WHERE time < '${iso(T - 3 * day)}'`)).rows).toEqual([{ n: 10 }]);
});

test("ordering by time reads only as far as its LIMIT needs", async () => {
  const { admin } = await archivedWorld();
  for (const [order, time] of [
    ["time", T - 4 * day],
    ["time DESC", T - day + 9 * second],
    ["time DESC, v", T - day + 9 * second],
  ]) {
    const { rows, scanned } = await admin.ask(`SELECT v FROM s ORDER BY ${order} LIMIT 1`);
    expect(rows).toMatchObject([{ time: iso(time) }]);
    expect(scanned.readings, order).toBe(10);
  }
});

test("ORDER BY and LIMIT give what sorting all the readings would", async () => {
  const world = await World.start({ sql: "" });
  Object.assign(world.cluster.tunables, { segmentEntries: 1, fileReadings: 20 });
  const dice = new Dice("order");
  const reading = (id) => ({ source: `s${id}`, time: T - dice.integer(1, 12) * second, v: dice.integer(0, 9) });
  await world.send(dice.several(100, 100, reading));
  await world.pass(minute);
  const { read, ask } = readerOf(world);
  const { readings } = await read();
  const time = (left, right) => Date.parse(left.time) - Date.parse(right.time);
  for (const [order, compare] of [
    ["v DESC", (left, right) => right.v - left.v],
    ["v % 3, time DESC", (left, right) => (left.v % 3) - (right.v % 3) || time(right, left)],
    ["time, 1 DESC", (left, right) => time(left, right) || right.v - left.v],
  ]) {
    for (const limit of [0, 1, 7, 30, 500]) {
      const { rows } = await ask(`SELECT v FROM s ORDER BY ${order} LIMIT ${limit}`);
      expect(rows, `${order} ${limit}`).toEqual(readings.toSorted(compare).slice(0, limit));
    }
  }
});

test("a token has a smaller budget than the admin, and under a fence is told no figure", async () => {
  const { world, admin, token } = await archivedWorld();
  lowerLimits({ tokenScanReadingsMax: 25 });
  const open = readerOf(world, "s", { ...fenced, where: undefined });
  await expect(open.ask(count)).rejects.toMatchObject({
    code: "too_expensive",
    message: expect.stringMatching(/25 readings.*from/),
  });
  for (const way of [() => token.ask(count), () => token.export({ format: "csv" })])
    await expect(way()).rejects.toMatchObject({ code: "too_expensive", message: expect.not.stringMatching(/\d/) });
  expect((await token.ask(count, { from: T - 2 * day })).rows).toEqual([{ n: 10 }]);
  expect((await admin.ask(count)).rows).toEqual([{ n: 40 }]);
});

test.each([
  ["SELECT * FROM s", { answerCharactersMax: 1000 }, "add a LIMIT"],
  ["SELECT time AS t, COUNT(*) FROM s GROUP BY 1", { answerCharactersMax: 1000 }, "add a LIMIT"],
  [`${count} WINDOW 1s`, { answerCharactersMax: 1000 }, "longer WINDOW"],
  [`${count} WINDOW 1m EVERY 1s`, { answerHeldCharactersMax: 500 }, "more memory"],
  [`${count} WINDOW 1m EVERY 1s`, { answerStepsMax: 5000 }, "more work"],
])("%s is too expensive past %o", async (sql, lowered, advice) => {
  const { admin } = await archivedWorld();
  lowerLimits(lowered);
  const refusal = { code: "too_expensive", message: expect.stringContaining(advice) };
  await expect(admin.ask(sql)).rejects.toMatchObject(refusal);
});

test("a page of large readings ends early, and the next goes on from there", async () => {
  const { admin } = await archivedWorld();
  const { readings } = await admin.read();
  lowerLimits({ pageCharactersMax: 100 });
  const first = await admin.read();
  expect([...first.readings, ...(await admin.read({ after: first.next })).readings]).toEqual(readings.slice(0, 4));
});

test("while a leaf is away, answers say so, and exports and deletions are refused", async () => {
  const { world, admin } = await archivedWorld();
  await world.settings({ replicas: 0 });
  const heal = world.lose("request", "cut");
  expect(await admin.read()).toMatchObject({ complete: false });
  expect(await admin.ask(count)).toMatchObject({ complete: false });
  expect((await admin.ask(`${count} WINDOW 1d`)).results[0]).toMatchObject({ complete: false });
  await expect(admin.export({ format: "ndjson" })).rejects.toMatchObject({ status: 503 });
  for (const dryRun of [true, false])
    await expect(world.run(deleteReadings(admin.caller, "s", { to: T, dryRun }))).rejects.toMatchObject({
      status: 503,
    });
  heal();
  expect(await admin.ask(count)).toMatchObject({ complete: true, rows: [{ n: 40 }] });
});

test("a deletion whose replies are lost runs once, and gives its count", async () => {
  const { world, admin } = await archivedWorld();
  world.loseOneReply("deleteReadings");
  expect(await world.run(deleteReadings(admin.caller, "s", { where: "v < 3" }))).toEqual({ deleted: 12 });
});

test("a range that reaches expired readings says from when the stream has them", async () => {
  const { world, admin } = await archivedWorld();
  await world.settings({ readingRetention: "60h" });
  const lacks = [expect.stringMatching(/only from 2025-12-29T12:\d\d.*readingRetention/)];
  expect(await admin.ask(count)).toMatchObject({ rows: [{ n: 20 }], flags: ["started_midway"], warnings: lacks });
  expect((await admin.read()).warnings).toEqual(lacks);
  expect(await admin.ask(count, { from: T - 2 * day })).toMatchObject({ flags: [], warnings: [] });
  const { results } = await admin.ask(`${count} WINDOW 2d EVERY 1d`);
  expect(results.map(({ flags }) => flags)).toEqual([["started_midway"], [], []]);
});

test("so does one that reaches readings of an earlier release, though under a fence only to the day", async () => {
  const { world, admin, token } = await archivedWorld();
  const { incarnation } = await world.run(world.worker.directory("s"));
  const unarchived = { from: T - 5 * day, to: T - 4 * day + 1234 };
  await world.run(changeDirectory(admin.caller, incarnation, () => ({ unarchived })));
  const { results, warnings } = await admin.ask(`${count} WINDOW 1d`);
  expect(results.map(({ flags }) => flags)).toEqual([["started_midway"], [], [], []]);
  expect(warnings).toEqual([expect.stringContaining(`only from ${iso(unarchived.to)}`)]);
  expect((await token.read()).warnings).toEqual([expect.stringContaining(`only from ${iso(T - 3 * day)}`)]);
});

test("SQL over a query says when that is still backfilling, or does not cover the range", async () => {
  const { world, admin } = await archivedWorld();
  const total = "SELECT SUM(n) AS n FROM q";
  world.cluster.bucket.down = true;
  await world.query("q", `${count} WINDOW 1h`, T - 2 * day);
  await world.query("r", "SELECT n FROM q");
  for (const sql of [total, `${total} WINDOW 1d`, "SELECT SUM(n) FROM r"])
    expect(await admin.ask(sql), sql).toMatchObject({ complete: false });
  world.cluster.bucket.down = false;
  await world.pass(5 * minute);
  const warnings = [expect.stringContaining("may not cover")];
  for (const sql of [total, "SELECT SUM(n) AS n FROM r"])
    expect(await admin.ask(sql), sql).toMatchObject({ rows: [{ n: 20 }], complete: true, warnings });
  expect(await admin.ask(total, { from: T - 2 * day })).toMatchObject({ complete: true, warnings: [] });
  await world.query("q", `${count} WINDOW 1h`, "all");
  await world.pass(minute);
  expect(await admin.ask(total)).toMatchObject({ rows: [{ n: 40 }], complete: true, warnings: [] });
});
