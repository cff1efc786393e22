import { expect, test } from "vitest";
import { directoryRegister } from "../../cluster/registers/client.ts";
import { cloudflareGeography } from "../../core/cost-space/cloudflare-geography.ts";
import { partsOf } from "../../core/matching/partition/kd-tree.ts";
import { hostIn } from "../../core/protocol/names.ts";
import { moveBranch } from "../../core/tree/changes.ts";
import { ownerOf, slotOf } from "../../core/tree/slots.ts";
import { rootId } from "../../core/tree/tree.ts";
import { minute, second, World } from "../support/world.ts";

const settings = { epoch: "100ms", sql: "SELECT COUNT(*) AS n FROM s WINDOW 10s" };

/** Ten requests a second from each region, of so many readings each. */
async function traffic(world, durationMs, sizes) {
  const requests = [];
  for (const end = world.now + durationMs; world.now < end; await world.pass(100)) {
    for (const [region, size] of Object.entries(sizes)) {
      const readings = Array.from({ length: size }, (_, source) => ({
        source: `${region}-${(source + world.now) % 997}`,
        time: world.now,
      }));
      requests.push(world.worker.send("s", readings, undefined, region));
    }
  }
  const outcomes = await world.run(Promise.all(requests));
  return outcomes.reduce((sum, { accepted }) => sum + accepted, 0);
}

const treeOf = async (world) => (await world.run(world.worker.directory("s"))).tree;
const hostsOf = async (world, level = 0) =>
  (await treeOf(world)).cells
    .filter((cell) => cell.level === level)
    .map(({ host }) => host)
    .sort();
const eventsOf = async (world) => (await treeOf(world)).events.map(({ type }) => type);

async function start(more = {}) {
  const world = await World.start({ ...settings, ...more });
  world.cluster.spreadOverTheWorld();
  return world;
}

test("a leaf follows its sources, stays while they do, and counts each reading once", async () => {
  const world = await start();
  let sent = await traffic(world, 30 * second, { weur: 5 });
  expect((await treeOf(world)).events).toMatchObject([
    { type: "migrate", reason: expect.stringMatching(/^Most of its traffic came from weur, .* to cell-\d in weur\.$/) },
    { type: "migrate", cell: rootId },
  ]);
  sent += await traffic(world, 30 * second, { oc: 5 });
  expect(await hostsOf(world)).toEqual(["oc"]);
  await world.pass(minute);
  expect((await world.rows()).reduce((sum, { n }) => sum + n, 0)).toBe(sent);
});

test("the leaf of a region that hosts nothing goes to the nearest that does", async () => {
  const world = await start();
  await traffic(world, 10 * second, { afr: 50 });
  expect(await hostsOf(world)).toEqual(["weur"]);
});

test("far regions get leaves of their own below capacity, near ones share one, and nothing changes after that", async () => {
  const world = await start();
  const sizes = { enam: 3, weur: 3, eeur: 1, oc: 3 };
  await traffic(world, 20 * second, sizes);
  expect(await hostsOf(world)).toEqual(["enam", "oc", "weur"]);
  const events = await eventsOf(world);
  await traffic(world, 40 * second, sizes);
  expect(await eventsOf(world)).toEqual(events);
});

test("a trickle from afar, or one burst, moves nothing", async () => {
  const world = await start();
  for (let count = 0; count < 60; count++, await world.pass(second)) {
    const readings = Array.from({ length: count === 30 ? 5000 : 1 }, (_, source) => ({ source }));
    await world.run(world.worker.send("s", readings, undefined, "oc"));
  }
  expect(await eventsOf(world)).toEqual([]);
});

test("an overloaded leaf splits by region when that is the cheaper plan", async () => {
  const world = await start({ cellCapacity: 700 });
  await traffic(world, 10 * second, { weur: 50 });
  await traffic(world, 10 * second, { weur: 50, eeur: 45 });
  const { cells, owners } = await treeOf(world);
  const hostFor = (region) =>
    new Set(
      Array.from({ length: 1024 }, (_, bucket) => ownerOf(owners, slotOf(region, bucket))).map(
        (id) => cells.find((cell) => cell.id === id).host,
      ),
    );
  expect([hostFor("weur"), hostFor("eeur")]).toEqual([new Set(["weur"]), new Set(["eeur"])]);
});

test.each([
  ["delay", ["weur"]],
  ["load", ["eeur", "weur"]],
])("with %s first, the leaves of a busy region run on %j", async (placement, hosts) => {
  const world = new World();
  world.cluster.geography = { ...cloudflareGeography, capacityOf: () => 6 };
  world.worker = new world.worker.constructor(world.cluster);
  await world.settings({ epoch: "100ms", cellCapacity: 250, placement });
  await traffic(world, 2 * minute, { weur: 60 });
  expect([...new Set(await hostsOf(world))].filter((host) => host.endsWith("eur"))).toEqual(hosts);
});

test("a stream is made near its first client, and its matcher follows its leaf", async () => {
  const world = await start({ sql: "" });
  await world.run(world.worker.send("far", [{ v: 1 }], undefined, "me"));
  expect(hostIn((await world.run(world.worker.directory("far"))).rendezvous)).toBe("apac");

  const socket = await world.subscribe({ sql: "SELECT * FROM s" });
  const sent = await traffic(world, 20 * second, { oc: 5 });
  const [partition] = partsOf((await world.run(world.worker.directory("s"))).matching.space);
  expect(partition.map(({ host }) => host)).toContain("oc");
  await world.pass(5 * second);
  expect(socket.readings).toHaveLength(sent);
});

test("inner cells are made near their children, and go back there from anywhere else", async () => {
  const world = await start({ cellCapacity: 30 });
  await traffic(world, 20 * second, { oc: 90 });
  expect(new Set(await hostsOf(world, 1))).toEqual(new Set(["oc"]));
  const { incarnation, tree } = await world.run(world.worker.directory("s"));
  const { id } = tree.cells.find(({ level }) => level === 1);
  const exile = (directory) => ({
    ...directory,
    version: directory.version + 1,
    tree: moveBranch(directory.tree, id, "eeur", { time: 0, reason: "Exiled" }),
  });
  await world.run(directoryRegister(world.cluster.worker(), incarnation).update(exile));
  await world.settings({});
  await traffic(world, 8 * second, { oc: 90 });
  expect(await hostsOf(world, 1)).not.toContain("eeur");
  expect((await treeOf(world)).events.map(({ reason }) => reason)).toContainEqual(
    expect.stringMatching(/from eeur .* in oc took its place/),
  );
}, 120_000);
