import { expect, onTestFinished, test, vi } from "vitest";
import { limits } from "../../../core/protocol/limits.ts";
import { gatewayName } from "../../../core/protocol/names.ts";
import { leavesOf } from "../../../core/tree/tree.ts";
import { Cache } from "../../../runtime/cache/cache.ts";
import { noFaults } from "../../../sim/platform/faults.ts";
import { methodNamed } from "../../../sim/platform/methods.ts";
import { connect, issue } from "../../support/tokens.ts";
import { hour, iso, minute, second, T, World } from "../../support/world.ts";
import { acknowledgeAll, caughtUp, cursorOf, sorted, types, untilFrame } from "./past-support.ts";

const all = { sql: "SELECT * FROM s", from: iso(T - hour) };
const values = (socket) => socket.readings.map(({ v }) => v);
const range = (from, to) => Array.from({ length: to - from }, (_, index) => from + index);
/** A reading whose time rises with `v`. */
const old = (v, fields = {}) => ({ source: `s${v}`, time: T - hour + v * second, v, ...fields });

/** A past that is larger than what may be unacknowledged. */
async function bulkyWorld() {
  const world = await World.start({ sql: "" });
  await world.send(range(0, 100).map((v) => old(2 * v, { bulk: "x".repeat(60_000) })));
  return world;
}
const evens = range(0, 100).map((v) => 2 * v);

test("the stored readings that match, in order, then live ones, and none from before `from`", async () => {
  const world = await World.start({ sql: "" });
  await world.send([old(3), old(-1), old(1), old(2, { skip: true })]);
  const socket = await caughtUp(world, { ...all, sql: "SELECT v FROM s WHERE skip IS NULL -- a comment" });
  await world.send([old(0), old(-2), { v: 4 }]);
  await world.pass(minute);
  expect(types(socket).slice(0, 4)).toEqual(["subscribed", "readings", "live", "readings"]);
  expect([values(socket).slice(0, 2), sorted(values(socket).slice(2))]).toEqual([
    [1, 3],
    [0, 4],
  ]);
});

test("what is accepted before the scan comes once, even if it reaches the gateway after `live`; so does a late one", async () => {
  const world = await World.start({ sql: "" });
  const losing = (...methods) => {
    world.cluster.tamper = ({ envelope }) =>
      methods.map(methodNamed).includes(envelope.method) ? "request" : undefined;
  };
  await world.send(old(1));
  await world.settings({ lateness: "30m" });
  losing("cut", "deliver");
  const socket = await world.subscribe(all);
  await world.send([old(2), { v: 3 }]);
  losing("deliver");
  await untilFrame(world, socket, "live");
  expect(values(socket)).toEqual([1, 3]);
  losing();
  await world.send({ v: 4 });
  await world.pass(minute);
  expect([values(socket), types(socket).includes("gap")]).toEqual([[1, 3, 2, 4], false]);
});

test("a slow client is sent no more than it has room for, across hibernation and writes on both sides of it", async () => {
  const world = await bulkyWorld();
  const socket = await world.subscribe({ ...all, ack: "true" });
  await world.pass(5 * second);
  expect(socket.meter.sentBytes).toBeLessThan(limits.inFlightBytesMax + 512 * 1024);
  await world.send([old(1), old(197), { v: 200 }]);
  await world.pass(4 * minute);
  expect(types(socket)).not.toContain("live");
  await acknowledgeAll(world, socket);
  expect(sorted(values(socket))).toEqual(sorted([...evens, 1, 197, 200]));
  expect(socket.frames.slice(-2)).toMatchObject([{ type: "live" }, { readings: [{ v: 1 }] }]);
  expect([socket.open, types(socket).includes("gap")]).toEqual([true, false]);
});

test("leaves that are made and retire while a slow client waits repeat nothing and lose nothing", async () => {
  const world = await bulkyWorld();
  world.cluster.tunables.graceMs = 20 * second;
  const leaves = async () => leavesOf((await world.run(world.worker.directory("s"))).tree).length;
  const socket = await world.subscribe({ ...all, ack: "true" });
  await world.pass(second);
  await world.settings({ epoch: "100ms", cellCapacity: 100 });
  const written = [];
  for (let rounds = 3; rounds > 0; await world.pass(100)) {
    const readings = range(0, 40).map((n) => ({ ...old(5 * n + 1), v: 1000 + written.length + n }));
    await world.send(readings);
    written.push(...readings.map(({ v }) => v));
    if ((await leaves()) > 1) rounds--;
  }
  while ((await leaves()) > 1) await world.pass(10 * second);
  await world.pass(minute);
  await acknowledgeAll(world, socket);
  expect([sorted(values(socket)), types(socket).includes("gap")]).toEqual([[...evens, ...written], false]);
});

test("equal readings on both sides of a cursor all come once", async () => {
  const world = await World.start({ sql: "", dedupe: false });
  await world.send(Array(1200).fill(old(1)));
  const first = await caughtUp(world, all);
  await world.send(Array(5).fill(old(1)));
  const again = await caughtUp(world, { ...all, cursor: first.frames[1].cursor });
  expect(first.frames[1].readings.length + again.readings.length).toBe(1205);
});

test("a token's past, and the open windows of its aggregate, are limited by its scan budget", async () => {
  const budget = vi.spyOn(limits, "tokenScanReadingsMax", "get").mockReturnValue(30);
  onTestFinished(() => budget.mockRestore());
  const world = await World.start({ sql: "" });
  await world.send(range(0, 40).map((v) => ({ v })));
  const credential = await issue(world, { history: ["s"] });
  const raw = await connect(world, credential, all);
  const aggregate = await connect(world, credential, { ...all, sql: "SELECT SUM(v) AS total FROM s WINDOW 1d" });
  expect(raw.frames).toMatchObject([{ type: "subscribed" }, { code: "too_expensive" }]);
  expect(aggregate.frames).toMatchObject([{ code: "too_expensive" }]);
  expect((await world.run(world.worker.directory("s"))).queries).toEqual([]);
  expect(values(await caughtUp(world, all))).toHaveLength(40);
});

test("a token is not charged for scanning again what its reader held when it was evicted", async () => {
  const budget = vi.spyOn(limits, "tokenScanReadingsMax", "get").mockReturnValue(110);
  const evictions = vi.spyOn(Cache.prototype, "set").mockImplementation(() => {});
  onTestFinished(() => [budget, evictions].forEach((spy) => void spy.mockRestore()));
  const world = await bulkyWorld();
  const socket = await connect(world, await issue(world, { history: ["s"] }), { ...all, ack: "true" });
  await acknowledgeAll(world, socket);
  expect([values(socket), types(socket).at(-1)]).toEqual([evens, "live"]);
});

test("a past that outlasts the gateway's log is sent whole, and then a gap", async () => {
  const world = await bulkyWorld();
  const socket = await world.subscribe({ ...all, ack: "true" });
  await world.pass(5 * second);
  await world.send(old(1));
  await world.pass(3 * limits.gatewayLogMs);
  await acknowledgeAll(world, socket);
  expect([values(socket), types(socket).slice(-2)]).toEqual([evens, ["live", "gap"]]);
});

test("a cursor that has lapsed in the middle of the past gets a gap and the rest, and one after it only the gap", async () => {
  const world = await World.start({ sql: "" });
  await world.send(range(0, 1500).map((v) => old(v, { source: "a" })));
  const first = await caughtUp(world, all);
  world.worker.disconnect(first);
  await world.pass(3 * limits.resumeMs);
  expect(world.object("gateway")).toBeUndefined();
  const rest = await caughtUp(world, { ...all, cursor: first.frames[1].cursor });
  expect([types(rest), values(rest)]).toEqual([["subscribed", "gap", "readings", "live"], range(1000, 1500)]);
  const none = await untilFrame(world, await world.subscribe({ ...all, cursor: cursorOf(first) }), "gap");
  expect(types(none)).toEqual(["subscribed", "gap"]);
  const garbled = await caughtUp(world, { ...all, cursor: `${rest.frames[2].cursor}garbled` });
  expect([types(garbled)[1], values(garbled).length]).toEqual(["gap", 1500]);
});

test("a scan that fails ends the subscription with an error, from which it can be resumed", async () => {
  const world = await World.start({ sql: "" });
  await world.send(old(1));
  const heal = world.lose("request", "plan");
  const first = await untilFrame(world, await world.subscribe(all), "error");
  expect(first.frames).toMatchObject([{ type: "subscribed" }, { code: "unavailable" }]);
  await world.pass(minute);
  heal();
  const again = await caughtUp(world, { ...all, cursor: cursorOf(first) });
  expect([types(again), values(again)]).toEqual([["subscribed", "readings", "live"], [1]]);
});

test("a leaf that cannot be reached is a gap", async () => {
  const world = await World.start({ sql: "" });
  await world.send(old(1));
  world.lose("request", "cut");
  expect(types(await caughtUp(world, all))[1]).toBe("gap");
});

test("every scope against `from`", async () => {
  const world = await World.start();
  await world.send([old(1, { site: "oslo" }), old(2, { site: "rome" })]);
  await world.pass(minute);
  const aggregate = { ...all, sql: "SELECT SUM(v) AS total FROM s WINDOW 1m" };
  const interests = [all, aggregate, { query: "q", from: all.from }, { sql: all.sql }];
  const seenBy = async (grant) => {
    const credential = await issue(world, grant);
    const seen = [];
    for (const interest of interests) {
      const socket = await connect(world, credential, interest);
      await world.pass(3 * second);
      seen.push(socket.frames[0].code ?? [...values(socket), ...socket.results.map(({ rows }) => rows[0].total)]);
    }
    return seen;
  };
  const no = "forbidden";
  expect(await seenBy({ write: ["s"] })).toEqual([no, no, no, no]);
  expect(await seenBy({ read: ["s"], history: ["other"] })).toEqual([no, no, no, []]);
  expect(await seenBy({ queries: ["q"] })).toEqual([no, no, [3], no]);
  expect(await seenBy({ history: ["s"] })).toEqual([[1, 2], [3], no, no]);
  expect(await seenBy({ history: ["s"], read: ["s"], where: "site = 'rome'" })).toEqual([[2], [2], no, []]);

  const { cursor } = (await caughtUp(world, all)).frames[0];
  const borrower = await connect(world, await issue(world, { read: ["s"] }), { sql: all.sql, cursor });
  expect(types(borrower)).toEqual(["subscribed", "gap"]);
});

test.each([1, 2])("a client that keeps losing its socket gets each reading once, under faults (%i)", async (seed) => {
  const world = await World.start({ sql: "" });
  const { cluster } = world;
  const { random } = cluster;
  for (let draw = 0; draw < seed; draw++) random.next();
  Object.assign(cluster.tunables, { segmentEntries: 2, fileReadings: 20, taskReadings: 40, compactAfterMs: 1000 });
  let sent = 0;
  const write = (count) => {
    const readings = range(sent, sent + count).map((v) => ({
      source: `s${v}`,
      v,
      time: T - second * random.between(0, 60),
    }));
    sent += count;
    return world.run(
      (async () => {
        while (!(await world.worker.send("s", readings).catch(() => false)));
      })(),
    );
  };
  for (let batch = 0; batch < 12; batch++) await write(20);
  await world.pass(minute);

  const frames = [];
  const parameters = { ...all, gateway: gatewayName({ id: 1, host: "enam" }) };
  cluster.faults = {
    ...noFaults,
    requestLoss: 0.02,
    replyLoss: 0.02,
    duplication: 0.05,
    delay: 0.1,
    delayMsMax: 1500,
    bucketFailure: 0.05,
  };
  for (let round = 0; round < 12; round++) {
    const socket = await world.subscribe({
      ...parameters,
      ...(frames.length > 0 && { cursor: cursorOf({ frames }) }),
    });
    await write(5);
    await world.pass(random.between(0, 3000));
    frames.push(...socket.frames.slice(0, random.between(1, 4)));
    if (random.chance(0.5)) world.object("gateway").restart();
  }
  cluster.faults = noFaults;
  const last = await world.subscribe({ ...parameters, cursor: cursorOf({ frames }) });
  await world.pass(2 * minute);
  frames.push(...last.frames);
  expect(sorted(frames.flatMap(({ readings = [] }) => readings.map(({ v }) => v)))).toEqual(range(0, sent));
  expect(types({ frames }).filter((type) => type === "live" || type === "gap")).toEqual(["live"]);
});
