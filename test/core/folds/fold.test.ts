import { expect, test } from "vitest";
import { Fold } from "../../../core/folds/fold.ts";
import { PartialAggregate } from "../../../core/folds/partial-aggregate.ts";
import { batchOf } from "../../support/batches.ts";
import { merged, panesOf, partialOf, planOf, run, shipped } from "../sql/engine.ts";

test("a pane holds its start and not its end, before 1970 too", () => {
  const plan = planOf("SELECT COUNT(*) FROM s WINDOW 1m");
  const readings = [-60_000, 0, -0.001, 59_999.999, 60_000, 1].map((time) => ({ time }));
  const counts = [...panesOf([plan], readings)].map(([start, partial]) => [start, partial.readingCount]);
  expect(counts).toEqual([
    [-60_000, 2],
    [0, 3],
    [60_000, 1],
  ]);
});

test("only the given rows that pass WHERE make panes, and taking them empties the fold", () => {
  const fold = new Fold([planOf("SELECT COUNT(*) FROM s WHERE v > 0 WINDOW 1s")], 10);
  fold.add(batchOf([1, 0, 1].map((v, index) => ({ v, time: index * 1000 }))), Uint16Array.of(1, 2));
  expect([...fold.take().keys()]).toEqual([2000]);
  expect(fold.take().size).toBe(0);
});

test("queries share a fold exactly when WHERE, GROUP BY and the pane agree", () => {
  const keyOf = (rest) => planOf(`SELECT ${rest}`).foldKey;
  const key = keyOf("site, AVG(t) FROM a WHERE t != 1 GROUP BY site WINDOW 1m");
  expect(keyOf("site AS s, MAX(h) m FROM b where (t<>1.0) GROUP BY s WINDOW 3m EVERY 2m HAVING m > 1 LIMIT 1")).toBe(
    key,
  );
  for (const rest of [
    "WHERE t != 2 GROUP BY site WINDOW 1m",
    "WHERE t != '1' GROUP BY site WINDOW 1m",
    "WHERE T != 1 GROUP BY site WINDOW 1m",
    "WHERE t != 1 GROUP BY site, source WINDOW 1m",
    "WHERE t != 1 GROUP BY site WINDOW 1m EVERY 30s",
  ]) {
    expect(keyOf(`site FROM a ${rest}`), rest).not.toBe(key);
  }
});

test("a shared fold computes each summary once, and each query finds its own", () => {
  const plans = ["SUM(v) a, MEDIAN(v) b", "PERCENTILE(v, 1) a, AVG(v) b, MIN(v) c"].map((select) =>
    planOf(`SELECT ${select} FROM s WINDOW 1m`),
  );
  const partial = shipped(panesOf(plans, [{ v: 1 }, { v: 2 }, { v: 6 }]).get(0));
  expect(JSON.parse(partial.encode()).aggregates).toHaveLength(3);
  expect(plans.map((plan) => plan.finish(partial).rows)).toEqual([[{ a: 9, b: 2 }], [{ a: 6, b: 3, c: 1 }]]);

  const narrow = merged(plans[0], [partial]);
  expect(plans[0].finish(narrow).rows).toEqual([{ a: 9, b: 2 }]);
  expect(() =>
    PartialAggregate.empty({ measures: plans.flatMap(({ measures }) => measures) }, 10).merge(narrow),
  ).toThrow('does not hold min("v")');
});

test("keys of different types are different groups, and 0 and -0 are one", () => {
  const readings = [null, "null", true, "1", 1, 0, -0].map((k) => ({ k }));
  for (const keys of ["k", "k, source"]) {
    const rows = run(`SELECT k, COUNT(*) n FROM s GROUP BY ${keys} WINDOW 1m`, readings);
    expect(rows.map(({ k, n }) => `${JSON.stringify(k)}×${n}`).join(" ")).toBe('0×2 1×1 "1"×1 "null"×1 true×1 null×1');
  }
});

test("weight follows long texts and sketches, through merges too", () => {
  const plan = planOf("SELECT LAST(note), COUNT(DISTINCT v) FROM s WINDOW 1m");
  const light = partialOf(plan, [{ note: "a", v: 1 }]);
  const wordy = partialOf(plan, [{ note: "b".repeat(50_000) }]);
  const sketched = partialOf(
    plan,
    Array.from({ length: 2000 }, (_, v) => ({ v })),
  );
  expect(light.weight).toBeLessThan(2000);
  light.merge(wordy);
  expect(light.weight).toBeGreaterThan(50_000);
  light.merge(sketched);
  expect(light.weight).toBeGreaterThan(wordy.weight + 16_000);
  expect(light.weight).toBe(shipped(light).weight);
});
