import { expect, test } from "vitest";
import { changeDirectory } from "../../../cluster/directory/client.ts";
import { suspectCell, suspectRendezvous } from "../../../cluster/failure-detection/failover-client.ts";
import { cellName } from "../../../core/protocol/names.ts";
import { methodNamed } from "../../../sim/platform/methods.ts";
import { minute, second, World } from "../../support/world.ts";

async function start() {
  const world = await World.start({ region: "oc", sql: "SELECT COUNT(*) AS n FROM s WINDOW 10s" });
  world.cluster.spreadOverTheWorld();
  await world.send({ time: world.now, v: 0 });
  const directory = await directoryOf(world);
  return { world, directory, leaf: cellName(directory.incarnation, directory.tree.cells[0]) };
}

const directoryOf = (world) => world.run(world.worker.directory("s"));
const takeovers = async (world) => (await directoryOf(world)).tree.events.filter(({ type }) => type === "failover");
const counted = async (world) => (await world.rows()).reduce((sum, { n }) => sum + n, 0);

/** Makes an object's calls wait for this long from now. Returns those that have had to. */
function stall(world, name, forMs) {
  const [until, waiting] = [world.now + forMs, []];
  world.cluster.queue = (message, served) => {
    if (message.name !== name || world.now >= until) return served();
    waiting.push(message.envelope.method);
    world.cluster.scheduler.after(until - world.now, served);
  };
  return waiting;
}

test("a write waits its turn at a leaf, and is not sent again", async () => {
  const { world, leaf } = await start();
  const waiting = stall(world, leaf, 15 * second);
  expect(await world.send({ v: 1 })).toMatchObject({ accepted: 1 });
  expect(waiting.filter((method) => method === methodNamed("ingest"))).toHaveLength(1);
  expect(waiting).toContain(methodNamed("probe"));
  await world.pass(minute);
  expect([await takeovers(world), await counted(world)]).toEqual([[], 2]);
});

test("a write whose turn does not come is answered 429, and counts once when it is sent again", async () => {
  const { world, leaf } = await start();
  stall(world, leaf, 50 * second);
  const reading = { time: world.now, v: 1 };
  for (let count = 0; count < 2; count++)
    await expect(world.send(reading)).rejects.toMatchObject({ status: 429, code: "overloaded" });
  await world.send(reading);
  await world.pass(minute);
  expect([await takeovers(world), await counted(world)]).toEqual([[], 2]);
});

test("a rendezvous with a long queue keeps its place, whoever suspects it", async () => {
  const { world, directory } = await start();
  const waiting = stall(world, directory.rendezvous, 50 * second);
  await world.send({ v: 1 });
  expect(await world.run(suspectRendezvous(world.cluster.worker(), directory))).toBeUndefined();
  await world.pass(2 * minute);
  expect(waiting).toContain(methodNamed("probe"));
  expect([await takeovers(world), await counted(world)]).toEqual([[], 2]);
});

test("so does an inner cell", async () => {
  const { world, directory } = await start();
  const [leaf] = directory.tree.cells;
  const inner = { ...leaf, id: directory.tree.nextId, level: 1 };
  const tree = { ...directory.tree, nextId: inner.id + 1, cells: [inner, { ...leaf, parent: inner.id }] };
  const caller = world.cluster.worker();
  const changed = await world.run(changeDirectory(caller, directory.incarnation, () => ({ tree })));
  const waiting = stall(world, cellName(directory.incarnation, inner), 50 * second);
  await world.send({ v: 1 });
  expect(await world.run(suspectCell(caller, changed, inner.id))).toBeUndefined();
  await world.pass(2 * minute);
  expect(waiting).toEqual(expect.arrayContaining([methodNamed("ship"), methodNamed("probe")]));
  expect([await takeovers(world), await counted(world)]).toEqual([[], 2]);
});

test("a leaf with a long queue is replaced if its host is then lost", async () => {
  const { world, leaf } = await start();
  stall(world, leaf, 50 * second);
  await expect(world.send({ v: 1 })).rejects.toMatchObject({ status: 429 });
  world.cluster.unreachable.add("oc");
  await world.pass(15 * second);
  expect(await takeovers(world)).toContainEqual(expect.objectContaining({ cell: 1 }));
});

test("a leaf that fails its calls is replaced at once, though its host is up", async () => {
  const { world, leaf } = await start();
  world.cluster.unreachable.add(leaf);
  expect(await world.send({ v: 1 })).toMatchObject({ accepted: 1 });
  expect(await takeovers(world)).toMatchObject([{ cell: 1 }]);
});

test("one that neither answers nor fails them is replaced after a minute", async () => {
  const { world, leaf } = await start();
  stall(world, leaf, 10 * minute);
  await expect(world.send({ v: 1 })).rejects.toMatchObject({ status: 429 });
  await world.pass(50 * second);
  expect(await takeovers(world)).toMatchObject([{ cell: 1 }]);
});
