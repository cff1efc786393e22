import fc from "fast-check";
import { expect, test } from "vitest";
import { narrow, widen } from "../../../core/batch/narrow.ts";
import { batchOf } from "../../support/batches.ts";
import { read } from "../formats/support.ts";

function stored(batch) {
  const { pieces, ...packing } = narrow(batch);
  return { packing: JSON.parse(JSON.stringify(packing)), bytes: new Uint8Array(Buffer.concat(pieces)) };
}

test("any batch comes back byte for byte", () => {
  const decimal = (most) =>
    fc
      .tuple(fc.integer({ min: -most, max: most }), fc.integer({ min: 0, max: 4 }))
      .map(([digits, places]) => digits / 10 ** places);
  const reading = fc.record({
    time: fc.integer({ min: 0, max: 1e9 }).map((offset) => 1.7e12 + offset / 1000),
    short: fc.option(decimal(5000), { freq: 8 }),
    byte: fc.constantFrom(0, 127, -128),
    pastByte: fc.constantFrom(0, 128, -129),
    pair: fc.constantFrom(0, 2 ** 15 - 1, -(2 ** 15)),
    pastPair: fc.constantFrom(0, 2 ** 15, -(2 ** 15) - 1),
    mixed: fc.constantFrom(1, "one", true, null),
    edge: fc.constantFrom(0, 2 ** 31, -(2 ** 31), 2 ** 31 - 1),
    long: decimal(2 ** 31 - 1),
    any: fc.double({ noNaN: true, noDefaultInfinity: true }),
    text: fc.string(),
  });
  const property = fc.property(fc.array(reading, { minLength: 1, maxLength: 60, size: "max" }), (readings) => {
    const batch = batchOf(readings);
    const { packing, bytes } = stored(batch);
    expect(Buffer.compare(widen(bytes, packing, batch.count).bytes, batch.bytes)).toBe(0);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("a lane takes the bytes that its spread needs, and identities that the content gives take none", () => {
  const batch = batchOf(
    Array.from({ length: 100 }, (_, row) => ({
      time: 1.7e12 + row,
      v: (2150 + 10 * row + (row % 2)) / 100,
      count: 1000 * row,
      third: row / 3,
    })),
  );
  const { packing, bytes } = stored(batch);
  expect(packing.lanes).toEqual([[0, 1.7e12, 1], [2, 2150, 2], [0, 0], null]);
  expect(batch.bytes.length - bytes.length).toBe((7 + 6 + 4 + 8) * 100);
});

test.each([
  ["repeats and nanoseconds", (row) => `m v=${row % 3} 1700000000000000${100 + (row % 6)}`, {}],
  ["no times", (row) => `m v=${row}`, {}],
  ["one reading with no time", (row) => `m v=${row}${row === 20 ? "" : " 1700000000000000000"}`, {}],
  ["dedupe off", (row) => `m v=${row} 1700000000000000000`, { dedupe: false }],
])("identities come back with %s", (_, line, options) => {
  const [batch] = read(Array.from({ length: 41 }, (_, row) => line(row)).join("\n"), options).batches;
  const { packing, bytes } = stored(batch);
  expect(widen(bytes, packing, batch.count).identities).toEqual(batch.identities);
  expect(new Set(batch.identities).size).toBe(2 * 41);
});
