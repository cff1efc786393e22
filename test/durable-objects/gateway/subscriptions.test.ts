import { expect, test } from "vitest";
import { partsOf } from "../../../core/matching/partition/kd-tree.ts";
import { limits, sizes } from "../../../core/protocol/limits.ts";
import { gatewayName } from "../../../core/protocol/names.ts";
import { methodNamed } from "../../../sim/platform/methods.ts";
import { closed, minute, second, T, World } from "../../support/world.ts";

const all = "SELECT * FROM s";
const types = (socket) => socket.frames.map(({ type }) => type);
const values = (socket) => socket.readings.map(({ v }) => v);
const cursorOf = (socket) => socket.frames.at(-1).cursor;
const at = (id, host = "enam") => ({ gateway: gatewayName({ id, host }), region: host });
const partitions = async (world) => partsOf((await world.run(world.worker.directory("s"))).matching.space);

async function resume(world, parameters, from) {
  const socket = await world.subscribe({ ...parameters, cursor: cursorOf(from) });
  await world.pass(second);
  return socket;
}

async function acknowledgeAll(world, socket) {
  for (let heard = 0; heard < socket.frames.length; await world.pass(second)) {
    heard = socket.frames.length;
    world.worker.sendFrame(socket, { type: "ack", id: "default", cursor: cursorOf(socket) });
  }
}

test("a client resumes with what it missed, once and in order, and past the resume period with a gap", async () => {
  const world = await World.start();
  const first = await world.subscribe({ sql: all });
  world.worker.disconnect(first);
  for (const v of [1, 2, 3]) await world.send({ v });
  await world.pass(limits.resumeMs - second);
  const again = await resume(world, { sql: "select *  from s" }, first);
  expect([types(again).includes("gap"), values(again)]).toEqual([false, [1, 2, 3]]);

  world.worker.disconnect(again);
  await world.send({ v: 4 });
  await world.pass(limits.resumeMs + minute);
  const late = await resume(world, { sql: all }, again);
  await world.send({ v: 5 });
  await world.pass(second);
  expect([types(late), values(late)]).toEqual([["subscribed", "gap", "readings"], [5]]);
  // The socket may break between those first two frames.
  expect(types(await resume(world, { sql: all }, { frames: late.frames.slice(0, 1) }))[1]).toBe("gap");
});

test("a client that must change gateways gets no repeats of what was still in flight to the new one", async () => {
  const world = await World.start();
  const [east, west] = [at(1, "apac"), at(1, "wnam")];
  const [first, bystander] = [
    await world.subscribe({ sql: all, ...east }),
    await world.subscribe({ sql: all, ...west }),
  ];
  world.cluster.tamper = ({ name, envelope }) =>
    name === west.gateway && envelope.method === methodNamed("deliver") ? "request" : undefined;
  await world.send({ v: 1 });
  await world.pass(5 * second);
  expect([values(first), values(bystander)]).toEqual([[1], []]);

  world.cluster.unreachable.add("apac");
  const moved = await resume(world, { sql: all, ...west }, first);
  world.worker.disconnect(moved);
  const again = await resume(world, { sql: all, ...west }, moved);
  await world.send({ v: 2 });
  world.cluster.tamper = () => undefined;
  await world.pass(minute);
  expect([types(moved), types(again)]).toEqual([
    ["subscribed", "gap"],
    ["subscribed", "gap", "readings"],
  ]);
  expect([values(again), values(bystander)]).toEqual([[2], [1, 2]]);
});

test("any frame's cursor resumes with the next frame, inside a message too", async () => {
  const world = await World.start();
  const socket = await world.subscribe({ sql: "SELECT v FROM s WHERE v % 3 > 0" });
  await world.send(Array.from({ length: 5000 }, (_, v) => ({ v })));
  await world.pass(second);
  expect(socket.frames.map(({ readings }) => readings?.length)).toEqual([undefined, 1000, 1000, 1000, 333]);
  for (const count of [1, 2, 4, 5]) {
    const again = await resume(
      world,
      { sql: "SELECT v FROM s WHERE v % 3 > 0" },
      { frames: socket.frames.slice(0, count) },
    );
    expect(values(again)).toEqual(values(socket).slice(1000 * (count - 1)));
  }
});

test("a quiet subscription resumes by an old cursor, though the log has long moved on", async () => {
  const world = await World.start();
  const rare = { sql: "SELECT * FROM s WHERE v < 0" };
  const [quiet] = [await world.subscribe(rare), await world.subscribe({ sql: all })];
  for (let count = 0; count < 30; count++, await world.pass(minute)) await world.send({ v: count });
  world.object("gateway").restart();
  await world.send({ v: -1 });
  const again = await resume(world, rare, quiet);
  expect([types(again), values(again)]).toEqual([["subscribed", "readings"], [-1]]);
});

test("results resume with each closed one once, and then the open one", async () => {
  const world = await World.start();
  await world.send({ v: 1 });
  await world.until(T + 80 * second);
  const first = await world.subscribe();
  expect(closed(first)).toHaveLength(1);
  world.worker.disconnect(first);
  await world.send({ v: 2 });
  await world.until(T + 200 * second);
  await world.send({ v: 4 });
  const again = await resume(world, { query: "q" }, first);
  const heard = again.results.map(({ closed, rows }) => [closed, rows[0].total]);
  expect(heard).toEqual([
    [true, 2],
    [true, null],
    [false, 4],
  ]);
});

test("a client that stops reading delays nobody, costs no memory, and catches up", async () => {
  const world = await World.start({ sql: "" });
  const [healthy, stalled] = [
    await world.subscribe({ sql: all, ack: "true" }),
    await world.subscribe({ sql: all, ack: "true" }),
  ];
  const note = "x".repeat(200);
  for (let sent = 0; sent < 50_000; sent += 5000) {
    await world.send(Array.from({ length: 5000 }, (_, index) => ({ v: sent + index, note })));
    await world.pass(100);
    expect(healthy.readings.length).toBe(sent + 5000);
    world.worker.sendFrame(healthy, { type: "ack", id: "default", cursor: cursorOf(healthy) });
  }
  expect(stalled.meter.sentBytes).toBeLessThan(limits.inFlightBytesMax + sizes.frameCharacters);
  await world.pass(minute);
  await acknowledgeAll(world, stalled);
  expect(values(stalled)).toEqual(Array.from({ length: 50_000 }, (_, v) => v));
});

test("a subscription made on a full socket is kept, and its latest result waits for room", async () => {
  const world = await World.start();
  const socket = await world.subscribe({ sql: all, ack: "true" });
  await world.send(Array(100).fill({ note: "x".repeat(60_000) }));
  await world.pass(second);
  world.worker.sendFrame(socket, { type: "subscribe", id: "b", query: "q" });
  await world.pass(second);
  expect([socket.frames.at(-1).type, socket.results]).toEqual(["subscribed", []]);
  await world.until(T + 2 * minute);
  await acknowledgeAll(world, socket);
  expect(closed(socket)).toMatchObject([{ readingCount: 100 }]);
});

test("a select list that multiplies its readings is written only as far as its socket has room", async () => {
  const world = await World.start({ sql: "" });
  const columns = Array.from({ length: 250 }, (_, index) => `note AS c${index}`);
  const [greedy, bystander] = [
    await world.subscribe({ sql: `SELECT ${columns} FROM s` }),
    await world.subscribe({ sql: all }),
  ];
  await world.send(Array(1000).fill({ note: "x".repeat(2500) }));
  await world.pass(second);
  expect([greedy.closeCode, bystander.readings.length]).toEqual([4008, 1000]);
});

test("a full gateway refuses new filters, with a cursor or without, and lets its clients resume", async () => {
  const world = await World.start({ sql: "" });
  const first = await world.subscribe({ sql: all });
  const wide = (index) => `SELECT * FROM s WHERE note = '${index}${"x".repeat(30_000)}'`;
  const sockets = [world.worker.connect(), world.worker.connect(), world.worker.connect()];
  for (let index = 0; index < 180; index++)
    world.worker.sendFrame(sockets[index % 3], {
      type: "subscribe",
      id: `${index}`,
      sql: wide(index),
      cursor: cursorOf(first),
    });
  await world.pass(5 * second);
  const taken = sockets.flatMap(types).filter((type) => type === "subscribed").length;
  expect(taken).toBe(Math.ceil(limits.filterCharactersPerGatewayMax / 60_150));
  expect(sockets[0].frames).toContainEqual(expect.objectContaining({ type: "error", code: "overloaded" }));
  expect(types(await resume(world, { sql: all }, first))).toEqual(["subscribed"]);
});

test("a client that is slower than the log is long gets a gap, and then live data", async () => {
  const world = await World.start({ sql: "" });
  const socket = await world.subscribe({ sql: all, ack: "true" });
  await world.send(Array(100).fill({ note: "x".repeat(60_000) }));
  await world.pass(2 * limits.gatewayLogMs);
  expect(world.object("gateway").store.bytes).toBeLessThan(5000);
  await acknowledgeAll(world, socket);
  await world.send({ v: 1 });
  await world.pass(second);
  expect(types(socket).join()).toMatch(/^subscribed(,readings)+,gap,readings$/);
});

test("a slow client skips open results, and never closed ones", async () => {
  const world = await World.start({ sql: "SELECT k, MAX(note) AS note, COUNT(*) AS n FROM s GROUP BY k WINDOW 1m" });
  const socket = await world.subscribe({ query: "q", ack: "true" });
  await world.send(Array.from({ length: 80 }, (_, k) => ({ k, note: "x".repeat(60_000) })));
  while (world.now < T + 150 * second) await world.send({ k: 0 }).then(() => world.pass(10 * second));
  await acknowledgeAll(world, socket);
  const heard = socket.results.map(({ closed, readingCount }) => [closed, readingCount]);
  expect(heard.filter(([closed, count]) => closed || count < 10 || count > 82)).toEqual([
    [true, 86],
    [true, 6],
    [false, 3],
  ]);
});

test("subscribers get a gap for what could not be delivered in time, and then live data", async () => {
  const world = await World.start();
  const sockets = [await world.subscribe(), await world.subscribe({ sql: all })];
  const heal = world.lose("request", "deliver");
  await world.send({ v: 1 });
  await world.pass(10 * minute);
  heal();
  await world.send({ v: 2 });
  await world.pass(2 * minute);
  for (const socket of sockets) expect(types(socket).slice(0, 2)).toEqual(["subscribed", "gap"]);
  expect(sockets[0].results.filter(({ readingCount }) => readingCount > 0).at(-1).rows).toEqual([{ n: 1, total: 2 }]);
  expect(values(sockets[1])).toEqual([2]);
});

test("the list of a hop that fails is split again, and the hop holds up nobody while it is away", async () => {
  const world = await World.start();
  const sockets = [];
  for (let id = 1; id <= 9; id++) sockets.push(await world.subscribe({ sql: all, ...at(id, "oc") }));
  const hop = sockets[0].gateway.name;
  const lists = [];
  world.cluster.tamper = ({ from, name, envelope }) =>
    void (from === "multicast" && lists.push([name, envelope.request.list.length]));
  await world.send({ v: 1 });
  await world.pass(second);
  expect(lists).toEqual([[hop, 8]]);

  world.cluster.unreachable.add(hop);
  await world.send({ v: 2 });
  await world.pass(5 * second);
  expect(lists.slice(1)).toEqual([[sockets[1].gateway.name, 7]]);
  await world.send({ v: 3 });
  await world.pass(100);
  expect(sockets.map(values)).toEqual([[1], ...Array(8).fill([1, 2, 3])]);
  world.cluster.unreachable.clear();
  await world.pass(minute);
  expect(values(sockets[0])).toEqual([1, 2, 3]);
});

test("a spare matcher takes over from one that is out of reach", async () => {
  const world = await World.start();
  const socket = await world.subscribe({ sql: all });
  world.cluster.unreachable.add(world.object("matcher").name);
  await world.send({ v: 1 });
  await world.pass(5 * second);
  expect(values(socket)).toEqual([1]);
});

test("a gateway that is out of reach holds up no deletion, and its subscribers are told in the end", async () => {
  const world = await World.start();
  const socket = await world.subscribe();
  world.cluster.unreachable.add(socket.gateway.name);
  await world.run(world.worker.deleteStream("s"));
  await world.pass(limits.resumeMs);
  expect(socket.frames.at(-1)).toMatchObject({ type: "error", code: "stream_deleted" });
});

test("partitions are cut under load and merged after it, and each holds only the filters that overlap it", async () => {
  const world = await World.start({ sql: "", epoch: "100ms", cellCapacity: 1000 });
  const sockets = [];
  for (let band = 0; band < 20; band++)
    sockets.push(
      await world.subscribe({
        sql: `SELECT v FROM s WHERE k >= ${5 * band} AND k < ${5 * band + 5}`,
        ...at(1 + (band % 3)),
      }),
    );
  let sent = 0;
  for (; sent < 60_000; await world.pass(50))
    await world.send(Array.from({ length: 200 }, () => ({ source: sent % 97, k: sent % 100, v: sent++ })));

  const cut = await partitions(world);
  expect(cut.length).toBeGreaterThanOrEqual(3);
  await world.pass(second);
  const held = world.cluster.objects
    .filter(({ role }) => role === "matcher")
    .map(({ store }) => store.keys({ from: "filter/", to: "filter0" }).length);
  expect(Math.max(...held)).toBeLessThanOrEqual(11);
  const heard = sockets.flatMap(values).sort((left, right) => left - right);
  expect(heard).toEqual(Array.from({ length: sent }, (_, v) => v));

  await world.pass(2 * minute);
  expect(await partitions(world)).toHaveLength(1);
});

test("a partition that no cut would relieve gets more matchers, and gives them up again", async () => {
  const world = await World.start({ sql: "", epoch: "100ms", cellCapacity: 1000, replicas: 0 });
  const socket = await world.subscribe({ sql: "SELECT v FROM s" });
  let sent = 0;
  for (; sent < 20_000; await world.pass(50))
    await world.send(Array.from({ length: 100 }, () => ({ source: sent % 97, v: sent++ })));
  expect((await partitions(world)).map(({ length }) => length > 1)).toEqual([true]);
  await world.pass(2 * minute);
  expect((await partitions(world)).map(({ length }) => length)).toEqual([1]);
  expect([socket.readings.length, new Set(values(socket)).size]).toEqual([sent, sent]);
});

test("too many filters cut a partition, though no reading comes", async () => {
  const world = await World.start({ sql: "", replicas: 0 });
  const sockets = [];
  for (let count = 0; count <= sizes.matcherFilters + 500; count++) {
    if (count % limits.subscriptionsPerSocketMax === 0) sockets.push(world.worker.connect());
    world.worker.sendFrame(sockets.at(-1), {
      type: "subscribe",
      id: `${count}`,
      sql: `SELECT * FROM s WHERE k = ${count}`,
    });
    if (count % 512 === 0) await world.pass(2 * second);
  }
  await world.pass(minute);
  expect(await partitions(world)).toHaveLength(2);
  expect(new Set(sockets.map(({ gateway }) => gateway.name)).size).toBeGreaterThan(1);
  await world.send([{ k: 7 }, { k: 10_400 }]);
  await world.pass(second);
  const frames = sockets.flatMap(({ frames }) => frames).filter(({ type }) => type !== "subscribed");
  expect(frames.map(({ id }) => id)).toEqual(["7", "10400"]);
});

test("gateways open as they fill, by region, with like subscriptions together, and are emptied when unused", async () => {
  const world = await World.start();
  const crowd = Array.from({ length: limits.socketsPerGateway }, () => world.worker.connect());
  await world.pass(second);
  const filters = Array.from({ length: 8 }, (_, v) => `SELECT * FROM s WHERE v = ${v}`);
  const sockets = [];
  for (const sql of [...filters, ...filters]) sockets.push(await world.subscribe({ sql }));
  const far = await world.subscribe({ sql: all, region: "afr" });
  const homes = [...sockets, far].map(({ gateway }) => gateway.name);
  expect(homes.slice(0, 8)).toEqual(homes.slice(8, 16));
  expect([...new Set(homes)].sort()).toEqual([at(1, "weur"), at(2), at(3)].map(({ gateway }) => gateway));

  await world.send({ v: 3 });
  for (const socket of [...crowd, ...sockets, far]) world.worker.disconnect(socket);
  await world.pass(limits.resumeMs + minute);
  expect([world.object("gateway"), world.object("matcher")]).toEqual([undefined, undefined]);
});
