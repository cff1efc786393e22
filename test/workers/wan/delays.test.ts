import { expect, test } from "vitest";
import { cloudflareGeography } from "../../../core/cost-space/cloudflare-geography.ts";
import { CostSpace } from "../../../core/cost-space/space.ts";
import { hostIn } from "../../../core/protocol/names.ts";
import { hosts } from "../../../core/protocol/regions.ts";
import { eventually, useServer } from "../../support/server.ts";

const api = useServer({ wan: true });
const space = CostSpace.of(cloudflareGeography.seed);
/** Timers count whole milliseconds, from a clock that may lag a little. */
const leastMs = (from, to) => 0.9 * space.roundTripMs(from, to);

async function durationMs(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

test.each(["oc", "weur", "sam"])("a client in %s waits a round trip for the catalog in enam", async (region) => {
  await api.ok("GET", "/v1/streams");
  expect(await durationMs(() => api.ok("GET", `/v1/streams?region=${region}`))).toBeGreaterThan(
    leastMs(region, "enam"),
  );
});

test("an upgrade waits a round trip for a gateway in another region", async () => {
  await api.subscribe({ region: "weur" });
  expect(await durationMs(() => api.subscribe({ region: "afr" }))).toBeGreaterThan(leastMs("afr", "weur"));
});

test("a reading takes half a round trip from one host's objects to another's", async () => {
  await api.stream("far", { region: "oc" });
  const watcher = await api.subscribe({ sql: "SELECT * FROM far", region: "weur" });
  const deliver = async (v) => {
    const arrived = new Promise((resolve) => watcher.socket.on("message", () => watcher.readings()[v] && resolve(v)));
    await Promise.all([arrived, api.ok("POST", "/v1/streams/far/readings?region=oc", { source: "a", v })]);
  };
  await deliver(0);
  expect(await durationMs(() => deliver(1))).toBeGreaterThan(leastMs("oc", "weur") / 2);
});

test("a bad region is refused as it is without the delays", async () => {
  const { status, body } = await api.request("POST", "/v1/streams/far/readings?region=mars", { source: "a" });
  expect([status, body.code]).toEqual([400, "invalid_parameter"]);
});

test("every object is asked for with the host in its name", async () => {
  await api.stream("hinted", { region: "apac" });
  await api.query("hinted_total", "SELECT SUM(v) AS total FROM hinted WINDOW 1m");
  const watchers = await Promise.all(hosts.map((region) => api.subscribe({ sql: "SELECT * FROM hinted", region })));
  await api.ok("POST", "/v1/streams/hinted/readings?region=apac", { source: "a", v: 1 });
  await eventually(() => expect(watchers.map((watcher) => watcher.readings().length)).toEqual(hosts.map(() => 1)));

  const { hints } = await api.ok("GET", "/dev/hints");
  expect(hints).toEqual(hints.map(({ name }) => ({ name, locationHint: hostIn(name) })));
  expect(new Set(hints.map(({ locationHint }) => locationHint))).toEqual(new Set(hosts));
  const roles = hints.map(({ name }) => /\/([a-z]+)/.exec(name)[1]);
  expect(roles).toEqual(expect.arrayContaining(["catalog", "directory", "cell", "rendezvous", "gateway"]));
});
