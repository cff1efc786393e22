import { expect, test } from "vitest";
import { cloudflareGeography } from "../../../core/cost-space/cloudflare-geography.ts";
import { estimateMs } from "../../../core/cost-space/coordinates/vivaldi.ts";
import { regionName } from "../../../core/protocol/names.ts";
import { hosts } from "../../../core/protocol/regions.ts";
import { cell, figureIn, hostsIn, loadIn, publishedMs, sixHosts } from "./worlds.ts";

const { seed } = cloudflareGeography;

test("with no traffic a region returns the seed map, and calls and writes nothing", async () => {
  const regions = sixHosts([]);
  expect(await regions.networkMapAt("weur")).toEqual(seed);
  await regions.pass(10);
  expect([regions.cluster.requests, regions.cluster.rowsWritten]).toEqual([0, 0]);
});

test("a report is answered at once though no other host can be reached", async () => {
  const { cluster } = sixHosts([]);
  cluster.unreachable.add("oc");
  const startedAt = cluster.scheduler.now;
  const reply = await cluster.scheduler.run(
    cluster.worker("oc").call("region", regionName("oc"), "report", cell("a", 16)),
  );
  expect(reply.ok && loadIn(reply.atlas, "oc")).toBe(0.25);
  expect(cluster.scheduler.now - startedAt).toBeLessThanOrEqual(20);
});

test("load is the sum of the unexpired reports, survives a restart, and reaches idle hosts", async () => {
  const regions = sixHosts([]);
  regions.traffic.set("oc", [cell("a", 16), cell("b", 32), cell("broken", Number.NaN)]);
  await regions.pass(3);
  regions.cluster.object("region", regionName("oc")).restart();
  for (const host of hosts) expect(loadIn(await regions.networkMapAt(host), "oc")).toBe(0.75);
  regions.traffic.set("oc", [cell("a", 16)]);
  await regions.pass(3);
  for (const host of hosts) expect(loadIn(await regions.networkMapAt(host), "oc")).toBe(0.25);
});

test("only the busy host probes; when its traffic ends all calls stop, and its load is forgotten", async () => {
  const regions = sixHosts(["oc"]);
  const { cluster } = regions;
  const callers = new Set<string>();
  cluster.observers.push(({ origin }) => callers.add(origin));
  await regions.pass(5);
  expect([...callers]).toEqual(["oc"]);
  expect(cluster.objects.filter(({ alarmsSet }) => alarmsSet > 0).map(({ name }) => name)).toEqual([regionName("oc")]);

  regions.traffic.set("oc", []);
  await regions.pass(1.5);
  const spent = [cluster.requests, cluster.rowsWritten];
  await regions.pass(30);
  expect([cluster.requests, cluster.rowsWritten]).toEqual(spent);
  for (const host of hosts) expect(loadIn(await regions.networkMapAt(host), "oc")).toBe(0);
});

test.each([[["oc"]], [[...hosts]]])("probes are few and small while %j has traffic", async (busy) => {
  const regions = sixHosts(busy);
  const { cluster } = regions;
  await regions.pass(5);
  const sizes: number[] = [];
  cluster.observers.push(({ envelope }, reply) =>
    sizes.push(JSON.stringify(envelope).length, JSON.stringify(reply).length),
  );
  const before = { requests: cluster.requests, rows: cluster.rowsWritten };
  await regions.pass(10);
  const perMinute = (count: number) => count / 10 / busy.length;
  expect(Math.max(...sizes)).toBeLessThan(600);
  expect(perMinute(cluster.requests - before.requests)).toBeLessThan(38);
  expect(perMinute(cluster.rowsWritten - before.rows)).toBeLessThan(28);
});

test("in one process, where probes take no time, the seed map is kept", async () => {
  const regions = sixHosts(hosts);
  regions.cluster.roundTripMs = () => 0;
  regions.cluster.faults = { ...regions.cluster.faults, delay: 0.2, delayMsMax: 200 };
  await regions.pass(20);
  for (const host of hosts) {
    const networkMap = await regions.networkMapAt(host);
    expect(networkMap.hosts.map((site) => ({ ...site, load: 0 }))).toEqual(seed.hosts);
  }
});

test("a stalled probe now and then changes no figure", async () => {
  const regions = sixHosts(hosts);
  let calls = 0;
  regions.cluster.tamper = () => (++calls % 11 === 0 ? { delayMs: 1000 } : undefined);
  for (let round = 0; round < 20; round++) {
    await regions.pass(1);
    const networkMap = await regions.networkMapAt("enam");
    // The simulator's own delays come to 20 ms at most.
    for (const host of hosts)
      expect(figureIn(networkMap, "enam", host) - publishedMs("enam", host)).toBeLessThanOrEqual(20);
  }
});

test.each([2, 0.6])(
  "a link that takes %d times as long is learned everywhere, and so is its recovery",
  async (factor) => {
    const regions = sixHosts(["enam"]);
    await regions.pass(3);
    for (const trueMs of [factor * publishedMs("enam", "apac"), publishedMs("enam", "apac")]) {
      regions.cluster.roundTripMs = (from, to) =>
        [from, to].sort().join() === "apac,enam" ? trueMs : publishedMs(from, to);
      await regions.pass(5);
      for (const host of hosts) {
        const networkMap = await regions.networkMapAt(host);
        expect(Math.abs(figureIn(networkMap, "apac", "enam") / trueMs - 1)).toBeLessThan(0.12);
        expect(figureIn(networkMap, "apac", "oc")).toBe(publishedMs("apac", "oc"));
      }
    }
  },
);

test("the coordinates follow a host that has become more remote", async () => {
  const regions = sixHosts(hosts);
  const trueMs = (from: string, to: string) => publishedMs(from, to) + (from === "oc" || to === "oc" ? 150 : 0);
  regions.cluster.roundTripMs = trueMs;
  await regions.pass(10);
  const [wnam, , , , , oc] = (await regions.networkMapAt("weur")).hosts;
  expect(Math.abs(estimateMs(wnam!.coordinate, oc!.coordinate) / trueMs("wnam", "oc") - 1)).toBeLessThan(0.15);
});

test("a host that stops answering leaves every network map, and is back when it answers", async () => {
  const regions = sixHosts(["enam"]);
  await regions.pass(2);
  regions.leave("apac");
  await regions.pass(2);
  for (const host of regions.live) expect(hostsIn(await regions.networkMapAt(host))).toEqual([...regions.live]);
  await regions.pass(90);
  regions.join("apac", []);
  await regions.pass(4);
  for (const host of hosts) expect(hostsIn(await regions.networkMapAt(host))).toEqual(hosts);
});

test("a host that was cut off does not persuade the others that they are gone", async () => {
  const regions = sixHosts(hosts);
  await regions.pass(2);
  regions.cluster.unreachable.add("oc");
  await regions.pass(5);
  expect(hostsIn(await regions.networkMapAt("oc"))).toEqual(["oc"]);
  regions.cluster.unreachable.delete("oc");
  for (let round = 0; round < 60; round++) {
    await regions.pass(0.05);
    expect(hostsIn(await regions.networkMapAt("enam")).slice(0, 5)).toEqual(hosts.slice(0, 5));
  }
  for (const host of hosts) expect(hostsIn(await regions.networkMapAt(host))).toEqual(hosts);
});
