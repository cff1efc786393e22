import { expect, test } from "vitest";
import { Batch } from "../../../core/batch/batch.ts";
import { Marks } from "../../../core/dedupe/marks.ts";
import { decodeReadings } from "../../../core/formats/decode.ts";
import { MarksBuilder } from "../../../durable-objects/cell/shipping/marks-builder.ts";
import { Random } from "../../../sim/platform/random.ts";

const T = Date.UTC(2026, 0, 1);

function batchOf(readings) {
  const { parts } = decodeReadings(new TextEncoder().encode(JSON.stringify(readings)), { nowMs: T, requestKey: "k" });
  return new Batch(parts[0].bytes);
}

test("marks cover every reading that they were made from, however many sources run ahead, and nothing newer", () => {
  const random = new Random(1);
  const batches = Array.from({ length: 12 }, () =>
    batchOf(
      Array.from({ length: 500 }, () => ({
        source: `s${random.between(0, 3000)}`,
        time: T + random.between(-60_000, 60_000) + 0.5,
      })),
    ),
  );
  let marks = new Marks();
  for (const [index, batch] of batches.entries()) {
    marks.addTimes(
      new MarksBuilder().add({ batch, verdicts: new Uint8Array(batch.count), region: "oc", acceptedAt: T }).finish(),
    );
    if (index === 8) marks.tidy(T + 10_000);
    marks = new Marks(JSON.parse(JSON.stringify(marks.state)));
  }
  const covered = (batch) => [...batch.times.keys()].filter((row) => marks.covers(batch, row, undefined)).length;
  expect(batches.map(covered)).toEqual(batches.map(({ count }) => count));
  expect(covered(batchOf([{ source: "s1", time: T + 60_002 }]))).toBe(0);
});

test("with too many keys to list, every key is covered until they expire", () => {
  const marks = new Marks();
  const stamped = batchOf([{ v: 1 }]);
  marks.addKeys({ hashes: [1], until: T, anyUntil: 0 });
  expect([1, 2].map((key) => marks.covers(stamped, 0, key))).toEqual([true, false]);
  marks.addKeys({ hashes: Array.from({ length: 300_000 }, (_, index) => index + 3), until: T, anyUntil: 0 });
  expect([marks.covers(stamped, 0, 2), marks.state.keys.hashes]).toEqual([true, []]);
});
