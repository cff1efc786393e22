import { expect, test } from "vitest";
import { limits } from "../../../core/protocol/limits.ts";
import { aggregateOf, merged, partialOf, planOf, run, shipped } from "../sql/engine.ts";

function acrossLeaves(call, ...leaves) {
  const plan = planOf(`SELECT ${call} AS result FROM s WINDOW 1m`);
  const readingsOf = (values) => values.map((x) => ({ x }));
  const partials = leaves.map((values) => shipped(partialOf(plan, readingsOf(values))));
  return plan.finish(merged(plan, partials)).rows[0].result;
}

test("NaN and infinities count as readings, not as values, and cost no other field", () => {
  const readings = [{ t: 10 }, { t: Number.NaN, h: 40 }, { t: null }, { t: 20 }, { t: Number.POSITIVE_INFINITY }];
  expect(run("SELECT COUNT(*) n, COUNT(t) known, AVG(t) mean, MAX(h) h FROM s WINDOW 1m", readings)).toEqual([
    { n: 5, known: 2, mean: 15, h: 40 },
  ]);
});

test("stray text among numbers is left out of their average, minimum and maximum", () => {
  const results = ["AVG(x)", "MIN(x)", "MAX(x)", "COUNT(x)"].map((call) => aggregateOf(call, [20, "err", 21.5, true]));
  expect(results).toEqual([20.75, 20, 21.5, 4]);
  expect(aggregateOf("MAX(x)", ["a", true, "b"])).toBe("b");
});

test("an average and a median are those of the readings, not of the leaves' results", () => {
  expect(acrossLeaves("AVG(x)", [10], [20, 20, 20])).toBe(17.5);
  expect(acrossLeaves("MEDIAN(x)", [5], [-20, -19, -18, -17])).toBe(-18);
});

test("sums keep what rounding would lose, across leaves too", () => {
  expect(aggregateOf("SUM(x)", [1e100, 1, -1e100])).toBe(1);
  expect(acrossLeaves("SUM(x)", [1e16, 1], [1, -1e16])).toBe(2);
});

test("variance holds far from zero", () => {
  expect(acrossLeaves("VARIANCE(x)", [1e9 + 1], [1e9 + 2, 1e9 + 3])).toBe(1);
  expect(acrossLeaves("STDDEV(x)", [1e200], [1e200])).toBe(0);
  expect(aggregateOf("STDDEV(x)", [5])).toBeNull();
});

test("a result too large for a double is NULL, and stays so when shipped", () => {
  expect(acrossLeaves("SUM(x)", [1.7e308, 1.7e308], [1])).toBeNull();
  expect(acrossLeaves("VARIANCE(x)", [1.7e308, -1.7e308], [1])).toBeNull();
});

test.each([
  [[10, null, 12, 16], 2],
  [[7, 7], 0],
  [[7], null],
  [[10, 20, 3], 6.5],
  [[10, 20, 2, 26], 12],
  [[10, 20, 2, 22], 4],
  [[10, 90, 15], 47.5],
])("the rate of %j, a second apart, is %j", (values, rate) => {
  expect(aggregateOf("RATE(x)", values)).toBe(rate);
});

test("ties go by time, then source, then value", () => {
  const readings = [
    { source: "b", time: 5, x: 9 },
    { source: "a", time: 5, x: 9 },
    { source: "a", time: 5, x: 3 },
    { source: "b", time: 5, x: 1 },
  ];
  expect(run("SELECT FIRST(x) a, LAST(x) z, RATE(x) r, TOP_K(x, 1) top FROM s WINDOW 1m", readings)).toEqual([
    { a: 3, z: 9, r: null, top: [{ value: 9, source: "a", time: "1970-01-01T00:00:00.005Z" }] },
  ]);
});

test("ARRAY_AGG sorts across types and by code point, skips NULL, and keeps the smallest", () => {
  const mixed = [true, "😀", null, "\uff5e", 10, false, 9, "10", 9];
  expect(aggregateOf("ARRAY_AGG(DISTINCT x)", mixed)).toEqual([9, 10, "10", "\uff5e", "😀", false, true]);
  const many = Array.from({ length: 5000 }, (_, index) => index);
  expect(aggregateOf("ARRAY_AGG(DISTINCT x)", many.toReversed())).toEqual(many.slice(0, limits.exactValuesMax));
});
