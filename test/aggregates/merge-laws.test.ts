import { describe, expect, test } from "vitest";
import { aggregates } from "../../core/aggregates/registry.ts";
import { limits } from "../../core/protocol/limits.ts";
import { Dice } from "../sql/dice.ts";
import { merged, mergedAtRandom, partialOf, planOf, shipped } from "../sql/engine.ts";
import { expectClose } from "../support/duckdb.ts";

const exactMax = limits.exactValuesMax;

/** The calls come from the registry, so a new aggregate is tested as soon as it is listed. */
const calls = aggregates.flatMap(({ name, distinct, parameter }) => {
  if (!parameter) return [`${name}(${distinct ? "DISTINCT " : ""}x)`];
  const accepted = [0, 0.25, 0.99, 1, 7, limits.topKMax].filter(parameter.accepts);
  if (accepted.length === 0) throw new Error(`List a second argument that ${name} accepts.`);
  return accepted.map((value) => `${name}(x, ${value})`);
});

const shapes = {
  "dirty values with many ties": (dice) => ({
    time: dice.integer(0, 5),
    x: dice.pick([null, "err", "", "😀", true, false, -0, 0, 1, 1, -2.5, 1e-320, dice.integer(-9, 9)]),
  }),
  "values that all differ": (dice) => ({
    time: dice.share() * 59_000,
    x: (dice.share() - 0.3) * 10 ** dice.integer(-2, 2),
  }),
  "a rising counter": (_, index) => ({ time: index * 5, x: 1000 + index }),
  "text alone": (dice) => ({ time: dice.integer(0, 99), x: `t${dice.integer(0, 3000)}` }),
};

// Thirds of the last two are below and above the exact limit, and the last outgrows the quantiles' buckets.
const sizes = [0, 1, 2, 40, exactMax, exactMax + 1, 2 * exactMax, 6 * exactMax];

const samples = Object.entries(shapes).flatMap(([shape, make]) =>
  sizes.map((size) => {
    const name = `${size} of ${shape}`;
    const dice = new Dice(name);
    return {
      name,
      readings: dice.several(size, size, (index) => ({ source: dice.pick("abc"), ...make(dice, index) })),
    };
  }),
);

// One fold computes every call; each test then reads its own aggregate out of the shared partials.
const everything = planOf(`SELECT ${calls} FROM s WINDOW 1m`);
const folded = samples.map(({ name, readings }) => ({
  name,
  whole: partialOf(everything, readings),
  thirds: new Dice(name).deal(readings, 3).map((pile) => partialOf(everything, pile)),
  shards: new Dice(name).deal(readings, 9).map((pile) => partialOf(everything, pile)),
}));

describe.each(calls)("%s", (call) => {
  const plan = planOf(`SELECT ${call} AS result FROM s WINDOW 1m`);
  const merge = (...partials) => merged(plan, partials);
  const resultOf = (partial) => JSON.stringify(plan.finish(partial));
  const expectSame = (left, right, name) => {
    if (resultOf(left) !== resultOf(right)) expectClose(plan.finish(left), plan.finish(right), name);
  };

  test("has a result for some sample", () => {
    expect(folded.some(({ whole }) => plan.finish(whole).rows[0].result)).toBe(true);
  });

  test("is unchanged by merging nothing, on either side", () => {
    const allNull = partialOf(plan, [{ x: null }]);
    for (const { name, whole } of folded) {
      for (const sum of [merge(whole, merge()), merge(allNull, whole), merge(whole, allNull)]) {
        expect(JSON.stringify(plan.finish(sum).rows), name).toBe(JSON.stringify(plan.finish(whole).rows));
      }
    }
  });

  test("merges commutatively and associatively", () => {
    for (const { name, thirds } of folded) {
      const [a, b, c] = thirds;
      expectSame(merge(a, b), merge(b, a), name);
      expectSame(merge(merge(a, b), c), merge(a, merge(b, c)), name);
    }
  });

  test("is the same split as whole", () => {
    for (const { name, whole, shards } of folded) expectSame(mergedAtRandom(new Dice(name), plan, shards), whole, name);
  });

  test("loses nothing in encoding", () => {
    for (const { name, thirds } of folded) {
      const [a, b] = thirds.map((third) => merge(third));
      expect(shipped(a).encode(), name).toBe(a.encode());
      expect(resultOf(merge(shipped(a), shipped(b))), name).toBe(resultOf(merge(a, b)));
    }
  });

  test("neither changes nor shares what it merges", () => {
    for (const { name, thirds } of folded) {
      const [a, b] = thirds.map((third) => merge(third));
      const before = [a.encode(), b.encode()];
      plan.finish(merge(a, b, a));
      expect([a.encode(), b.encode()], name).toEqual(before);
    }
  });
});
