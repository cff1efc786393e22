import { expect, test } from "vitest";
import { SpillingCounter } from "../../../cli/input/spilling-counter.ts";
import { stir } from "../../../core/batch/hash.ts";
import { Random } from "../../../sim/platform/random.ts";

function countIn(counter, reading) {
  const hash = Int32Array.of(reading, 0);
  stir(hash);
  return counter.count(hash, 0, reading >> 4);
}

test.each([
  ["rising", (step, random) => step + random.between(-300, 0)],
  ["scattered", (_, random) => random.between(0, 3000)],
])("with tables on disk it agrees with a plain map, for times that are %s", (_, readingAt) => {
  const random = new Random(1);
  const counter = new SpillingCounter({ tableHashes: 128 });
  const twin = new Map();
  for (let step = 0; step < 10_000; step++) {
    const reading = readingAt(step, random);
    const before = twin.get(reading) ?? 0;
    if (countIn(counter, reading) !== before) expect.fail(`Wrong about ${reading} at step ${step}.`);
    twin.set(reading, before + 1);
  }
  counter.clear();
  expect(countIn(counter, [...twin.keys()][0])).toBe(0);
});

test("past its limit it forgets the oldest table", () => {
  const counter = new SpillingCounter({ tableHashes: 4, spillsMax: 2 });
  for (let reading = 0; reading < 13; reading++) countIn(counter, reading);
  expect([0, 4].map((reading) => countIn(counter, reading))).toEqual([0, 1]);
  counter.clear();
});
