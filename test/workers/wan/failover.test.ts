import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { eventually, useServer } from "../../support/server.ts";

const api = useServer({ wan: true });
const seconds = (durationMs) => (durationMs / 1000).toFixed(1);

test("a stream goes on without its rendezvous's region, and counts each reading once when that is back", async () => {
  await api.stream("fleet");
  await api.query("fleet.q", "SELECT COUNT(*) AS n, SUM(v) AS total FROM fleet WINDOW 1s");
  const socket = await api.subscribe({ query: "fleet.q", region: "oc" });
  const closedAt = new Map();
  socket.socket.on("message", (data) => {
    const { result } = JSON.parse(String(data));
    if (result?.closed && !closedAt.has(result.end)) closedAt.set(result.end, Date.now());
  });
  const tree = () => api.ok("GET", "/v1/streams/fleet/tree");

  const requests = [];
  let [sent, sending] = [0, true];
  const sender = (async () => {
    for (; sending; await sleep(100)) {
      const readings = Array.from({ length: 10 }, (_, source) => ({ source, time: Date.now(), v: ++sent }));
      const sentAt = Date.now();
      requests.push(api.send("fleet", readings).then(() => ({ sentAt, takenAt: Date.now() })));
    }
  })();
  await eventually(async () => expect((await tree()).cells[0].replicas).toHaveLength(1));
  await eventually(() => expect(closedAt.size).toBeGreaterThan(0));
  const { region } = (await tree()).rendezvous;

  await api.ok("PUT", `/dev/regions/${region}`, { down: true });
  const cutAt = Date.now();
  await eventually(() => expect(Math.max(...[...closedAt.keys()].map(Date.parse))).toBeGreaterThan(cutAt + 1000));
  const { rendezvous, events } = await tree();
  expect(rendezvous).toMatchObject({ term: 2, region: expect.not.stringMatching(region) });
  expect(events.filter(({ type }) => type === "failover")).toHaveLength(2);
  expect(await api.ok("GET", "/v1/queries/fleet.q/latest")).toMatchObject({ complete: false, flags: [] });
  const late = await api.subscribe({ sql: "SELECT * FROM fleet", region });
  await eventually(() => expect(late.readings().length).toBeGreaterThan(0));

  sending = false;
  await sender;
  const taken = await Promise.all(requests);
  const lastEnd = Math.ceil(Date.now() / 1000) * 1000;
  await eventually(() => expect(closedAt.has(new Date(lastEnd).toISOString())).toBe(true));
  await api.ok("PUT", `/dev/regions/${region}`, { down: false });
  const healedAt = Date.now();
  await eventually(async () => {
    const results = await api.results("fleet.q");
    const sumOf = (column) => results.reduce((sum, { rows }) => sum + rows[0][column], 0);
    expect([sumOf("n"), sumOf("total"), results.every(({ complete }) => complete)]).toEqual([
      sent,
      (sent * (sent + 1)) / 2,
      true,
    ]);
  });
  expect(socket.frames.map(({ type }) => type)).not.toContain("gap");

  const writesMs = Math.min(...taken.filter(({ sentAt }) => sentAt > cutAt).map(({ takenAt }) => takenAt)) - cutAt;
  const delayMs = Math.max(...[...closedAt].map(([end, at]) => at - Date.parse(end) - 15_000));
  console.log(
    `Writes were taken again after ${seconds(writesMs)} s, and windows closed at most ${seconds(delayMs)} s late. ` +
      `All ${sent} readings counted once ${seconds(Date.now() - healedAt)} s after the healing.`,
  );
}, 240_000);
