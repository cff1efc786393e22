import { describe, expect, test } from "vitest";
import { HyperLogLog } from "../../../core/aggregates/built-in/hyperloglog.ts";
import { bucketsMax } from "../../../core/aggregates/built-in/quantiles.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { Dice } from "../sql/dice.ts";
import { aggregateOf, partialOf, planOf } from "../sql/engine.ts";

const sequence = (count, make) => Array.from({ length: count }, (_, index) => make(index));

describe("quantiles", () => {
  const shares = sequence(101, (percent) => percent / 100);
  const plan = planOf(`SELECT ${shares.map((share) => `PERCENTILE(x, ${share})`)} FROM s WINDOW 1m`);

  function measure(values) {
    const partial = partialOf(
      plan,
      values.map((x) => ({ x })),
    );
    const sorted = Float64Array.from(values).sort();
    const answers = Object.values(plan.finish(partial).rows[0]);
    const truths = shares.map((_, percent) => sorted[Math.max(Math.ceil((percent * values.length) / 100), 1) - 1]);
    const errors = answers.map((answer, index) =>
      answer === truths[index] ? 0 : Math.abs(answer / truths[index] - 1),
    );
    return { partial, answers, truths, worstError: Math.max(...errors) };
  }

  test("are exact for as many different values as there are buckets, however often each comes", () => {
    const dice = new Dice(1);
    const values = sequence(bucketsMax, () => dice.share() - 0.5);
    expect(measure([...values, ...sequence(20_000, () => dice.pick(values))]).worstError).toBe(0);
  });

  test.each([
    ["air pressure from 950 to 1,050", 0.0001, (dice) => 950 + 100 * dice.share()],
    ["values from 10 to 30", 0.0005, (dice) => 10 + 20 * dice.share()],
    ["values from -30 to -10", 0.0005, (dice) => -10 - 20 * dice.share()],
    ["values from 0.1 to 1,000", 0.004, (dice) => 10 ** (4 * dice.share() - 1)],
    ["values from -40 to 40, and zeros", 0.004, (dice) => (dice.chance(0.1) ? 0 : 80 * dice.share() - 40)],
    ["every magnitude", 1, (dice) => (dice.share() - 0.5) * 10 ** dice.integer(-300, 300)],
  ])("of %s are within a share of %f, in bounded space", (name, errorMax, make) => {
    const dice = new Dice(name);
    const values = sequence(60_000, () => make(dice));
    const { partial, answers, truths, worstError } = measure(values);
    const octaves = new Set(values.map((value) => `${Math.sign(value)} ${Math.floor(Math.log2(Math.abs(value)))}`));

    expect(worstError).toBeLessThan(Math.min(errorMax, octaves.size / 2048));
    expect([answers[0], answers[100]]).toEqual([truths[0], truths[100]]);
    const seen = new Set(values);
    expect(answers.filter((answer) => !seen.has(answer))).toEqual([]);
    expect(partial.weight).toBeLessThan(100_000);
    expect(partial.encode().length).toBeLessThan(125_000);
  });
});

describe("distinct counts", () => {
  const exactMax = limits.exactValuesMax;

  test("are exact up to the limit, and never below it afterwards", () => {
    for (let start = 0; start < 20; start++) {
      const values = sequence(exactMax, (index) => start * exactMax + index);
      expect(aggregateOf("COUNT(DISTINCT x)", [...values, ...values])).toBe(exactMax);
      expect(aggregateOf("COUNT(DISTINCT x)", [...values, "one more"])).toBeGreaterThan(exactMax);
    }
  });

  test("tell a number from its text", () => {
    const values = sequence(3000, (index) => [index, String(index)]).flat();
    expect(Math.abs(aggregateOf("COUNT(DISTINCT x)", values) / 6000 - 1)).toBeLessThan(0.025);
  });

  test("have no bias and a standard error under 1% at every size", () => {
    const makers = [
      (trial, index) => trial * 1e6 + index,
      (trial, index) => trial * 1e4 + index / 100,
      (trial, index) => `s${trial}-${index}`,
    ];
    const checkpoints = [1025, 3000, 10_000, 40_000, 80_000, 200_000];
    const trials = sequence(60, (trial) => {
      const make = makers[trial % makers.length];
      const sketch = new HyperLogLog();
      let added = 0;
      return checkpoints.map((count) => {
        while (added < count) sketch.add(make(trial, added++));
        return sketch.estimate() / count - 1;
      });
    });
    const mean = (values) => values.reduce((total, value) => total + value) / values.length;
    for (const [index, count] of checkpoints.entries()) {
      const errors = trials.map((trial) => trial[index]);
      expect(Math.abs(mean(errors)), `bias at ${count}`).toBeLessThan(0.005);
      expect(Math.sqrt(mean(errors.map((error) => error ** 2))), `error at ${count}`).toBeLessThan(0.01);
    }
  });
});
