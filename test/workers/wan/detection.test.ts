import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { eventually, useServer } from "../../support/server.ts";
import { variantOf } from "../../support/variant.ts";

const api = useServer({ worker: variantOf("test/workers/variants/congested-worker.ts") });

const tree = (stream) => api.ok("GET", `/v1/streams/${stream}/tree`);
const eventsOf = async (stream, wanted) => (await tree(stream)).events.filter(({ type }) => type === wanted);
const post = (stream, readings) => api.request("POST", `/v1/streams/${stream}/readings`, readings);
const reading = (v) => ({ source: "a", time: Date.now(), v });

async function create(stream, settings) {
  await api.stream(stream, { wait: "1s", ...settings });
  await api.query(`${stream}.q`, `SELECT COUNT(*) AS n, MAX(v) AS v FROM ${stream} WINDOW 1s`);
  await api.send(stream, [reading(0)]);
}

const expectCount = (stream, count) =>
  eventually(async () => {
    const results = await api.results(`${stream}.q`);
    expect(results.reduce((sum, { rows }) => sum + rows[0].n, 0)).toBe(count);
  });

test.concurrent("overload is answered by 429 and by splitting, and deposes nobody", async () => {
  await Promise.all([
    create("queued", { region: "weur", epoch: "100ms", cellCapacity: 50 }),
    create("refused", { region: "apac" }),
    create("root", { region: "eeur" }),
  ]);
  await api.ok("PUT", "/congestion", {
    queued: ["cell-1@weur", "rendezvous-1@eeur"],
    refused: ["cell-1@apac", "rendezvous-1@apac"],
  });
  const readings = [reading(1)];
  const [queued, refused, root] = await Promise.all(["queued", "refused", "root"].map((name) => post(name, readings)));
  for (const { status, headers, body } of [queued, refused])
    expect([status, headers.has("retry-after"), body.code]).toEqual([429, true, "overloaded"]);
  expect(root.status).toBe(200);
  // More than the four that go unanswered before the takeover of an object that is lost.
  await eventually(async () => {
    const probes = await api.ok("GET", "/congestion");
    expect(Math.min(probes["cell-1@weur"], probes["rendezvous-1@eeur"])).toBeGreaterThan(5);
  });

  await api.ok("PUT", "/congestion", { queued: [], refused: [] });
  await Promise.all([api.send("queued", readings), api.send("refused", readings)]);
  let sent = 2;
  for (; (await eventsOf("queued", "split")).length === 0; await sleep(100)) {
    const burst = Array.from({ length: 50 }, (_, source) => ({ ...reading(sent++), source }));
    await eventually(() => api.send("queued", burst));
  }
  await Promise.all([expectCount("queued", sent), expectCount("refused", 2), expectCount("root", 2)]);
  for (const stream of ["queued", "refused", "root"]) expect(await eventsOf(stream, "failover")).toEqual([]);
}, 180_000);

test.concurrent("a leaf and its rendezvous fail over together, whether quiet or busy", async () => {
  const streams = ["quiet", "busy"];
  await Promise.all(streams.map((stream) => create(stream, { region: "oc" })));
  const sockets = await Promise.all(streams.map((stream) => api.subscribe({ query: `${stream}.q`, region: "wnam" })));
  while (!(await tree("busy")).cells[0].replicas?.length)
    await Promise.all(Array.from({ length: 8 }, (_, v) => api.send("busy", [reading(-v)])));
  expect((await tree("quiet")).cells[0].replicas ?? []).toEqual([]);

  await api.ok("PUT", "/dev/regions/oc", { down: true });
  const readings = [reading(1)];
  await Promise.all(streams.map((stream) => eventually(() => api.send(stream, readings))));
  for (const socket of sockets)
    await eventually(() => expect(socket.results().map(({ rows }) => rows[0]?.v)).toContain(1));
  for (const stream of streams) {
    await eventually(async () => expect(await eventsOf(stream, "failover")).toHaveLength(2));
    expect((await tree(stream)).rendezvous).toMatchObject({ term: 2, region: expect.not.stringMatching("oc") });
  }
}, 180_000);
