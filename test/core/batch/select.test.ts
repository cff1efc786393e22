import fc from "fast-check";
import { expect, test } from "vitest";
import { Batch } from "../../../core/batch/batch.ts";
import { selectRows } from "../../../core/batch/select.ts";
import { batchOf, identitiesOf, readingsOf } from "../../support/batches.ts";

const number = fc.double({ noNaN: true, noDefaultInfinity: true });
const name = fc.constantFrom("temp", "Temp", "é", "site", "a.b");
// A text may be shared by a source, a name and a value.
const text = fc.oneof(name, fc.string({ unit: "binary", maxLength: 40 }));
const someRows = fc.constantFrom(number, text, fc.oneof(number, text, fc.boolean())).chain((value) =>
  fc.array(
    fc.record({
      reading: fc
        .tuple(text, fc.integer(), fc.dictionary(name, value))
        .map(([source, time, fields]) => ({ source, time: time / 4, ...fields })),
      stamped: fc.boolean(),
      leaf: fc.nat(2),
    }),
    { minLength: 1, maxLength: 100, size: "max" },
  ),
);

/** Builds one batch of the rows, and selects each leaf's part of it. */
function partsOf(rows) {
  const whole = batchOf(rows.map(({ reading }) => reading));
  whole.stamped.set(rows.map(({ stamped }) => Number(stamped)));
  return [...new Set(rows.map(({ leaf }) => leaf))].map((leaf) => {
    const chosen = [...rows.keys()].filter((row) => rows[row].leaf === leaf);
    return { whole, chosen, part: new Batch(selectRows(whole, Uint16Array.from(chosen))) };
  });
}

function describeRows(batch) {
  return identitiesOf(batch).map((identity, row) => ({
    identity,
    time: batch.times[row],
    stamped: batch.stamped[row],
    source: batch.source(row),
    fields: Object.fromEntries(batch.entries(row)),
  }));
}

test("selected rows are unchanged", () => {
  fc.assert(
    fc.property(someRows, (rows) => {
      for (const { whole, chosen, part } of partsOf(rows)) {
        expect(describeRows(part)).toEqual(describeRows(whole).filter((_, row) => chosen.includes(row)));
      }
    }),
    { seed: 1, numRuns: 150 },
  );
});

test("a selection holds no more than a batch made of its readings alone", () => {
  const fieldsOf = (batch) => new Map(batch.fields().map(({ name, types }) => [name, types]));
  fc.assert(
    fc.property(someRows, (rows) => {
      for (const { chosen, part } of partsOf(rows)) {
        const alone = batchOf(chosen.map((row) => rows[row].reading));
        expect(fieldsOf(part)).toEqual(fieldsOf(alone));
        expect(part.textCount).toBe(alone.textCount);
        expect(part.bytes.buffer.byteLength).toBe(alone.bytes.length);
      }
    }),
    { seed: 2, numRuns: 150 },
  );
});

test("a repeated reading keeps the identity that tells it from the first", () => {
  const whole = batchOf([{ v: 1 }, { v: 1 }]);
  const [first, second] = identitiesOf(whole);
  expect(second).not.toBe(first);
  expect(identitiesOf(new Batch(selectRows(whole, Uint16Array.of(1))))).toEqual([second]);
});

test("one row of a batch with thousands of columns takes only its own", () => {
  const whole = batchOf(Array.from({ length: 5000 }, (_, index) => ({ [`field${index}`]: index })));
  const part = new Batch(selectRows(whole, Uint16Array.of(4321)));
  expect(readingsOf(part)).toEqual([{ source: "s", time: 0, field4321: 4321 }]);
  expect(part.bytes.length).toBeLessThan(100);
});
