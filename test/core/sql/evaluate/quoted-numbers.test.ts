import { expect, test, vi } from "vitest";
import { maximum, minimum } from "../../../../core/aggregates/built-in/min-max.ts";
import { everyAggregate } from "../../../../core/aggregates/registry.ts";
import { Batch } from "../../../../core/batch/batch.ts";
import { Fold } from "../../../../core/folds/fold.ts";
import { compile, compileRowFilter } from "../../../../core/sql/compile.ts";
import { compileCondition } from "../../../../core/sql/plan/alert-condition.ts";
import { shapeOf } from "../../../../core/sql/plan/derived/shape.ts";
import { batchOf } from "../../../support/batches.ts";
import { aggregateOf, allRows, evaluate, planOf, run, spanOf } from "../engine.ts";

test.each([
  ...[
    ["9.5", 9.5],
    ["07", 7],
    ["+3", 3],
    ["-0", 0],
    [".5", 0.5],
    ["5.", 5],
    ["1E3", 1000],
    ["  4.2\r\n", 4.2],
  ],
  ...[
    ["9007199254740991", 2 ** 53 - 1],
    ["9007199254740992.0", 2 ** 53],
  ],
  ...["", " ", ".", "1,5", "0x10", "1e", "1e999", "Infinity", "NaN", "3 C", "1 2", "٣"].map((text) => [text, null]),
  ...["9007199254740992", "-9007199254740993", `0.${"1".repeat(400)}`].map((text) => [text, null]),
])("to arithmetic, %j is %j", (t, number) => {
  expect(evaluate("t + 0", { t })).toBe(number);
  expect(evaluate("COALESCE(t) + 0", { t })).toBe(number);
});

const reading = { source: "07", time: 5000, t: "31.0", u: "100.5", n: 31, id: "9007199254740993", at: "5000" };

test.each([
  ...[
    ["-t", -31],
    ["ROUND(u)", 101],
    ["SUBSTR('abc', '2')", "bc"],
    ["GREATEST(t, u, 'err')", 100.5],
    ["LEAST(t, u)", 31],
  ],
  ...["t > 30", "30 < t", "t = n", "n = t", "n = '31'", "t BETWEEN 4 AND 100", "n BETWEEN '4' AND u"].map((sql) => [
    sql,
    true,
  ]),
  ...["t IN (1, 31)", "t IN ('a', 31)", "n IN ('031')", "t NOT IN (1, '31')", "n NOT IN ('1', 2)"].map((sql) => [
    sql,
    true,
  ]),
  ...[
    ["n IN ('1', 'a')", null],
    ["'a' IN (1, 'b')", null],
    ["CASE t WHEN 31 THEN 'yes' END", "yes"],
  ],
  ...[
    ["NULLIF(t, 31)", null],
    ["time = at", true],
    ["t < 9007199254740993", true],
  ],
  // Text as a value, and beside other text.
  ...[
    ["t", "31.0"],
    ["NULLIF(t, 1)", "31.0"],
    ["COALESCE(t, 1)", "31.0"],
    ["CONCAT(t)", "31.0"],
    ["LENGTH(t)", 4],
  ],
  ...[
    ["t > u", true],
    ["t = '31'", false],
    ["t BETWEEN '3' AND 40", true],
  ],
  // Never a source or a long integer.
  ...[
    ["source + 1", null],
    ["source = 7", false],
    ["source IN (7)", false],
    ["LEAST(source)", "07"],
    ["source = time", null],
  ],
  ...[
    ["id > 0", null],
    ["GREATEST(id)", reading.id],
    ["id = 9007199254740993", true],
    ["id = 9007199254740992", false],
  ],
])("%s is %j", (expression, expected) => {
  expect(evaluate(expression, reading)).toBe(expected);
});

const numbers = Array.from({ length: 40 }, (_, index) => 2.5 * index + (index % 4));
const numeric = everyAggregate.filter(({ name, summary }) => summary.takes === "number" || /^M(IN|AX)$/.test(name));

test.each(
  numeric.map(({ name, parameter, summary }) => [
    `${name}(x${parameter ? ", 1" : summary.takesSecond ? ", x" : ""})`,
    !summary.series || name === "RATE",
  ]),
)("%s is the same with quotes and without, over a stream and over a query", (call, rollsUp) => {
  const rolledUp = (values) => {
    const shapes = new Map([["q", shapeOf(planOf("SELECT LAST(x) AS x FROM s WINDOW 1s"))]]);
    const plan = planOf(`SELECT ${call} AS result FROM q WINDOW 1m`, shapes);
    const spans = values.map((x, index) => spanOf(plan, index * 1000, () => [{ x }]));
    return plan.finish(spans, 10).rows[0].result;
  };
  for (const compute of [(values) => aggregateOf(call, values), ...(rollsUp ? [rolledUp] : [])]) {
    const expected = compute(numbers);
    expect(expected).not.toBeNull();
    expect(compute(numbers.map((number) => number.toFixed(2)))).toEqual(expected);
    expect(compute([...numbers.map((number, index) => (index % 2 ? number : `${number}`)), "err"])).toEqual(expected);
  }
});

test("group keys, sources and the aggregates of any type keep their text", () => {
  const readings = [7, "7", "07", "07"].map((k, time) => ({ k, time, source: time ? "10" : "9" }));
  expect(run("SELECT k, COUNT(*) AS n FROM s GROUP BY k WINDOW 1m HAVING k = 7", readings)).toEqual([
    { k: 7, n: 1 },
    { k: "07", n: 2 },
    { k: "7", n: 1 },
  ]);
  const sql = "SELECT LAST(k) l, COUNT(DISTINCT k) d, MAX(source) m, SUM(source) t FROM s WINDOW 1m";
  expect(run(sql, readings)).toEqual([{ l: "07", d: 3, m: "9", t: null }]);
});

test("conditions on results read numbers in quotes", () => {
  const plan = planOf("SELECT source, LAST(t) AS t FROM s GROUP BY source WINDOW 1m");
  const rows = ["9.5", "100.5", "err"].map((t) => ({ source: "a", t }));
  expect(rows.map(compileRowFilter("t > 30", plan).value)).toEqual([false, true, false]);
  expect(rows.map(compileCondition("t > 30", plan).value.holds)).toEqual([false, true, null]);
});

test("a join matches a number with its texts, but not two texts with each other", () => {
  const shape = shapeOf(planOf("SELECT k FROM s GROUP BY k WINDOW 1m"));
  const plan = planOf(
    "SELECT a.k AS l, b.k AS r FROM a JOIN b USING (k)",
    new Map(Object.entries({ a: shape, b: shape })),
  );
  const tables = { a: [{ k: 7 }, { k: "8" }], b: [{ k: "07" }, { k: "08" }] };
  expect(plan.finish([spanOf(plan, 0, (name) => tables[name])], 10).rows).toEqual([{ l: 7, r: "07" }]);
});

test("each distinct text of a column is read once, however many rows and queries use it", () => {
  const batch = batchOf(Array.from({ length: 500 }, (_, time) => ({ time, t: `${time % 5}.5` })));
  const plans = ["SUM(t)", "MAX(t * 2)"].map((call) => planOf(`SELECT ${call} AS r FROM s WHERE t > 1 WINDOW 1m`));
  const fold = new Fold(plans, 10);
  batch.column("t");
  const text = vi.spyOn(Batch.prototype, "text");
  fold.add(batch, allRows(batch));
  const readCount = text.mock.calls.length;
  text.mockRestore();
  expect(plans[0].finish(fold.take().get(0)).rows).toEqual([{ r: 1200 }]);
  expect(readCount).toBe(5);
});

test("a stored extreme that is a number in quotes counts beside later numbers, in any order", () => {
  const resultOf = ({ summary, result }, stored) => {
    const whole = new summary(0);
    for (const encoded of stored) {
      const pane = new summary(0);
      pane.restore(encoded);
      whole.merge(pane);
    }
    return result(whole);
  };
  for (const stored of [
    ["9.5", "100.5", 20],
    [20, "100.5", "err", "9.5"],
  ]) {
    expect([resultOf(minimum, stored), resultOf(maximum, stored)]).toEqual([9.5, 100.5]);
  }
  // As MAX(source) is stored.
  expect(resultOf(maximum, ["9", "10"])).toBe("9");
});

test.each(["2026", "20260131"])("the constant '%s' beside a time is refused, not read as Unix ms", (date) => {
  expect(compile(`SELECT * FROM s WHERE time > '${date}'`).message).toContain("is not a time");
});
