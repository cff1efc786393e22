import fc from "fast-check";
import { describe, expect, test } from "vitest";
import {
  historyEpochs,
  isMergeCandidate,
  meanLoad,
  shouldMerge,
  shouldSplit,
  windowEpochs,
} from "../../../core/adaptation/triggers.ts";
import { hovering, loadOf, replay, step, targets, triggers } from "../../../sim/experiments/pat.ts";

/** A series from the load at each age, 0 being the newest epoch. */
const seriesOf = (loadAt) => Float64Array.from({ length: historyEpochs }, (_, at) => loadAt(historyEpochs - 1 - at));
const wave = (mean, cycles) => seriesOf((age) => mean + 0.8 * Math.cos((2 * Math.PI * cycles * age) / windowEpochs));
const seeds = [101, 102, 103];

test("the mean covers the last window only", () => {
  expect(meanLoad(seriesOf((age) => (age < windowEpochs ? 0.5 : 9)))).toBe(0.5);
});

describe("splitting", () => {
  test("an idle or underloaded cell stays whole", () => {
    expect(shouldSplit(seriesOf(() => 0))).toBeUndefined();
    expect(shouldSplit(seriesOf(() => 0.99))).toBeUndefined();
    expect(shouldSplit(wave(0.9, 1))).toBeUndefined();
  });

  test("a steady overload splits, however fast its noise", () => {
    expect(shouldSplit(seriesOf(() => 1))).toBe("load held steady at 1.00 of capacity");
    expect(shouldSplit(seriesOf((age) => (age % 2 ? 1.02 : 1.22)))).toBe("load held steady at 1.12 of capacity");
  });

  test.each([1, 2, 3, 4])("a slow wave just above capacity splits: %i cycles a window", (cycles) => {
    expect(shouldSplit(wave(1.05, cycles))).toBe("load shifted to an average of 1.05 of capacity");
  });

  test.each([5, 8, 15, 16])("a fast wave splits only well above capacity: %i cycles a window", (cycles) => {
    expect(shouldSplit(wave(1.2, cycles))).toBeUndefined();
    expect(shouldSplit(wave(1.26, cycles))).toBe("load averaged 1.26 of capacity");
  });
});

describe("merging", () => {
  test("needs a combined load well under capacity", () => {
    expect(shouldMerge(seriesOf(() => 0))).toBe(true);
    expect(shouldMerge(seriesOf(() => 0.69))).toBe(true);
    expect(shouldMerge(seriesOf(() => 0.71))).toBe(false);
  });

  test("waits until the mean has been low for 64 epochs", () => {
    // The mean falls under 0.7 in the tenth idle epoch.
    const idleFor = (epochs) => seriesOf((age) => (age < epochs ? 0 : 1));
    expect(shouldMerge(idleFor(9 + 63))).toBe(false);
    expect(shouldMerge(idleFor(9 + 64))).toBe(true);
  });

  test("of two cells that should merge, at least one offers", () => {
    const levels = fc.array(fc.nat(60), { minLength: 6, maxLength: 6 });
    const someSeries = levels.map((percents) => seriesOf((age) => percents[age >> 4] / 100));
    fc.assert(
      fc.property(someSeries, someSeries, (left, right) => {
        fc.pre(shouldMerge(left.map((load, epoch) => load + right[epoch])));
        expect(isMergeCandidate(left) || isMergeCandidate(right)).toBe(true);
      }),
      { seed: 1, numRuns: 300 },
    );
  });

  test("a cell does not offer if it would be the heavier of any pair, or was lately busy", () => {
    expect(isMergeCandidate(seriesOf(() => 0.4))).toBe(false);
    expect(isMergeCandidate(seriesOf((age) => (age < 40 ? 0 : 1)))).toBe(false);
  });
});

describe("over 3,000 epochs", () => {
  test.each(Object.keys(hovering))("the tree holds still where the last sample would flap: %s", (name) => {
    const loads = seeds.map((seed) => loadOf(hovering[name], seed));
    for (const load of loads) expect(replay(triggers.PAT, load).actions).toBeLessThanOrEqual(targets.actionsMax);
    expect(replay(triggers["last sample"], loads[0]).actions).toBeGreaterThan(90);
  });

  test.each(seeds)("a step up and down costs one prompt split and one merge: seed %i", (seed) => {
    const { actions, splitDelayEpochs } = replay(triggers.PAT, loadOf(step, seed));
    expect(actions).toBe(2);
    expect(splitDelayEpochs).toBeLessThanOrEqual(targets.splitDelayEpochsMax);
  });
});
