import { expect, test } from "vitest";
import { estimateMs } from "../../../core/cost-space/coordinates/vivaldi.ts";
import type { Host } from "../../../core/protocol/regions.ts";
import { linksOf, partsOf } from "../../../sim/experiments/overlay/graph.ts";
import type { Regions } from "../../../sim/experiments/overlay/regions.ts";
import { noFaults, randomFaults } from "../../../sim/platform/faults.ts";
import { cell, hostsIn, manyHosts } from "./worlds.ts";

const strangersTo = (regions: Regions, host: Host) =>
  [...regions.live].filter((other) => other !== host && !regions.neighboursOf(host).includes(other));

function use(regions: Regions, from: Host, to: Host, sessions: number): void {
  for (let session = 0; session < sessions; session++) {
    regions.traffic.get(from)!.push(cell(`${from}-${to}-${session}`, 0.1, [to]));
    regions.traffic.get(to)!.push(cell(`${from}-${to}-${session}`, 0.1, [from]));
  }
}

async function expectWhole(regions: Regions): Promise<void> {
  expect(partsOf(regions.mesh)).toHaveLength(1);
  for (const host of regions.live) {
    expect(new Set(hostsIn(await regions.networkMapAt(host)))).toEqual(regions.live);
    expect(regions.neighboursOf(host).filter((other) => !regions.live.has(other))).toEqual([]);
  }
  expect([regions.breaches, regions.cluster.bugs]).toEqual([0, []]);
}

test("hosts that know a few contacts find each other and their coordinates", async () => {
  const regions = manyHosts(24);
  await regions.pass(10);
  await expectWhole(regions);
  const { hosts } = await regions.networkMapAt("h9");
  const errors = hosts.flatMap((from, index) =>
    hosts.slice(0, index).map((to) => {
      const trueMs = regions.earth.roundTripMs(from.location, to.location);
      return Math.abs(estimateMs(from.coordinate, to.coordinate) / trueMs - 1);
    }),
  );
  expect(errors.sort((left, right) => left - right)[errors.length >> 1]).toBeLessThan(0.12);
});

test("hosts that leave are dropped and replaced, and newcomers are taken in", async () => {
  const regions = manyHosts(24, 2, 20);
  await regions.pass(5);
  for (const host of ["h0", "h1", "h7", "h8", "h9"]) regions.leave(host);
  for (const host of regions.earth.hosts.slice(20)) regions.join(host);
  await regions.pass(10);
  await expectWhole(regions);
  for (const neighbours of regions.mesh.values()) expect(neighbours.length).toBeGreaterThanOrEqual(2);
});

test("the links that most sessions use become neighbours, and stay so", async () => {
  const regions = manyHosts(20, 3);
  await regions.pass(5);
  const degree = regions.earth.geography.degreeOf("h9");
  const wanted = strangersTo(regions, "h9").slice(0, degree + 2);
  for (const [index, host] of wanted.entries()) use(regions, "h9", host, index < degree ? 3 : 1);
  await regions.pass(10);
  expect(regions.mesh.get("h9")!.toSorted()).toEqual(wanted.slice(0, degree).sort());

  const links = linksOf(regions.mesh);
  await regions.pass(10);
  expect(linksOf(regions.mesh)).toEqual(expect.arrayContaining(links));
  await expectWhole(regions);
});

test("many cells of one session count once", async () => {
  const regions = manyHosts(20, 3);
  await regions.pass(5);
  const degree = regions.earth.geography.degreeOf("h9");
  const [crowded, ...wanted] = strangersTo(regions, "h9").slice(0, degree + 1);
  for (const host of wanted) use(regions, "h9", host, 2);
  for (let id = 0; id < 9; id++)
    regions.traffic.get("h9")!.push({ from: `big/cell-${id}@h9`, load: 0, links: [crowded!] });
  await regions.pass(10);
  expect(regions.mesh.get("h9")!.toSorted()).toEqual(wanted.sort());
});

test("two halves that each filled their degrees during a cut are joined again", async () => {
  const regions = manyHosts(20, 4);
  await regions.pass(4);
  regions.sever((from, to) => from.length !== to.length);
  await regions.pass(12);
  expect(partsOf(regions.mesh)).toHaveLength(2);
  regions.sever(() => false);
  await regions.pass(12);
  await expectWhole(regions);
});

test("a group whose trees use all its links does not stay an island", async () => {
  const regions = manyHosts(16, 5);
  regions.earth.geography.degreeOf = () => 3;
  const group = ["h4", "h5", "h6", "h7"];
  for (const from of group) for (const to of group) if (from < to) use(regions, from, to, 2);
  await regions.pass(20);
  const links = linksOf(regions.mesh);
  await regions.pass(10);
  expect(linksOf(regions.mesh)).toEqual(expect.arrayContaining(links));
  await expectWhole(regions);
});

test.each([1, 2, 3, 4])("no host passes its degree under faults, and the mesh heals: seed %d", async (seed) => {
  const regions = manyHosts(12, seed);
  const { cluster, earth } = regions;
  cluster.faults = randomFaults(cluster.random);
  for (let round = 0; round < 20; round++) {
    use(regions, cluster.random.pick(earth.hosts), cluster.random.pick(earth.hosts), cluster.random.between(1, 3));
    await regions.pass(0.5);
  }
  cluster.faults = noFaults;
  await regions.pass(12);
  await expectWhole(regions);
  const { mesh } = regions;
  for (const host of earth.hosts) expect(regions.neighboursOf(host)).toEqual(mesh.get(host));
});
