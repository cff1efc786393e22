import { expect, test } from "vitest";
import { overlap } from "../../../../core/archive/spans.ts";
import { defaultTunables } from "../../../../core/protocol/tunables.ts";
import { Compaction } from "../../../../durable-objects/rendezvous/archive/compaction.ts";
import { chooseCompaction, readingsPerFile } from "../../../../durable-objects/rendezvous/archive/compaction-choice.ts";
import { Random } from "../../../../sim/platform/random.ts";
import { hour, second } from "../../../support/world.ts";
import { newBooks } from "./books.ts";

const MiB = 1024 * 1024;
const sizes = { ...defaultTunables, fileReadings: 1024 };
const evenly = (count, from, to) =>
  Array.from({ length: count }, (_, at) => Math.floor(from + (at * (to - from)) / count));
const file = (form, readings, { from = 0, to = 1, rawBytes = 1, indexedAt = 0 } = {}) => ({
  segment: { form, readings, span: { from, to } },
  rawBytes,
  indexedAt,
});

test("a log segment waits for others, unless they fill a file with readings or with bytes", () => {
  const few = [file("log", 10), file("log", 10, { indexedAt: 5000 })];
  expect(chooseCompaction(few, 9999, sizes)).toEqual({ files: [], dueAt: 10_000 });
  expect(chooseCompaction(few, 10_000, sizes).files).toEqual(few);
  for (const large of [file("log", 600), file("log", 1, { rawBytes: 8 * MiB })])
    expect(chooseCompaction([large, large, large], 0, sizes).files).toHaveLength(2);
});

test("a job takes two full files at most, or one of any size", () => {
  expect(chooseCompaction([file("log", 1000), file("log", 1100)], 0, sizes).files).toHaveLength(1);
  expect(chooseCompaction([file("log", 9000), file("log", 1)], 0, sizes).files).toHaveLength(1);
  const heavy = file("parquet", 1, { to: 100 * hour, rawBytes: 20 * MiB });
  expect(chooseCompaction([heavy, heavy], 0, sizes).files).toEqual([]);
});

test("readings that are large are cut into files by their bytes", () => {
  const heavy = file("log", 100, { rawBytes: 12 * MiB });
  expect(readingsPerFile([heavy, heavy], sizes)).toBe(100);
});

/** Runs the real compaction on files that are only lists of times. Each arrival is a log segment. */
async function compact(arrivals, gapMs) {
  const books = newBooks(sizes);
  const { files } = books;
  const timesOf = new Map();
  const segmentOf = (times, form) => {
    const segment = books.segment(times[0], times.at(-1) + 1, times.length, { form });
    timesOf.set(segment.key, times);
    return segment;
  };
  let written = 0;
  files.rewrite = async (taken) => {
    const times = taken.flatMap(({ segment }) => timesOf.get(segment.key)).sort((left, right) => left - right);
    expect(times.length).toBeLessThanOrEqual(2.25 * sizes.fileReadings);
    written += times.length;
    const segments = [];
    while (times.length > 0) segments.push(segmentOf(times.splice(0, readingsPerFile(taken, sizes)), "parquet"));
    return { segments };
  };
  const compaction = new Compaction({ now: () => books.now, tunables: sizes }, files, () => false);
  const pass = async (durationMs) => {
    books.now += durationMs;
    while (compaction.dueAt() <= books.now) await compaction.step();
  };
  for (const times of arrivals) {
    files.replace([], [segmentOf(times, "log")]);
    if (gapMs > 0) await pass(gapMs);
  }
  await pass(hour);
  await pass(hour);
  const sent = arrivals.flat();
  expect([compaction.dueAt(), files.index.totals]).toMatchObject([Infinity, { readings: sent.length, uncompacted: 0 }]);
  const spans = [...files.index.overlapping({ from: -1e15, to: 1e15 })].map(({ segment }) => segment.span);
  const perHour = sent
    .filter((_, at) => at % 97 === 0)
    .map((from) => spans.filter((span) => overlap(span, { from, to: from + hour })).length);
  return {
    writes: written / sent.length,
    files: spans.length,
    meanPerHour: perHour.reduce((sum, count) => sum + count) / perHour.length,
    mostPerHour: Math.max(...perHour),
  };
}

const times = (count, each) => Array.from({ length: count }, (_, at) => each(at));

test("a fast stream of four leaves writes each reading once", async () => {
  const arrivals = times(100, (at) => evenly(700, at * 15 * second, (at + 4) * 15 * second));
  expect((await compact(arrivals, 15 * second)).writes).toBe(1);
});

test("a slow stream has few files, and rewrites a reading a few times", async () => {
  const { writes, files, mostPerHour } = await compact(
    times(700, (at) => evenly(2, at * hour, (at + 1) * hour)),
    hour,
  );
  expect(writes).toBeLessThan(5);
  expect(files).toBeLessThan(15);
  expect(mostPerHour).toBeLessThanOrEqual(2);
});

test.each([0, 20 * second])("an import source by source, %d ms apart, is cut again by time", async (gapMs) => {
  const random = new Random(1);
  const arrivals = times(64, () => evenly(random.between(600, 1000), random.between(0, hour), 8760 * hour));
  const { writes, meanPerHour } = await compact(arrivals, gapMs);
  expect(writes).toBeLessThan(8);
  expect(meanPerHour).toBeLessThan(1.5);
});
