import { expect, test } from "vitest";
import { cellName } from "../../../core/protocol/names.ts";
import { hour, iso, minute, second, T } from "../../support/world.ts";
import { allTime, byTimeAndSource, readingsFrom, readingsIn, Stored, tiled } from "./stored.ts";

const orders = ["asc", "desc"];
const ordered = (readings, order) => (order === "asc" ? readings : readings.toReversed());

/** Reads to the end, with a new scan for each page. */
async function pageThrough(stored, request, between = async () => {}) {
  const readings = [];
  for (let after; ; await between()) {
    const pages = await stored.pages({ ...request, after });
    const last = pages.findLast(({ rows }) => rows.length > 0);
    if (!last) return readings;
    expect(readingsIn(pages).length).toBeLessThanOrEqual(request.limit);
    readings.push(...readingsIn(pages));
    after = last.positionAfter(last.rows.at(-1));
    expect(after).toMatch(/^[\w-]+$/);
  }
}

test.each(orders)("files and the log are read in %s order, on pages that tile the span", async (order) => {
  const stored = await Stored.filled();
  const scan = await stored.open();
  const pages = await stored.pages({ order }, scan);
  expect(readingsIn(pages)).toEqual(ordered(byTimeAndSource(stored.sent), order));
  expect(tiled(pages, order)).toEqual(allTime);
  expect(scan).toMatchObject({ complete: true, scanned: { readings: 700 } });
  for (const [index, { span }] of pages.entries())
    expect(readingsIn(pages.slice(index + 1)).filter(({ time }) => span.from <= time && time < span.to)).toEqual([]);
});

test("a full export fetches each file no more than a fold of it does", async () => {
  const stored = await Stored.filled();
  const { counts } = stored.world.cluster.bucket;
  const before = counts.reads;
  await stored.parts("SELECT COUNT(*) FROM s WINDOW 1d");
  const folding = counts.reads - before;
  await stored.pages();
  expect(counts.reads - before).toBe(2 * folding);
});

test("sources, a condition and fields pick what is read, and a small limit reads one file", async () => {
  const stored = await Stored.filled();
  const from = T - 58 * minute;
  const where = `kind = 'third' AND source IN ('s1', 's2') AND time >= '${iso(from)}' AND time < '${iso(from + minute)}'`;
  const scan = await stored.open();
  const pages = await stored.pages({ where, sources: ["s2", "s3"], fields: ["V"] }, scan);
  const candidates = stored.sent.filter(({ source, time }) => source === "s2" && time >= from && time < from + minute);
  expect(readingsIn(pages)).toEqual(candidates.filter(({ kind }) => kind === "third").map(({ kind, ...rest }) => rest));
  expect(scan.scanned.readings).toBe(candidates.length);
  expect(tiled(pages)).toEqual(allTime);
  expect(tiled(await stored.pages({ where: "source = 's1'", sources: ["s2"] }))).toEqual(allTime);

  const small = await stored.open();
  expect(await stored.readings({ limit: 3 }, small)).toEqual(byTimeAndSource(stored.sent).slice(0, 3));
  expect(small.scanned.readings).toBeLessThanOrEqual(50);
});

test.each(orders)("%s positions hold across compaction, among readings of one time and source", async (order) => {
  const stored = await Stored.start();
  await stored.send(Array.from({ length: 300 }, (_, v) => ({ source: `s${v % 2}`, time: T - hour, v: v % 100 })));
  const expected = await stored.readings({ order });
  expect(expected).toHaveLength(300);
  expect(await pageThrough(stored, { order, limit: 37 }, () => stored.world.pass(30 * second))).toEqual(expected);
  expect([...stored.files.keys()].some((key) => key.endsWith(".parquet"))).toBe(true);
});

test("readings of one time that are too large to sort at once are each given once", async () => {
  const stored = await Stored.start({ taskReadings: 1000 });
  const text = "x".repeat(60_000);
  for (const first of [0, 150])
    await stored.send(readingsFrom(first, 150).map(({ source, v }) => ({ source, time: T - hour, v, text: v + text })));
  const scan = await stored.open();
  const pages = await stored.pages({}, scan);
  const values = pages.flatMap(({ batch, rows }) => Array.from(rows, (row) => batch.column("v").numbers[row]));
  expect(values.toSorted((left, right) => left - right)).toEqual(stored.sent.map(({ v }) => v));
  expect(scan.scanned.readings).toBeGreaterThan(300);
  expect(tiled(pages)).toEqual(allTime);
});

test("a malformed position is refused", async () => {
  const stored = await Stored.start();
  for (const after of ["", "!", "e30", btoa('[1,"a",-1,0,1]')])
    await expect(stored.pages({ after })).rejects.toMatchObject({ status: 400 });
});

test("a scan that outlasts its files takes new plans", async () => {
  const stored = await Stored.filled();
  const pages = (await stored.open()).readings({ order: "asc" })[Symbol.asyncIterator]();
  const first = (await stored.world.run(pages.next())).value;
  await stored.world.pass(3 * hour);
  const rest = await stored.all({ [Symbol.asyncIterator]: () => pages });
  expect(readingsIn([first, ...rest])).toEqual(byTimeAndSource(stored.sent));
});

test("with its leaf away, a scan gives what the files hold and says that it is not complete", async () => {
  const stored = await Stored.filled();
  const { incarnation, tree } = await stored.directory();
  stored.world.cluster.unreachable.add(cellName(incarnation, tree.cells[0]));
  const scan = await stored.open();
  expect(scan.complete).toBe(false);
  expect(await stored.readings({}, scan)).toEqual(byTimeAndSource(stored.sent.slice(0, 600)));
});
