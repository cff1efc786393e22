import { expect, test } from "vitest";
import { evaluate, run } from "../engine.ts";

test.each([
  ["1 + 2 * 3 - 4 / 8", 6.5],
  ["10 - 3 - 2", 5],
  ["10 - (3 - 2)", 9],
  ["-7 % 4", -3],
  ["1 / 0", null],
  ["1 % 0", null],
  ["1e308 * 10 / 10", null],
  ["0 * -1", 0],
  ["'one' + 1", null],
  ["'one' = 1", null],
  ["NULL AND FALSE", false],
  ["NULL OR TRUE", true],
  ["1 AND TRUE", null],
  ["NOT 1 = 2", true],
  ["NULL = 1 IS NULL", true],
  ["1 + 1 IN (2, 'a')", true],
  ["1 + 2 IN (2, 'a')", null],
  ["1 + 2 NOT IN (2, NULL)", null],
  ["5 BETWEEN NULL AND 4", false],
  ["'😀' > '\uff5e'", true],
  ["'a\nb' LIKE 'a_b'", true],
  ["'😀' LIKE '_'", true],
  ["'aba' LIKE 'ab%ba'", false],
  ["'a\\b' LIKE 'a\\b'", true],
  ["'axb' LIKE 'a!_b' ESCAPE '!'", false],
  ["LENGTH('a😀')", 2],
  ["SUBSTR('a😀bc', 2, 2)", "😀b"],
  ["UPPER('straße é')", "STRAßE É"],
  ["LOWER(5)", null],
  ["CONCAT('t', NULL, 20, TRUE)", "t20true"],
  ["ROUND(-2.5)", -3],
  ["ROUND(1.5, 400)", 1.5],
  ["ROUND(15, -400)", 0],
  ["SQRT(-1)", null],
  ["LN(0)", null],
  ["GREATEST(1, 'err', NULL, 2)", 2],
  ["CAST(' 1e3 ' AS double)", 1000],
  ["CAST('' AS DOUBLE)", null],
  ["CAST('0x10' AS DOUBLE)", null],
  ["CAST('1e999' AS DOUBLE)", null],
  ["ROUND(DISTANCE_KM(0, 0, 0, 180))", 20_015],
  ["ROUND(DISTANCE_KM(0, 179.5, 0, -179.5), 1)", 111.2],
])("%s is %j", (expression, value) => {
  expect(evaluate(expression)).toBe(value);
});

test("a filter passes only TRUE, so NULL and a missing field fail a negation too", () => {
  const readings = [{ source: "five", t: 5 }, { source: "null", t: null }, { source: "missing" }];
  const passing = (where) => run(`SELECT * FROM s WHERE ${where}`, readings).map(({ source }) => source);
  expect(passing("NOT (t > 30)")).toEqual(["five"]);
  expect(passing("t IS NULL")).toEqual(["null", "missing"]);
});

test("source compares with a number as text", () => {
  const holding = ["source = 12", "12 = source", "source < 9", "source IN (1, 12)", "source = id", "id IN (source)"];
  for (const condition of holding) expect(evaluate(condition, { source: "12", id: 12 }), condition).toBe(true);
});

test("an integer too long for a double matches the text that a reading keeps", () => {
  const reading = { source: "9007199254740993", id: "9007199254740993", small: 5 };
  expect(evaluate("source = 9007199254740993 AND id IN (9007199254740993)", reading)).toBe(true);
  expect(evaluate("source = 9007199254740992", reading)).toBe(false);
  expect(evaluate("small < 9007199254740993", reading)).toBe(true);
});

test("time is Unix ms, and compares with ISO text", () => {
  const reading = { time: Date.UTC(2026, 0, 31, 12), due: "2026-01-31T13:00:00+01:00", junk: "soon" };
  expect(evaluate("time", reading)).toBe(reading.time);
  expect(evaluate("time BETWEEN '2026-01-31' AND '2026-02-01' AND time = due", reading)).toBe(true);
  expect(evaluate("time + 1000 = '2026-01-31 12:00:01'", reading)).toBe(true);
  expect(evaluate("time = junk", reading)).toBeNull();
});

test("a field matches in any letter case, the exact spelling first", () => {
  expect(evaluate("CONCAT(t, T, RH)", { t: 1, T: 2, rh: 3 })).toBe("123");
});

test("a pattern that would make a regular expression backtrack for ever finishes", () => {
  expect(evaluate(`v LIKE '${"%a_".repeat(200)}%b'`, { v: "a".repeat(60_000) })).toBe(false);
});

test("text cannot be doubled without end", () => {
  const doublings = Array.from({ length: 60 }, (_, index) => `CONCAT(c${index}, c${index}) AS c${index + 1}`);
  const [row] = run(`SELECT 'x' AS c0, ${doublings} FROM s WINDOW 1m`, []);
  expect([row.c16.length, row.c17]).toEqual([65_536, null]);
});
