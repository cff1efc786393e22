import { expect, onTestFinished, test, vi } from "vitest";
import { partsOf } from "../../core/matching/partition/kd-tree.ts";
import { gone } from "../../core/protocol/messages/reply.ts";
import { hostIn } from "../../core/protocol/names.ts";
import { Rendezvous } from "../../durable-objects/rendezvous/rendezvous.ts";
import { noFaults } from "../../sim/platform/faults.ts";
import { methodNamed } from "../../sim/platform/methods.ts";
import { closed, hour, iso, minute, second, T, World } from "../support/world.ts";

/* Streams here live in oc, which holds no copy of the directory, and their senders are somewhere that is never cut. */

async function start(settings = {}) {
  const world = await World.start({
    region: "oc",
    sql: "SELECT COUNT(*) AS n, SUM(v) AS total FROM s WINDOW 10s",
    ...settings,
  });
  world.cluster.spreadOverTheWorld();
  return world;
}

async function steadily(world, durationMs, everyMs = 250) {
  const requests = [];
  for (const end = world.now + durationMs; world.now < end; await world.pass(everyMs))
    requests.push(world.worker.send("s", [{ source: requests.length % 7, time: world.now, v: 1 }]));
  return (await world.run(Promise.all(requests))).length;
}

const directoryOf = (world) => world.run(world.worker.directory("s"));
const counted = async (world) => (await world.rows()).reduce((sum, { n }) => sum + n, 0);
const cut = (world, host) => world.cluster.unreachable.add(host);
const heal = (world) => world.cluster.unreachable.clear();

test("a busy stream keeps replicas, more of them at the root, and stands them down when it is quiet", async () => {
  const world = await start();
  await steadily(world, 40 * second);
  const busy = await directoryOf(world);
  expect(busy.tree.cells[0].replicas.map(({ host }) => host)).toEqual(["apac"]);
  expect(busy.succession.replicas).toMatchObject([
    { host: "apac", inSync: true },
    { host: "wnam", inSync: true },
  ]);
  await world.pass(3 * minute);
  const quiet = await directoryOf(world);
  expect([quiet.tree.cells[0].replicas, quiet.succession.replicas.length, quiet.succession.former]).toEqual([
    [],
    1,
    [],
  ]);
});

test("replicas go far away if asked, and one that is lost is replaced", async () => {
  const world = await start({ replicaPlacement: "far" });
  const hosts = async () => {
    const { tree, succession } = await directoryOf(world);
    return [tree.cells[0].replicas, succession.replicas].map((replicas) => replicas.map(({ host }) => host));
  };
  let sent = await steadily(world, 40 * second);
  expect(await hosts()).toEqual([["weur"], ["weur", "eeur"]]);
  cut(world, "weur");
  sent += await steadily(world, 40 * second);
  expect(await hosts()).toEqual([["eeur"], ["eeur", "enam"]]);
  await world.pass(minute);
  expect([await counted(world), (await directoryOf(world)).tree.events]).toEqual([sent, []]);
});

test("the first replica that is alive takes over", async () => {
  const world = await start({ replicas: 3 });
  await steadily(world, 40 * second);
  const before = await directoryOf(world);
  cut(world, "oc");
  cut(world, "apac");
  await steadily(world, 20 * second);
  const { rendezvous, tree, succession } = await directoryOf(world);
  expect([hostIn(rendezvous), succession.term]).toEqual(["wnam", 2]);
  expect(tree.cells.filter(({ deposed }) => !deposed).map(({ id }) => id)).toEqual([
    before.tree.cells[0].replicas[1].id,
  ]);
});

test("a deposed leaf delivers what it held as revisions, and windows say what happened", async () => {
  const world = await start();
  const socket = await world.subscribe({ query: "q", region: "enam" });
  await world.until(T + 20 * minute);
  const stopLosing = world.lose("request", "ship");
  await world.send({ time: world.now, v: 1 });
  cut(world, "oc");
  stopLosing();
  // The leaf keeps no replica, so the router starts one.
  const sentAt = world.now;
  expect(await world.send({ time: world.now, v: 2 })).toMatchObject({ accepted: 1 });
  expect(world.now - sentAt).toBeLessThan(15 * second);
  await world.until(T + 32 * minute);
  const heardOf = (time) =>
    closed(socket)
      .filter(({ start }) => start === iso(time))
      .map(({ complete, flags, rows }) => [complete, flags, rows[0].total]);
  expect(heardOf(T + 20 * minute)).toEqual([[false, [], 2]]);
  expect([heardOf(T + 26 * minute), heardOf(T + 31 * minute)]).toEqual([[[true, [], null]], [[true, [], null]]]);

  heal(world);
  // After so long an outage it is asked only twice a minute.
  await world.pass(45 * second);
  expect(heardOf(T + 20 * minute).at(-1)).toEqual([true, [], 3]);
  expect(await world.results()).toMatchObject([{ complete: true, rows: [{ total: 3 }] }]);
  await world.pass(minute);
  const { tree, succession } = await directoryOf(world);
  expect([tree.cells.length, succession.former]).toEqual([1, []]);
  expect(await world.run(world.worker.sources("s"))).toMatchObject([{ counts: { accepted: 2 } }]);
});

test("a request whose reply was lost with its leaf counts once", async () => {
  const world = await start();
  await world.send({ time: T, v: 1 });
  world.cluster.mute.add("oc");
  const stopLosing = world.lose("request", "ship");
  expect(await world.send({ v: 2 })).toMatchObject({ accepted: 1 });
  world.cluster.mute.clear();
  stopLosing();
  await world.pass(minute);
  expect([await counted(world), (await world.describe()).tally.counts]).toMatchObject([
    2,
    { accepted: 2, duplicate: 1 },
  ]);
});

test.each([
  ["as they are", () => {}],
  ["in a call that comes twice", ({ cluster }) => Object.assign(cluster, { faults: { ...noFaults, duplication: 1 } })],
  ["and then restarts", (world, leaf) => world.cluster.observers.push(restartAfterTransfer(leaf))],
])("a source counts each reading once when a deposed leaf hands on its records %s", async (_, disturb) => {
  const world = await start();
  await world.send({ time: T, v: 1 });
  const leaf = world.object("cell");
  world.cluster.mute.add("oc");
  const stopLosing = world.lose("request", "ship");
  await world.send({ v: 2 });
  world.cluster.mute.clear();
  stopLosing();
  disturb(world, leaf);
  await world.pass(2 * minute);
  expect(await world.run(world.worker.sources("s"))).toMatchObject([{ counts: { accepted: 2, duplicate: 1 } }]);
});

function restartAfterTransfer(leaf) {
  let restarts = 0;
  return ({ envelope }) => envelope.method === methodNamed("transfer") && restarts++ === 0 && leaf.restart();
}

test("no closed result leaves before the replica has it", async () => {
  const world = await start();
  const socket = await world.subscribe();
  await world.send({ time: T, v: 1 });
  world.cluster.tamper = ({ fromName, role }) =>
    fromName.includes("rendezvous-1") && (role === "rendezvous" || role === "directory") ? "request" : undefined;
  await world.until(T + 35 * second);
  expect([closed(socket), await world.results()]).toEqual([[], []]);
  // The primary cannot remove the replica from the directory either, and so lets it take over.
  await world.until(T + 2 * minute);
  expect([(await directoryOf(world)).succession.term, await world.results()]).toMatchObject([
    2,
    [{ revision: 1, rows: [{ total: 1 }] }],
  ]);
});

test("a successor has a store of many pieces whole, on a manual clock too", async () => {
  const sql = "SELECT k, COUNT(*) AS n, MAX(note) AS note FROM s GROUP BY k WINDOW 1m HAVING n > 1";
  const world = await start({ clock: "manual", sql });
  const readings = (keys, offset) =>
    Array.from({ length: 4 * keys }, (_, index) => ({
      time: T + (index % 4) * minute + offset,
      k: index >> 2,
      note: "x".repeat(500),
    }));
  await world.send(readings(4000, 0));
  await world.seal(T - 1);
  await world.pass(2 * minute);
  world.cluster.unreachable.add((await directoryOf(world)).rendezvous);
  await world.send(readings(10, 1));
  await world.seal(T + hour);
  expect((await directoryOf(world)).succession.term).toBe(2);
  expect((await world.results()).map(({ readingCount, rows }) => [readingCount, rows.length])).toEqual(
    Array(4).fill([4010, 10]),
  );
});

test("the rendezvous moves to where its cells are, and no window is missed or published twice", async () => {
  const world = await start({ region: null, epoch: "100ms" });
  const socket = await world.subscribe({ query: "q", region: "oc" });
  const requests = [];
  for (const end = world.now + 40 * second; world.now < end; await world.pass(100))
    requests.push(world.worker.send("s", [{ time: world.now, v: 1 }], undefined, "oc"));
  await world.pass(minute);
  const { rendezvous, tree } = await directoryOf(world);
  expect([hostIn(rendezvous), tree.events.map(({ type }) => type)]).toEqual(["oc", ["migrate", "migrate"]]);
  const received = closed(socket).filter(({ readingCount }) => readingCount > 0);
  expect(received.every(({ complete, flags, revision }) => complete && flags.length === 0 && revision === 1)).toBe(
    true,
  );
  expect(received.reduce((sum, { readingCount }) => sum + readingCount, 0)).toBe(requests.length);
});

test("while a host is down its matcher is replaced, its subscribers go elsewhere, and a cold Worker can route", async () => {
  const world = await start({ region: "enam" });
  const all = { sql: "SELECT * FROM s", region: "enam" };
  const [lost, kept] = [await world.subscribe(all), await world.subscribe({ ...all, region: "oc" })];
  cut(world, "enam");
  const cold = new world.worker.constructor(world.cluster, "eeur");
  const moved = cold.connect({ ...all, cursor: lost.frames[0].cursor });
  await world.run(cold.send("s", [{ v: 1 }]));
  await world.pass(minute);
  await world.run(cold.send("s", [{ v: 2 }]));
  await world.pass(10 * second);
  expect(moved.frames.map(({ type }) => type).slice(0, 2)).toEqual(["subscribed", "gap"]);
  expect([moved.readings.at(-1).v, kept.readings.map(({ v }) => v)]).toEqual([2, [1, 2]]);
  expect(
    partsOf((await world.run(cold.directory("s"))).matching.space)
      .flat()
      .map(({ host }) => host),
  ).not.toContain("enam");
  expect(await world.run(cold.latest("q"))).toMatchObject({ rows: [{ total: 2 }] });
});

test("late alarms alone never depose a healthy cell", async () => {
  const world = await start({ replicas: 2 });
  const probes = vi.fn();
  world.cluster.taps.push(({ role, envelope }) => envelope.method === methodNamed("probe") && probes(role));
  for (const lateAlarm of [0.3, 1]) {
    world.cluster.faults = { ...noFaults, lateAlarm };
    for (let round = 0; round < 4; round++, await world.pass(30 * second)) await steadily(world, minute, 400);
  }
  const { tree, succession } = await directoryOf(world);
  expect([tree.events, succession.term]).toEqual([[], 1]);
  for (const role of ["cell", "rendezvous"]) expect(probes).toHaveBeenCalledWith(role);
});

test("with no replicas, a stream waits for its host", async () => {
  const world = await start({ replicas: 0 });
  await world.send({ time: T, v: 1 });
  cut(world, "oc");
  await expect(world.send({ time: T, v: 2 })).rejects.toMatchObject({ status: 503 });
  heal(world);
  await world.send({ time: T, v: 2 });
  await world.pass(minute);
  expect([await counted(world), (await directoryOf(world)).tree.events]).toEqual([2, []]);
});

test("a seal loses nothing to a takeover between its steps", async () => {
  const world = await start({ clock: "manual" });
  await world.send({ time: T, v: 1 });
  await world.send({ time: T, v: 2 });
  const { rendezvous } = await directoryOf(world);
  world.cluster.taps.push(({ envelope }) => envelope.method === methodNamed("seal") && cut(world, rendezvous));
  await world.seal(T + minute);
  expect([await world.results(), (await directoryOf(world)).succession.term]).toMatchObject([
    [{ complete: true, rows: [{ total: 3 }] }],
    2,
  ]);
});

test("a window that is sealed without a deposed leaf is revised when that is back", async () => {
  const world = await start({ clock: "manual" });
  await world.send({ time: T, v: 1 });
  await world.pass(2 * minute);
  const stopLosing = world.lose("request", "ship");
  await world.send({ time: T, v: 2 });
  const leaf = world.object("cell").name;
  world.cluster.tamper = ({ name, fromName }) => (name === leaf || fromName === leaf ? "request" : undefined);
  await world.seal(T + minute);
  expect(await world.results()).toMatchObject([{ complete: false, rows: [{ total: 1 }] }]);
  stopLosing();
  await world.pass(minute);
  expect(await world.results()).toMatchObject([{ complete: true, rows: [{ total: 3 }] }]);
});

test("a window stays incomplete through a takeover, and until its leaf's backlog has come", async () => {
  const world = await start({ sql: "SELECT COUNT(*) AS n FROM s WINDOW 10s" });
  const socket = await world.subscribe({ query: "q", region: "enam" });
  const { rendezvous } = await directoryOf(world);
  let stopLosing;
  for (let count = 0; count < 150; count++) {
    await world.until(T + 10 * second + count * 500);
    await world.send(Array.from({ length: 1000 }, (_, source) => ({ source, time: world.now })));
    if (count === 4) stopLosing = world.lose("request", "ship");
    if (count === 100) cut(world, rendezvous);
  }
  await world.run(world.worker.latest("q"));
  await world.pass(minute);
  stopLosing();
  await world.pass(minute);
  const final = new Map((await world.results()).map(({ start, readingCount }) => [start, readingCount]));
  const complete = closed(socket).filter((result) => result.complete);
  expect(complete.map(({ readingCount }) => readingCount)).toEqual(complete.map(({ start }) => final.get(start) ?? 0));
  expect([await counted(world), (await directoryOf(world)).succession.term]).toEqual([150_000, 2]);
});

test("a rendezvous that does not yet know that it is the primary is a reason to try again, and not a deleted stream", async () => {
  const world = await start();
  const unaware = vi.spyOn(Rendezvous.prototype, "configure").mockResolvedValue(gone);
  onTestFinished(() => unaware.mockRestore());
  await expect(world.settings({ wait: "1s" })).rejects.toMatchObject({ status: 503, code: "unavailable" });
});

test("lost replies stir up no replica of a leaf that is answering other calls", async () => {
  const world = await start();
  let sent = await steadily(world, 20 * second);
  const suspicions = [];
  let ingests = 0;
  world.cluster.tamper = ({ envelope: { method } }) => {
    if (method === methodNamed("suspect")) suspicions.push(method);
    return method === methodNamed("ingest") && ++ingests % 10 === 0 && ingests <= 80 ? "reply" : undefined;
  };
  sent += await steadily(world, 30 * second);
  await world.pass(minute);
  expect([suspicions, await counted(world)]).toEqual([[], sent]);
});
