import { expect, test } from "vitest";
import { methodNamed } from "../../../sim/platform/methods.ts";
import { connect, issue } from "../../support/tokens.ts";
import { closed, iso, minute, second, T, World } from "../../support/world.ts";
import { caughtUp, types, untilFrame } from "./past-support.ts";

const sql = "SELECT COUNT(*) AS n, SUM(v) AS total FROM s WINDOW 1m";
const from = iso(T);
/** Each closed result with readings, as its minute, revision and total. */
const story = (socket) =>
  closed(socket)
    .filter(({ readingCount }) => readingCount !== 0)
    .map(({ start, revision, rows }) => [(Date.parse(start) - T) / minute, revision, rows[0].total]);

/** Minutes 0, 1 and 2 have closed with totals 1, 2 and 3. */
async function threeMinutes(settings = {}) {
  const world = await World.start(settings);
  for (const v of [1, 2, 3]) {
    await world.send({ v });
    await world.until(T + v * minute + 20 * second);
  }
  return world;
}

test("a query's history from the window that holds `from`, then live, then its open and later results", async () => {
  const world = await threeMinutes();
  await world.send({ v: 4 });
  await world.pass(2 * second);
  const socket = await caughtUp(world, { query: "q", from: iso(T + 90 * second) });
  expect(types(socket)).toEqual(["subscribed", "result", "result", "live", "result"]);
  expect(socket.results.at(-1)).toMatchObject({ closed: false, rows: [{ total: 4 }] });
  await world.send([
    { time: T, v: 10 },
    { time: T + minute, v: 20 },
  ]);
  await world.pass(minute);
  expect(story(socket)).toEqual([
    [1, 1, 2],
    [2, 1, 3],
    [1, 2, 22],
    [3, 1, 4],
  ]);
});

test("a result that is still on its way to the history is waited for", async () => {
  const world = await threeMinutes();
  await world.send({ v: 4 });
  const heal = world.lose("request", "record");
  await world.pass(minute);
  const socket = await world.subscribe({ query: "q", from });
  await world.pass(second);
  expect(types(socket)).toEqual(["subscribed"]);
  heal();
  await untilFrame(world, socket, "live");
  expect(story(socket)).toEqual([
    [0, 1, 1],
    [1, 1, 2],
    [2, 1, 3],
    [3, 1, 4],
  ]);
});

test.each([
  ["before the history is read", 1],
  ["between the two reads of a page", 2],
])("results that are made %s come once", async (_, heldCall) => {
  const world = await threeMinutes({ clock: "wall", wait: "1s" });
  await world.send({ v: 4 });
  await world.until(T + 4 * minute - second);
  let calls = 0;
  world.cluster.tamper = ({ envelope }) =>
    envelope.method === methodNamed("history") && ++calls >= heldCall ? "request" : undefined;
  const socket = await world.subscribe({ query: "q", from });
  await world.pass(second);
  await world.send({ time: T, v: 10 });
  while ((await world.run(world.worker.latest("q", true))).rows[0].total !== 4) await world.pass(second);
  await world.pass(4 * second);
  world.cluster.tamper = () => undefined;
  await untilFrame(world, socket, "live");
  await world.pass(minute);
  expect(story(socket)).toEqual([
    [0, 2, 11],
    [1, 1, 2],
    [2, 1, 3],
    [3, 1, 4],
  ]);
});

test.each([{ query: "q" }, { sql }])("%o resumes in the middle of the past after a restart", async (interest) => {
  const world = await threeMinutes();
  const first = await caughtUp(world, { ...interest, from });
  world.object("gateway").restart();
  await world.send([
    { time: T, v: 10 },
    { time: T + 2 * minute, v: 30 },
  ]);
  await world.pass(minute);
  const again = await caughtUp(world, { ...interest, from, cursor: first.frames[1].cursor });
  expect(types(again)).not.toContain("gap");
  const revised =
    "sql" in interest
      ? [
          [2, 1, 33],
          [0, 2, 11],
          [2, 2, 33],
        ]
      : [
          [2, 2, 33],
          [0, 2, 11],
        ];
  expect(story(again)).toEqual([[1, 1, 2], ...revised]);
});

test("a query over a query has a past too, but ad-hoc SQL over one and an alert have none", async () => {
  const world = await World.start();
  await world.query("twice", "SELECT 2 * total AS total FROM q");
  await world.send({ v: 1 });
  await world.pass(80 * second);
  const socket = await caughtUp(world, { query: "twice", from });
  await world.send({ v: 2 });
  await world.pass(minute);
  expect(story(socket)).toEqual([
    [0, 1, 2],
    [1, 1, 4],
  ]);
  for (const refused of [
    { sql: "SELECT total FROM q", from },
    { alert: "a", from },
    { query: "q", from: "soon" },
  ])
    expect((await world.subscribe(refused)).frames).toMatchObject([{ type: "error", code: "bad_frame" }]);
});

test("an ad-hoc aggregate's closed windows are computed, and its open window has its earlier readings", async () => {
  const world = await threeMinutes({ sql: "" });
  await world.send({ v: 4 });
  await world.pass(2 * second);
  const socket = await caughtUp(world, { sql, from: iso(T + 90 * second) });
  expect(story(socket)).toEqual([
    [1, 1, 2],
    [2, 1, 3],
  ]);
  await world.send([{ v: 40 }, { time: T + minute, v: 20 }]);
  await world.pass(2 * minute);
  expect(story(socket).slice(2).sort()).toEqual([
    [1, 2, 22],
    [3, 1, 44],
  ]);
});

test("a token with `read` learns nothing of the past from those who ask the same aggregate", async () => {
  const world = await World.start({ sql: "" });
  await world.send({ v: 100 });
  await world.pass(2 * second);
  const admin = await world.subscribe({ sql });
  const historian = await connect(world, await issue(world, { history: ["s"] }), { sql, from });
  await world.pass(5 * second);
  const reader = await connect(world, await issue(world, { read: ["s"] }), { sql });
  const latecomer = await connect(world, await issue(world, { history: ["s"] }), { sql, from: iso(T + 1) });
  await world.send({ v: 1 });
  await world.pass(80 * second);
  for (const socket of [admin, historian, latecomer]) expect(story(socket)).toEqual([[0, 1, 101]]);
  expect(new Set(reader.results.map(({ rows }) => rows[0]?.total ?? 1))).toEqual(new Set([1]));
  expect(story(reader)).toEqual([[0, 1, 1]]);
});

test("a revision of an old window does not cost a slow client the open result that it skipped", async () => {
  const world = await threeMinutes();
  const socket = await world.subscribe({ query: "q", ack: "true" });
  socket.meter = { ...socket.meter, acknowledgedBytes: -1e7 };
  await world.send({ v: 4 });
  await world.pass(2 * second);
  await world.send({ time: T, v: 10 });
  await world.pass(20 * second);
  expect(socket.results.filter(({ closed }) => !closed)).toEqual([]);
  world.worker.sendFrame(socket, { type: "ack", id: "default", cursor: socket.frames.at(-1).cursor });
  await world.pass(second);
  expect(socket.results.slice(-2)).toMatchObject([{ revision: 2 }, { closed: false, rows: [{ total: 4 }] }]);
});
