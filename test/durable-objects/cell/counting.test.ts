import { expect, test, vi } from "vitest";
import { Fold } from "../../../core/folds/fold.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { hour, minute, second, T, World } from "../../support/world.ts";

test("a write that fails in storage leaves no identity behind, so its resend counts once", async () => {
  const world = await World.start();
  world.object("cell").failingWrites = 1000;
  await expect(world.send({ time: T, v: 5 })).rejects.toMatchObject({ status: 503 });
  world.object("cell").failingWrites = 0;
  expect(await world.send({ time: T, v: 5 })).toMatchObject({ accepted: 1, duplicate: 0 });
  await world.until(T + 2 * minute);
  expect(await world.rows()).toEqual([{ n: 1, total: 5 }]);
});

test.each([true, false])("the router's own retry counts once, with no time and dedupe %s", async (dedupe) => {
  const world = await World.start({ dedupe });
  world.loseOneReply("ingest");
  await world.send({ v: 5 });
  await world.until(T + 2 * minute);
  expect(await world.rows()).toEqual([{ n: 1, total: 5 }]);
});

test.each([
  ["reply", 0],
  ["request", 1],
])("a parcel whose %s is lost counts once, after %i refusals", async (what, refusals) => {
  const world = await World.start();
  const heal = world.lose(what, "ship");
  await world.send({ v: 5 });
  heal();
  await world.send({ v: 2 });
  await world.until(T + 2 * minute);
  expect(await world.rows()).toEqual([{ n: 2, total: 7 }]);
  expect(world.cluster.notes.get("parcels refused") ?? 0).toBe(refusals);
});

test("an Idempotency-Key holds for ten minutes, and belongs to its source", async () => {
  const world = await World.start();
  await world.until(T + 9.9 * minute);
  await world.send({ source: "a", v: 1 }, "1");
  await world.pass(limits.idempotencyMs - second);
  expect(
    await world.send(
      [
        { source: "a", v: 1 },
        { source: "a", v: 1 },
      ],
      "1",
    ),
  ).toMatchObject({ duplicate: 1, accepted: 1 });
  expect(await world.send({ source: "b", v: 1 }, "1")).toMatchObject({ accepted: 1 });
});

test("a resend is deduplicated after its identity has left memory and the log", async () => {
  const world = await World.start();
  const readings = (from) => Array.from({ length: 20_000 }, (_, n) => ({ time: T + (n % 5000), v: from + n }));
  for (const from of [0, 20_000, 40_000, 60_000]) await world.send(readings(from));
  await world.pass(minute);
  world.object("cell").restart();
  expect(await world.send(readings(10_000))).toMatchObject({ accepted: 0, duplicate: 20_000 });
  await world.pass(minute);
  expect(await world.rows()).toMatchObject([{ n: 80_000 }]);

  await world.pass(2 * hour);
  expect(world.object("cell").store.bytes).toBeLessThan(2000);
  expect(world.object("rendezvous").store.keys({ from: "pane/", to: "pane0" })).toEqual([]);
});

test("a leaf that is cut off stops taking readings, and what it held counts however long that was", async () => {
  const world = await World.start();
  await world.send({ v: 1 });
  await world.pass(2 * second);
  const heal = world.lose("request", "ship");
  await world.send({ v: 2 });
  await world.pass(11 * minute);
  await expect(world.send({ v: 4 })).rejects.toMatchObject({ status: 503 });
  await world.pass(2 * hour);
  heal();
  await world.pass(minute);

  expect(await world.results()).toMatchObject([{ complete: true, rows: [{ total: 3 }] }]);
  expect(await world.send({ v: 8 })).toMatchObject({ accepted: 1 });
});

test("panes and parcels larger than a row, a message or the cache stay exact", async () => {
  const sql = "SELECT k, COUNT(*) AS n, MAX(note) AS note FROM s GROUP BY k WINDOW 1m HAVING n > 1";
  const world = await World.start({ clock: "manual", sql });
  const note = "x".repeat(400);
  for (const round of [0, 1]) {
    for (let window = 0; window < 5; window++) {
      const keys = round === 0 ? 9000 : 10;
      await world.send(Array.from({ length: keys }, (_, k) => ({ time: T + window * minute + round, k, note })));
    }
    await world.pass(minute);
  }
  await world.seal(T + hour);
  const results = await world.results();
  expect(results.map(({ readingCount, rows }) => [readingCount, rows.length])).toEqual(Array(5).fill([9010, 10]));
});

test("a result too large to send is cut, and says so", async () => {
  const world = await World.start({ clock: "manual", sql: "SELECT k, MAX(note) AS note FROM s GROUP BY k WINDOW 1m" });
  await world.send(Array.from({ length: 200 }, (_, k) => ({ time: T, k, note: "x".repeat(60_000) })));
  await world.seal(T + minute);
  const [result] = await world.results();
  expect(result).toMatchObject({ readingCount: 200, flags: ["truncated"] });
  expect(JSON.stringify(result).length).toBeLessThanOrEqual(limits.resultCharactersMax);
});

test("the router's own retry changes neither the counts nor what subscribers get", async () => {
  const world = await World.start({ lateness: "10m" });
  const socket = await world.subscribe({ sql: "SELECT * FROM s" });
  world.loseOneReply("ingest");
  expect(await world.send([{ v: 1 }, { time: T - hour, v: 2 }])).toMatchObject({ accepted: 1, duplicate: 0, late: 1 });
  await world.pass(second);
  expect(socket.readings).toHaveLength(2);
});

test("a backlog of many panes is folded a little at a time", async () => {
  const world = await World.start({ clock: "manual" });
  const take = vi.spyOn(Fold.prototype, "take");
  const heal = world.lose("request", "ship");
  await world.send(Array.from({ length: 60_000 }, (_, index) => ({ time: index * minute, v: 1 })));
  heal();
  expect((await world.describe()).tally.counts.accepted).toBe(60_000);
  expect(Math.max(...take.mock.results.map(({ value }) => value.size))).toBeLessThan(20_000);
  take.mockRestore();
});

test("groups too heavy for memory join `other`, and every reading still counts", async () => {
  const world = await World.start({
    clock: "manual",
    sql: "SELECT k, COUNT(*) AS n FROM s GROUP BY k WINDOW 1m HAVING MAX(note) > ''",
  });
  const note = "x".repeat(60_000);
  for (const from of [0, 250, 500, 750])
    await world.send(Array.from({ length: 250 }, (_, k) => ({ time: T, k: from + k, note })));
  await world.seal(T + minute);
  const [{ flags, rows, other }] = await world.results();
  expect([flags, rows.length + other.n]).toEqual([["overflow"], 1000]);
});
