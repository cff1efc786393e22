import { expect, test } from "vitest";
import { readUsage } from "../../../control/reports/usage.ts";
import { dayOf } from "../../../core/usage/days.ts";
import { monthlyEstimate } from "../../../core/usage/estimate.ts";
import { rounded } from "../../../core/usage/rounding.ts";
import { Random } from "../../../sim/platform/random.ts";
import { hour, minute, second, T, World } from "../../support/world.ts";

const day = 24 * hour;
const usageOf = (world) => world.run(readUsage(world.cluster.worker(), null));
const sum = (totals, key) => totals.flatMap(({ days }) => Object.values(days)).reduce((n, work) => n + work[key], 0);

/** After every object has lost its memory, what is reported must be within `tolerance` of what the platform billed. */
async function expectAgreement(name, world, tolerance) {
  await world.pass(5 * minute);
  const { streams, shared } = await usageOf(world);
  const errors = ["requests", "rowsWritten"].map((key) => sum([...streams, shared], key) / world.cluster[key] - 1);
  const [requests, rows] = errors.map((error) => `${(100 * error).toFixed(1)}%`);
  console.log(`${name}: ${world.cluster.requests} requests ${requests}, ${world.cluster.rowsWritten} rows ${rows}.`);
  for (const error of errors) expect(Math.abs(error)).toBeLessThan(tolerance);
  const bytes = world.cluster.objects.reduce((total, { store }) => total + store.bytes, 0);
  expect((streams[0].bytesStored + shared.bytesStored) / bytes).toBeCloseTo(1, 1);
}

const random = new Random(1);
// The cost test has a whole day of one that sends every 10 s.
test.each([
  ["every minute", 4 * hour, () => minute],
  ["every 15 minutes", day, () => 15 * minute],
  ["at random", 4 * hour, () => random.between(1, 120) * second],
])("the counts of a sensor that sends %s agree with the platform's", async (name, durationMs, gapMs) => {
  const world = await World.start();
  for (let time = T; time < T + durationMs; time += gapMs()) {
    if (time > world.now) await world.until(time);
    await world.send({ source: "attic", time, v: 20 });
  }
  await expectAgreement(name, world, 0.15);
});

test("the counts of a busy stream outlast its cells", async () => {
  const world = await World.start({ epoch: "100ms", cellCapacity: 100 });
  await world.subscribe({ sql: "SELECT * FROM s WHERE v > 5" });
  const readings = Array.from({ length: 40 }, (_, source) => ({ source, v: 1 }));
  for (let count = 0; count < 150; count++, await world.pass(100)) world.worker.send("s", readings).catch(() => {});
  await world.pass(10 * minute);
  const { tree } = await world.run(world.worker.directory("s"));
  expect(tree.events.filter(({ type }) => type === "merge").length).toBeGreaterThan(2);
  await expectAgreement("busy", world, 0.05);
});

test("the bucket's bytes, writes and reads are counted, those of scanners too", async () => {
  const world = await World.start();
  for (let count = 0; count < 5; count++, await world.pass(2 * hour)) await world.send({ v: count });
  await world.pass(2 * hour);
  const { streams } = await usageOf(world);
  const { counts, bytes } = world.cluster.bucket;
  expect(counts.reads).toBeGreaterThan(5);
  expect([sum(streams, "bucketWrites"), sum(streams, "bucketReads")]).toEqual([counts.writes, counts.reads]);
  expect(streams[0].bucketBytes).toBe(bytes);
});

test("a few readings show under their own stream and day, through a restart", async () => {
  const world = await World.start();
  await world.run(world.worker.putStream("idle", {}));
  await world.until(T + day);
  for (let v = 0; v < 3; v++) await world.send({ v });
  await world.pass(2 * minute);
  for (const object of world.cluster.objects) object.restart();
  const [idle, used] = (await usageOf(world)).streams.map(({ days }) => days[dayOf(T + day)]);
  expect(used.requests).toBeGreaterThan(idle.requests + 3);
  expect(used.rowsWritten).toBeGreaterThan(idle.rowsWritten + 3);
});

test("an object that does not answer makes its stream's usage incomplete, and no other's", async () => {
  const world = await World.start();
  const { directory } = await world.run(world.worker.putStream("cut", {}));
  world.cluster.unreachable.add(directory.rendezvous);
  expect((await usageOf(world)).streams).toMatchObject([
    { name: "cut", complete: false },
    { name: "s", complete: true },
  ]);
});

test("streams come in pages, and days drop off", async () => {
  const world = await World.start();
  for (let index = 0; index < 100; index++) await world.run(world.worker.putStream(`a${index}`, {}));
  await world.until(T + 31 * day);
  const first = await usageOf(world);
  const rest = await world.run(readUsage(world.cluster.worker(), first.next));
  expect(first.streams).toHaveLength(100);
  expect(rest).toMatchObject({ streams: [{ name: "s" }], shared: null, next: null });
  expect(rest.streams[0].days).not.toHaveProperty(`${dayOf(T)}`);
});

test("rounding is fair over all phases, and leaves a rounded count alone", () => {
  const phases = Array.from({ length: 64 }, (_, index) => index / 64);
  for (const count of [0, 7, 33, 63, 1023, 5001]) {
    const values = phases.map((phase) => rounded(count, phase));
    expect(values.reduce((total, value) => total + value) / phases.length).toBe(count);
    expect(values.map((value) => rounded(value, 0.99))).toEqual(values);
  }
});

test("a month is estimated at the pace of the last week, or since the stream was made", () => {
  const work = { requests: 1e6, rowsWritten: 2e6, bucketWrites: 1e5, bucketReads: 1e6 };
  const young = { days: { [dayOf(T)]: work }, bytesStored: 5e9, bucketBytes: 2e11 };
  expect(monthlyEstimate(young, T + 6 * hour, T + 18 * hour)).toEqual({
    requests: 6e7,
    rowsWritten: 12e7,
    bucketWrites: 6e6,
    bucketReads: 6e7,
    cost: 181.6,
  });
  const old = { days: { [dayOf(T)]: work, [dayOf(T + 9 * day)]: work }, bytesStored: 0, bucketBytes: 0 };
  expect(monthlyEstimate(old, T, T + 10 * day)).toMatchObject({ requests: 5e6 });
});
