import { expect, test } from "vitest";
import { readHealth } from "../../../control/reports/health.ts";
import { prometheusText } from "../../../core/export/prometheus.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { labelOf } from "../../../core/tree/tree.ts";
import { LogLines } from "../../../runtime/log-lines.ts";
import { metricFamilies } from "../../../workers/operation/metrics.ts";
import { hour, minute, T, World } from "../../support/world.ts";

const scrape = async (world) => prometheusText(metricFamilies(await world.run(readHealth(world.cluster.worker()))));

function logOf(world) {
  const events = [];
  world.cluster.log = (event) => events.push(event);
  return events;
}

test("a stream that does not answer is down, and has no counters; the others are scraped", async () => {
  const world = await World.start();
  const { directory } = await world.run(world.worker.putStream("cut", {}));
  await world.send({ v: 1 });
  world.cluster.unreachable.add(directory.rendezvous);
  const text = await scrape(world);
  expect(text).toContain('bridgenet_stream_up{stream="cut"} 0\nbridgenet_stream_up{stream="s"} 1\n');
  expect(text).toContain('bridgenet_readings_total{stream="s",outcome="accepted"} 1\n');
  expect(text).not.toContain('bridgenet_readings_total{stream="cut"');
});

test("a scrape keeps to its time and its size however many streams are silent", async () => {
  const world = await World.start();
  for (let index = 0; index < limits.metricsStreamsMax; index++)
    await world.run(world.worker.putStream(`a${index}`, {}));
  world.cluster.tamper = ({ role }) => (role === "catalog" ? undefined : { delayMs: hour });
  const startedAt = world.now;
  const text = await scrape(world);
  expect(world.now - startedAt).toBeLessThanOrEqual(limits.metricsMsMax);
  expect(text).toContain(`bridgenet_streams ${limits.metricsStreamsMax + 1}\n`);
  expect(text.match(/^bridgenet_stream_up.* 0$/gm)).toHaveLength(limits.metricsStreamsMax);
});

test("labels and help are escaped", () => {
  const family = { name: "m", type: "gauge", help: 'a\\b\n"c"', samples: [[{ key: 'a\\b\n"c"' }, 1]] };
  expect(prometheusText([family])).toBe('# HELP m a\\\\b\\n"c"\n# TYPE m gauge\nm{key="a\\\\b\\n\\"c\\""} 1\n');
});

test("each split, merge and failover is logged once, and nothing else is", async () => {
  const world = await World.start({ epoch: "100ms", cellCapacity: 100 });
  const logged = logOf(world);
  const readings = Array.from({ length: 40 }, (_, source) => ({ source, v: 1 }));
  for (let count = 0; count < 40; count++, await world.pass(100)) world.worker.send("s", readings).catch(() => {});
  await world.pass(5 * minute);
  world.cluster.unreachable.add((await world.run(world.worker.directory("s"))).rendezvous);
  await world.send(readings);
  await world.pass(5 * minute);
  const { events } = (await world.run(world.worker.directory("s"))).tree;
  expect(events.map(({ type }) => type)).toEqual(expect.arrayContaining(["split", "merge", "failover"]));
  expect(logged.filter(({ event }) => event !== "operator_moved")).toEqual(
    events.map(({ type, cell, reason }) => ({ event: type, stream: "s", cell: labelOf(cell), reason })),
  );
});

test("a webhook shows as waiting, and is logged without its address when it is abandoned", async () => {
  const world = await World.start({ clock: "manual" });
  const logged = logOf(world);
  world.cluster.receiver = () => 500;
  await world.run(world.worker.putAlert("busy", { query: "q", when: "n > 0", webhook: "https://example.com/key" }));
  await world.send({ v: 1, time: T });
  await world.seal(T + minute);
  await world.pass(5 * minute);
  expect(await scrape(world)).toMatch(/alert_firing\{alert="busy"\} 1\n.*webhooks_waiting\{alert="busy"\} 1\n/s);
  await world.pass(25 * hour);
  const reason = "The receiver answered 500.";
  expect(logged).toEqual([{ event: "webhook_abandoned", alert: "busy", count: 1, reason }]);
});

test("a flood of one event is counted, hides no other, and secrets are left out", () => {
  const lines = new LogLines();
  const error = "https://example.com/key whsec_AAAA eyJhbGciOiJ.a.b";
  const failed = { event: "call_failed", object: "a", method: "ship", error };
  const written = Array.from({ length: 1000 }, () => lines.lineFor(failed, T)).filter(Boolean);
  expect(written).toHaveLength(limits.logRepeatsPerMinuteMax);
  expect(lines.lineFor({ event: "aborted", object: "a", error: "" }, T)).toContain('"level":"error"');
  expect(JSON.parse(lines.lineFor(failed, T + minute))).toMatchObject({
    error: "[hidden] [hidden] [hidden]",
    suppressed: 1000 - written.length,
  });
});
