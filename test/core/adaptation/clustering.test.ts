import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { cluster, mostComplementary } from "../../../core/adaptation/clustering.ts";
import { historyEpochs, windowEpochs } from "../../../core/adaptation/triggers.ts";
import { measure, targets, workloads } from "../../../sim/experiments/csc.ts";
import { poisson } from "../../../sim/experiments/support/poisson.ts";
import { Random } from "../../../sim/platform/random.ts";

const several = (length, make) => Array.from({ length }, (_, index) => make(index));
const repeating = (pattern, length = windowEpochs) =>
  Float64Array.from({ length }, (_, epoch) => pattern[epoch % pattern.length]);
const total = (numbers) => numbers.reduce((sum, number) => sum + number, 0);

/** ‖A − B‖² when the members for which `isSecond` holds are B. */
function gapOf(histories, isSecond) {
  const gapAt = (epoch) => total(histories.map((series, index) => (isSecond(index) ? -1 : 1) * series[epoch]));
  return total(several(histories[0].length, (epoch) => gapAt(epoch) ** 2));
}

describe("cluster", () => {
  const someSignatures = fc.array(
    fc.array(fc.oneof(fc.constant(0), fc.nat(30)), { minLength: 4, maxLength: 4 }).map((loads) => repeating(loads, 4)),
    { minLength: 2, maxLength: 12 },
  );

  test("leaves neither half empty, and no single move that would help", () => {
    fc.assert(
      fc.property(someSignatures, (histories) => {
        const { second } = cluster(histories);
        expect(second.length).toBeGreaterThan(0);
        expect(second.length).toBeLessThan(histories.length);
        const gap = gapOf(histories, (index) => second.includes(index));
        for (const moved of histories.keys()) {
          expect(gapOf(histories, (index) => second.includes(index) !== (index === moved))).toBeGreaterThanOrEqual(gap);
        }
      }),
      { seed: 1, numRuns: 300 },
    );
  });

  test("reports the heavier half's share, and leaves the histories as they were", () => {
    fc.assert(
      fc.property(someSignatures, (histories) => {
        const loads = histories.map(total);
        fc.pre(total(loads) > 0);
        const { second, heavierShare } = cluster(histories);
        const share = total(second.map((index) => loads[index])) / total(loads);
        expect(heavierShare).toBeCloseTo(Math.max(share, 1 - share), 12);
        expect(histories.map(total)).toEqual(loads);
      }),
      { seed: 2, numRuns: 100 },
    );
  });

  test("comes close to the best of all splits", () => {
    const random = new Random(3);
    const shortfalls = several(200, () => {
      const histories = several(random.between(2, 8), () =>
        repeating(
          several(8, () => random.between(0, 30)),
          8,
        ),
      );
      const gaps = several(2 ** histories.length, (bits) => gapOf(histories, (index) => (bits >> index) & 1));
      const { second } = cluster(histories);
      const best = Math.min(...gaps);
      // 0 is the best split, and 1 is no better than tossing a coin for each member.
      return (gapOf(histories, (index) => second.includes(index)) - best) / (total(gaps) / gaps.length - best);
    });
    expect(total(shortfalls) / shortfalls.length).toBeLessThan(0.06);
    expect(Math.max(...shortfalls)).toBeLessThan(0.5);
  });

  test("puts sources that peak at different times together", () => {
    const [day, night] = [repeating([20, 5]), repeating([5, 20])];
    const { second } = cluster([day, day, night, night]);
    expect(second.map((index) => (index < 2 ? "day" : "night"))).toEqual(["day", "night"]);
  });

  test("halves constant sources", () => {
    const { second, heavierShare } = cluster(several(50, () => repeating([0.1])));
    expect(second).toHaveLength(25);
    expect(heavierShare).toBeCloseTo(0.5, 12);
  });

  test("halves sources that never send in the same epoch", () => {
    const histories = several(8, (index) => repeating(several(8, (epoch) => Number(epoch === index))));
    expect(cluster(histories).heavierShare).toBe(0.5);
  });

  test("balances a thousand slots that are seldom active", () => {
    const random = new Random(4);
    const histories = several(1024, () => repeating(several(windowEpochs, () => poisson(random, 0.02))));
    expect(cluster(histories).heavierShare).toBeLessThan(targets.heavierShare);
  });

  test("cannot divide one member, or none", () => {
    for (const histories of [[], [repeating([0])], [repeating([3])]]) {
      expect(cluster(histories)).toEqual({ second: [], heavierShare: 1 });
    }
  });

  test("deals idle members evenly", () => {
    const idle = (count) => several(count, () => repeating([0]));
    expect(cluster(idle(6))).toEqual({ second: [1, 3, 5], heavierShare: 0.5 });
    expect(cluster([repeating([9]), ...idle(1)])).toEqual({ second: [1], heavierShare: 1 });
    expect(cluster([repeating([9]), ...idle(6)])).toEqual({ second: [1, 3, 5], heavierShare: 1 });
  });

  test.each(["paper", "anyPhase"])("is smoother than random halves, and even: the %s workload", (name) => {
    const { csc, random } = measure(workloads[name]);
    expect(csc.variance / random.variance).toBeLessThanOrEqual(targets.varianceRatio);
    expect(csc.heavierShare).toBeLessThanOrEqual(targets.heavierShare);
  });

  test("stays near even when one source is half the load", () => {
    expect(measure(workloads.dominated).csc.heavierShare).toBeLessThanOrEqual(targets.dominatedShare);
  });
});

describe("mostComplementary", () => {
  const history = (...pattern) => repeating(pattern, historyEpochs);
  const own = history(0.4, 0.1);

  test("prefers the sibling that best fills this cell's troughs", () => {
    expect(mostComplementary(own, [own, history(0.01, 0.02), history(0.1, 0.4), history(0)])).toBe(2);
  });

  test("passes over a sibling that is too heavy", () => {
    expect(mostComplementary(own, [history(0.1, 0.9), own])).toBe(1);
    expect(mostComplementary(own, [history(0.1, 0.9)])).toBeUndefined();
    expect(mostComplementary(own, [])).toBeUndefined();
  });

  test("takes the lighter of equals", () => {
    expect(mostComplementary(own, [history(0.3), history(0.1), history(0.2)])).toBe(1);
    expect(mostComplementary(history(0), [own, history(0.2, 0.1)])).toBe(1);
  });
});
