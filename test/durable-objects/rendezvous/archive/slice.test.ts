import { expect, test } from "vitest";
import { overlap } from "../../../../core/archive/spans.ts";
import { defaultTunables } from "../../../../core/protocol/tunables.ts";
import { firstSlice } from "../../../../durable-objects/rendezvous/archive/slice.ts";
import { Random } from "../../../../sim/platform/random.ts";
import { newBooks } from "./books.ts";

const year = 365 * 86_400_000;
const keysOf = (segments) => segments.map(({ key }) => key).sort();

function slicesOf({ files }, request) {
  const slices = [];
  for (let span = request.span; span.from < span.to; ) {
    const slice = firstSlice(files.index, { ...request, span });
    expect(slice.span.from).toBeLessThan(slice.span.to);
    expect(request.order === "asc" ? slice.span.from - span.from : slice.span.to - span.to).toBe(0);
    slices.push(slice);
    span = request.order === "asc" ? { ...span, from: slice.span.to } : { ...span, to: slice.span.from };
  }
  return slices;
}

test.each(["asc", "desc"])("slices in %s order tile a span, and each has the files that a search finds", (order) => {
  const random = new Random(1);
  for (let round = 0; round < 20; round++) {
    const books = newBooks(defaultTunables);
    const all = Array.from({ length: 100 }, () => {
      const from = random.between(-5000, 5000);
      const sources = random.pick([null, ["a", "c"], ["d", "f"]]);
      return books.segment(from, from + random.between(1, 4 ** random.between(0, 7)), random.between(1, 64), {
        sources,
      });
    });
    books.files.replace([], all);
    const [alignMs, sources] = [random.pick([1, 100]), random.pick([undefined, ["b"]])];
    const wanted = all.filter((segment) => !sources || segment.sources?.[0] !== "d");
    const slices = slicesOf(books, { span: { from: -4000, to: 4000 }, order, readings: 256, alignMs, sources });
    expect(slices.length).toBeGreaterThan(2);
    for (const { span, segments } of slices) {
      expect(keysOf(segments)).toEqual(keysOf(wanted.filter((segment) => overlap(segment.span, span))));
      expect(Math.abs(span.from % alignMs) + Math.abs(span.to % alignMs)).toBe(0);
    }
  }
});

test.each(["asc", "desc"])("a look-up in %s order lists few keys, though some files span years", (order) => {
  const books = newBooks(defaultTunables);
  const narrow = Array.from({ length: 3000 }, (_, at) => books.segment(at * 25_000, (at + 1) * 25_000, 250_000));
  books.files.replace([], [...narrow, books.segment(-year, year, 5), books.segment(-9 * year, 9 * year, 5)]);
  const look = (span) => {
    books.keysListed = 0;
    const { segments } = firstSlice(books.files.index, { span, order, readings: 500_000, alignMs: 1 });
    return { files: segments.length, few: books.keysListed < 100 };
  };
  expect(look({ from: 50_000_000, to: 50_000_001 })).toEqual({ files: 3, few: true });
  expect(look({ from: -10 * year, to: 10 * year })).toEqual({ files: 4, few: true });
});

test("files that all overlap are not read again for each sliver of time", () => {
  const books = newBooks(defaultTunables);
  books.files.replace(
    [],
    Array.from({ length: 50 }, (_, at) => books.segment(at, year, 250_000)),
  );
  expect(slicesOf(books, { span: { from: 0, to: year }, order: "asc", readings: 1000, alignMs: 1 })).toHaveLength(1);
});
