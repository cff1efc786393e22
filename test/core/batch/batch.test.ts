import fc from "fast-check";
import { expect, test } from "vitest";
import { Batch } from "../../../core/batch/batch.ts";
import { batchOf, identitiesOf, readingsOf } from "../../support/batches.ts";

function valuesOf(batch, name) {
  const column = batch.column(name);
  if (column.kind === "numbers") return Array.from(column.numbers, (number) => (Number.isNaN(number) ? null : number));
  if (column.kind === "texts") return Array.from(column.codes, (code) => (code === 0 ? null : batch.text(code)));
  return column.values;
}

const names = ["temp", "Temp", "TEMP", "é", "É", "constructor", "a.b"];
const number = fc.double({ noNaN: true, noDefaultInfinity: true }).map((value) => value + 0);
const text = fc.string({ unit: "binary", maxLength: 40 });
const someReadings = fc.constantFrom(number, text, fc.oneof(number, text, fc.boolean())).chain((value) =>
  fc.array(
    fc
      .tuple(text, fc.integer(), fc.dictionary(fc.constantFrom(...names), value))
      .map(([source, time, fields]) => ({ source, time, ...fields })),
    { maxLength: 30 },
  ),
);

test("gives back what was put in", () => {
  fc.assert(
    fc.property(someReadings, (readings) => {
      expect(readingsOf(batchOf(readings)).map((reading) => new Map(Object.entries(reading)))).toEqual(
        readings.map((reading) => new Map(Object.entries(reading))),
      );
    }),
    { seed: 1, numRuns: 200 },
  );
});

test("a column takes each reading's exact spelling, else its first other one", () => {
  const plainLookUp = (reading, name) => {
    const spellings = Object.keys(reading).filter((key) => key.toLowerCase() === name.toLowerCase());
    return spellings.length === 0 ? null : reading[spellings.includes(name) ? name : spellings.sort()[0]];
  };
  fc.assert(
    fc.property(someReadings, (readings) => {
      const batch = batchOf(readings);
      for (const name of [...names, "tEMP", "absent"]) {
        expect(valuesOf(batch, name)).toEqual(readings.map((reading) => plainLookUp(reading, name)));
      }
    }),
    { seed: 2, numRuns: 200 },
  );
});

test("a reading's identity does not depend on how its batch is laid out", () => {
  fc.assert(
    fc.property(someReadings, (readings) => {
      const distinct = readings.map((reading, time) => ({ ...reading, time }));
      expect(identitiesOf(batchOf(distinct))).toEqual(distinct.flatMap((reading) => identitiesOf(batchOf([reading]))));
    }),
    { seed: 3, numRuns: 100 },
  );
});

test("a column's kind follows its types, and NULL fields are not stored", () => {
  const batch = batchOf([
    { n: 1, t: "x", mixed: 1, flag: true, never: null },
    { n: Number.NaN, t: "x", mixed: "one" },
  ]);
  expect(batch.fields()).toEqual([
    { name: "n", types: ["number"] },
    { name: "t", types: ["text"] },
    { name: "mixed", types: ["number", "text"] },
    { name: "flag", types: ["boolean"] },
  ]);
  const kinds = ["n", "t", "mixed", "flag", "never"].map((name) => batch.column(name).kind);
  expect(kinds).toEqual(["numbers", "texts", "values", "values", "values"]);
  expect(batch.column("n")).toBe(batch.column("n"));
});

test("readings with different fields each take space in proportion", () => {
  const batch = batchOf(Array.from({ length: 5000 }, (_, index) => ({ [`field${index}`]: index })));
  expect(batch.bytes.length).toBeLessThan(5000 * 60);
  expect(batch.entries(4321)).toEqual([["field4321", 4321]]);
});

test("reads aligned bytes in place, and copies others", () => {
  const { bytes } = batchOf([{ v: 1 }]);
  for (const offset of [8, 3]) {
    const buffer = Buffer.alloc(bytes.length + offset);
    buffer.set(bytes, offset);
    const batch = new Batch(buffer.subarray(offset));
    expect(batch.times.buffer === buffer.buffer).toBe(offset === 8);
    expect(batch.entries(0)).toEqual([["v", 1]]);
  }
});

test("refuses an unknown version and a cut-off batch", () => {
  const { bytes } = batchOf([{ v: 1 }]);
  expect(() => new Batch(bytes.with(0, 3))).toThrow("version 3");
  expect(() => new Batch(bytes.subarray(0, -1))).toThrow("came as");
});

// Batches and identities outlive a release. If this fails, add a format version: do not change these bytes.
test("version 1 is laid out as it always was", () => {
  const readings = [
    { source: "a", time: 1_700_000_000_000.25, temp: 21.5, site: "oslo", open: true },
    { source: "b", time: -1, temp: -3, site: "å", open: "ajar" },
  ];
  const golden = [
    "0100000002000000030000000100000001000000020000000800000018000000", // header
    "00048056febc7842000000000000f0bf", // times
    "000000000080354000000000000008c0", // dense numbers
    "000000000000f03f0000000000002040", // sparse values
    "0abcbe1a193bafb06da7688a6124fee5", // identities
    "000000000100000002000000", // sparse starts
    "000000000100000005000000090000000d00000011000000120000001400000018000000", // text ends
    "010006000400070002000200", // sources, dense texts, sparse columns
    "02000300050000000000ffff010206", // directory
    "04020000", // sparse types, stamped
    "6174656d70736974656f736c6f6f70656e62c3a5616a6172", // texts
  ].join("");
  expect(Buffer.from(batchOf(readings).bytes).toString("hex")).toBe(golden);
  expect(readingsOf(new Batch(Buffer.from(golden, "hex")))).toEqual(readings);
});
