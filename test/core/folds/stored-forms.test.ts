import { expect, test } from "vitest";
import { HyperLogLog } from "../../../core/aggregates/built-in/hyperloglog.ts";
import { builtInAggregates } from "../../../core/aggregates/registry.ts";
import { PartialAggregate } from "../../../core/folds/partial-aggregate.ts";
import { partialOf, planOf } from "../sql/engine.ts";

// Deployments hold these forms in storage. A change that fails here needs a new format version, and a reader for the old.

test("a fold's key", () => {
  const { foldKey } = planOf(`
    SELECT COUNT(*) FROM s
    WHERE a + 1 - -b * 2 / c % 3 != 0 AND NOT "x""y" IS NULL OR Source NOT IN (9007199254740993, 'it''s', NULL)
      OR t BETWEEN -1.50 AND 1e21 OR n LIKE 'a!%' ESCAPE '!'
    GROUP BY CASE WHEN a THEN TRUE END, CASE a WHEN 1 THEN 2 ELSE 3 END, cast(round(Temp, 1) AS int)
    WINDOW 1m EVERY 40s`);
  expect(foldKey).toBe(
    `PANE 20000 WHERE ((<>(("a" + 1 - (-("b") * 2 / "c" % 3)), 0) AND NOT(IS NULL("x""y")))` +
      ` OR NOT(IN("source", 9007199254740993, 'it''s', null)) OR BETWEEN("t", -1.5, 1e+21) OR LIKE("n", 'a!%', '!'))` +
      ` GROUP BY CASE WHEN("a", true, null), CASE("a", 1, 2, 3), CAST AS INTEGER(ROUND("Temp", 1))`,
  );
});

const sinceFormat7 = planOf(
  "SELECT ARG_MAX(k, v), ARG_MIN(k, v), BOOL_OR(v > 1), CORR(v, -v), SLOPE(v) FROM s WINDOW 1m",
);

test("a partial, with the kinds of summary that format 7 added", () => {
  const partial = partialOf(sinceFormat7, [
    { k: "a", v: 1, time: 0 },
    { k: "b", v: 3, time: 2000 },
  ]);
  expect(partial.encode()).toMatchInlineSnapshot(
    `"{"version":1,"groupsMax":10000,"readingCount":2,"aggregates":[["at-max(\\"k\\", \\"v\\")","at-max",0],["at-min(\\"k\\", \\"v\\")","at-min",0],["truths-seen(>(\\"v\\", 1))","truths-seen",0],["pairs-of-arguments(\\"v\\", -(\\"v\\"))","pairs-of-arguments",0],["pairs-with-time(\\"v\\")","pairs-with-time",0]],"groups":[[[],[3,2000,"b"],[1,0,"a"],[true,true],[2,-1,1,-1,1,2,2,-2],[2,0,1,1000,1,2000000,2,2000]]]}"`,
  );
  expect(sinceFormat7.finish(PartialAggregate.decode(partial.encode()))).toEqual(sinceFormat7.finish(partial));
});

test("a partial, with every kind of summary but those of series", () => {
  const plan = planOf(`
    SELECT k, COUNT(*) FILTER (WHERE v > 1), COUNT(DISTINCT v), AVG(v), MIN(v), MAX(v), STDDEV(v), FIRST(v), LAST(v),
      TOP_K(v, 1), ARRAY_AGG(DISTINCT v), MEDIAN(v)
    FROM s GROUP BY k WINDOW 1m`);
  const readings = [
    { k: "a", v: 1, time: 0.5 },
    { k: "a", v: 3, time: 2000 },
    { k: "b", v: "err" },
  ];
  const stored = JSON.stringify({
    version: 1,
    groupsMax: 1,
    readingCount: 3,
    aggregates: [
      ['count("time") FILTER >("v", 1)', "count", 0],
      ...["distinct", "sum", "min", "max", "moments", "first", "last"].map((kind) => [`${kind}("v")`, kind, 0]),
      ['top("v", 1)', "top", 1],
      ['union("v")', "union", 0],
      ['quantiles("v")', "quantiles", 0],
    ],
    groups: JSON.parse(`[[["a"], 1, [1, 3], [2, 4, 0], 1, 3, [2, 2, 2], [0.5, "s", 1], [2000, "s", 3],
      [[3, 2000, "s"]], [1, 3], [64, 3, [1, 3], [1, 1]]]]`),
    overflow: JSON.parse(`[["b"], 0, ["err"], [0, 0, 0], "err", "err", [0, 0, 0], [0, "s", "err"], [0, "s", "err"],
      [], ["err"], null]`),
  });
  const partial = partialOf(plan, readings, 1);
  expect(partial.encode()).toBe(stored);
  expect(plan.finish(PartialAggregate.decode(stored))).toEqual(plan.finish(partial));
  expect(new Set([...plan.measures, ...sinceFormat7.measures].map(({ summary }) => summary))).toEqual(
    new Set(builtInAggregates.map(({ summary }) => summary).filter(({ series }) => !series)),
  );
  expect(() => PartialAggregate.decode(stored.replace('"version":1', '"version":2'))).toThrow("format 2");
});

test("the registers that values set in a distinct-count sketch", () => {
  const registers = [21.5, "oslo", true].map((value) => {
    const sketch = new HyperLogLog();
    sketch.add(value);
    const { index, 0: register } = /[^0]/.exec(sketch.encode());
    return `${index}:${register}`;
  });
  expect(registers).toEqual(["7157:2", "5406:1", "2700:4"]);
});
