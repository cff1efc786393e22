import { expect, test } from "vitest";
import { segmentKey } from "../../../../core/archive/keys.ts";
import { hour, minute, second, T } from "../../../support/world.ts";
import { allTime, range, readings, Stream, timeOf } from "./stream.ts";

test("the index takes a leaf's ranges only in order, and only up to the ledger", async () => {
  const stream = await Stream.start({}, { segmentMs: hour });
  await stream.world.send(readings(0, 10));
  await stream.world.pass(10 * second);
  const index = async (after, through) =>
    (await stream.ask("index", { leaf: 1, after, through, segment: null })).indexed;
  expect([await index(2, 4), await index(0, 11), await index(0, 4), await index(0, 6), await index(4, 10)]).toEqual([
    0, 0, 4, 4, 10,
  ]);
});

test("a leaf is told to trim only what the standby has, even if that answers too slowly for one call", async () => {
  const stream = await Stream.start({}, { segmentMs: hour });
  await stream.world.send(readings(0, 10));
  await stream.world.pass(10 * second);
  stream.cluster.tamper = ({ envelope }) => (envelope.method === "mirror" ? { delayMs: 1200 } : undefined);
  const request = { leaf: 1, after: 0, through: 10, segment: null };
  expect(await stream.ask("index", request)).toMatchObject({ indexed: 10, stable: 0 });
  await stream.world.pass(2 * second);
  expect(await stream.ask("index", request)).toMatchObject({ indexed: 10, stable: 10 });
});

test("an old plan's files and logs can be found until the grace period ends", async () => {
  const stream = await Stream.start();
  await stream.world.send(readings(0, 10));
  const { plan } = await stream.ask("plan", { cut: { 1: 10 }, span: allTime, order: "asc", readings: 100, alignMs: 1 });
  expect(plan).toMatchObject({ segments: [], logs: [{ leaf: 1, after: 0, through: 10 }] });
  await stream.world.pass(10 * minute);
  const { segments } = await stream.ask("locate", plan.logs[0]);
  expect([segments, await stream.indexed()]).toMatchObject([[{ form: "log" }], [{ form: "parquet" }]]);
  expect(stream.stored()).toContain(segments[0].key);
  await stream.expectTidy();
  expect((await stream.ask("locate", plan.logs[0])).segments).toBeNull();
});

test("files whose writers never heard back are swept, and can no longer be indexed", async () => {
  const stream = await Stream.start();
  stream.world.loseOneReply("rewrite");
  await stream.archive(readings(0, 10));
  await stream.world.pass(2 * minute);
  expect(stream.stored()).toHaveLength(3);
  await stream.expectTidy();
  expect(await stream.values()).toEqual(range(0, 10));

  const [kept] = await stream.indexed();
  await stream.world.send(readings(10, 11));
  await stream.world.pass(10 * second);
  const segment = { ...kept, form: "log", key: segmentKey((await stream.directory()).incarnation, T, "old", "log") };
  expect((await stream.ask("index", { leaf: 1, after: 10, through: 11, segment })).indexed).toBe(10);
});

test("a takeover undoes a compaction that the standby never heard of, and no file is lost", async () => {
  const stream = await Stream.start({}, { graceMs: minute });
  await stream.world.send(readings(0, 10));
  const { rendezvous } = await stream.directory();
  let rewriting = false;
  stream.cluster.tamper = ({ envelope, fromName }) => {
    rewriting ||= envelope.method === "rewrite";
    return rewriting && fromName === rendezvous && envelope.method !== "rewrite" ? "request" : undefined;
  };
  while (!rewriting) await stream.world.pass(second);
  await stream.world.pass(second);
  stream.cluster.unreachable.add(rendezvous);
  await stream.takeOver();
  await stream.world.pass(4 * minute);
  expect(await stream.values()).toEqual(range(0, 10));
  stream.cluster.unreachable.clear();
  await stream.expectTidy();
});

test("a straggler in every segment leaves no large file wide, and the other readings are written once", async () => {
  const stream = await Stream.start({}, { fileReadings: 64 });
  let rewritten = 0;
  stream.cluster.taps.push(({ envelope: { method, request } }) => {
    if (method === "rewrite") for (const segment of request.segments) rewritten += segment.readings;
  });
  for (let count = 0; count < 8; count++)
    await stream.archive([...readings(count - 1e7, count + 1 - 1e7), ...readings(40 * count, 40 * count + 40)]);
  const files = await stream.indexed();
  expect(files.map((file) => file.readings).sort()).toEqual([4, 4, ...Array(8).fill(40)]);
  expect(files.filter(({ span }) => span.to - span.from > minute)).toEqual([]);
  expect(rewritten).toBe(8 * 40 + 2 * 8);
  expect(await stream.values()).toEqual([...range(-1e7, 8 - 1e7), ...range(0, 320)]);
});

test("a damaged file keeps no other from being compacted, and can be deleted by its span", async () => {
  const stream = await Stream.start({}, { fileReadings: 1000 });
  await stream.archive(readings(0, 5));
  const [damaged] = await stream.indexed();
  stream.cluster.bucket.files.get(damaged.key).fill(0);
  for (let first = 5; first < 25; first += 5) await stream.archive(readings(first, first + 5));
  await stream.world.pass(hour);
  expect((await stream.indexed()).map((file) => file.readings).sort()).toEqual([20, 5]);
  await expect(stream.delete({ sources: ["s1"] })).rejects.toThrow(/Nothing was deleted.*2025-12-31T23:00:00/);
  expect(await stream.delete(damaged.span)).toBe(5);
  expect(await stream.values()).toEqual(range(5, 25));
  await stream.expectTidy();
});

test("compaction outlasts an outage of the bucket, and backs off meanwhile", async () => {
  const stream = await Stream.start({}, { compactAfterMs: 5 * minute });
  await stream.archive(readings(0, 10));
  let rewrites = 0;
  stream.cluster.taps.push(({ envelope }) => (rewrites += Number(envelope.method === "rewrite")));
  stream.cluster.bucket.down = true;
  await stream.world.pass(6 * hour);
  expect(rewrites).toBeLessThan(50);
  stream.cluster.bucket.down = false;
  await stream.world.pass(24 * hour);
  expect(await stream.indexed()).toMatchObject([{ form: "parquet", readings: 10 }]);
  await stream.expectTidy();
});

test("expired readings cannot be read, and soon leave the bucket", async () => {
  const stream = await Stream.start({ readingRetention: "2h" });
  await stream.archive([0, 1000, 2000, 3000].flatMap((first) => readings(first, first + 2)));
  expect((await stream.world.describe()).archive).toMatchObject({ from: null, readings: 8 });
  await stream.world.until(timeOf(1500) + 2 * hour);
  expect(await stream.values()).toEqual([2000, 2001, 3000, 3001]);
  await stream.world.until(timeOf(1900) + 2 * hour);
  const { archive } = await stream.world.describe();
  expect([archive.readings, Math.round((archive.from - timeOf(1900)) / minute)]).toEqual([4, 0]);
  await stream.expectTidy();
  expect(stream.stored()).toEqual([]);
});

test("on a manual clock, readings age by the seal, and the stream goes on saying what it lacks", async () => {
  const stream = await Stream.start({ clock: "manual", readingRetention: "10m" });
  await stream.archive([0, 1000].flatMap((first) => readings(first, first + 2)));
  await stream.expectTidy();
  expect(await stream.values()).toEqual([0, 1, 1000, 1001]);
  await stream.world.seal(timeOf(1200));
  await stream.expectTidy();
  await stream.world.settings({ readingRetention: null });
  expect(await stream.values()).toEqual([1000, 1001]);
  expect((await stream.world.describe()).archive.from).toBe(timeOf(600));
});
