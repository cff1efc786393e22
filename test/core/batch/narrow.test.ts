import fc from "fast-check";
import { expect, test } from "vitest";
import { narrow, widen } from "../../../core/batch/narrow.ts";
import { batchOf } from "../../support/batches.ts";

function stored(batch) {
  const { lanes, pieces } = narrow(batch);
  return { lanes: JSON.parse(JSON.stringify(lanes)), bytes: new Uint8Array(Buffer.concat(pieces)) };
}

test("any batch comes back byte for byte", () => {
  const decimal = (most) =>
    fc
      .tuple(fc.integer({ min: -most, max: most }), fc.integer({ min: 0, max: 4 }))
      .map(([digits, places]) => digits / 10 ** places);
  const reading = fc.record({
    time: fc.integer({ min: 0, max: 1e9 }).map((offset) => 1.7e12 + offset / 1000),
    short: fc.option(decimal(5000), { freq: 8 }),
    edge: fc.constantFrom(0, 2 ** 31, -(2 ** 31), 2 ** 31 - 1),
    long: decimal(2 ** 31 - 1),
    any: fc.double({ noNaN: true, noDefaultInfinity: true }),
    text: fc.string(),
  });
  const property = fc.property(fc.array(reading, { minLength: 1, maxLength: 60, size: "max" }), (readings) => {
    const batch = batchOf(readings);
    const { lanes, bytes } = stored(batch);
    expect(Buffer.compare(widen(bytes, lanes, batch.count), batch.bytes)).toBe(0);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("times and short decimals take half the bytes", () => {
  const batch = batchOf(
    Array.from({ length: 100 }, (_, row) => ({ time: 1.7e12 + row, v: (2150 + row) / 100, third: row / 3 })),
  );
  const { lanes, bytes } = stored(batch);
  expect(lanes).toEqual([[0, 1.7e12], [2, 2150], null]);
  expect(batch.bytes.length - bytes.length).toBe(2 * 4 * 100);
});
