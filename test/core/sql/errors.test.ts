import { expect, test } from "vitest";
import { limits } from "../../../core/protocol/limits.ts";
import { compile } from "../../../core/sql/compile.ts";
import { Dice } from "./dice.ts";
import { evaluate, planOf, run } from "./engine.ts";
import { testMistakes } from "./mistakes.ts";
import { randomReadings } from "./oracle/data.ts";
import { Expressions } from "./oracle/expressions.ts";
import { randomAggregateQuery, randomFilterQuery } from "./oracle/queries.ts";

const repeated = (count, make, separator = ", ") =>
  Array.from({ length: count }, (_, index) => make(index)).join(separator);

/** ▸ marks where each error must point. */
const mistakes = {
  sql_syntax: [
    ["▸", "Expected SELECT, found the end."],
    ["SELECT a▸ -- and then?", "Expected FROM, found the end."],
    ["SELECT a,\r\n  ▸FROM s", 'Expected a value or *, found "FROM".'],
    ["SELECT '😀', ▸else FROM s", "needs double quotes"],
    ["SELECT a FROM▸", "Expected a stream's name"],
    ["SELECT (a ▸FROM s", 'Expected ")"'],
    ["SELECT a FROM s\nWHERE b = ▸'it''s", "no closing '"],
    ['SELECT ▸"a FROM s', 'no closing "'],
    ["SELECT a ▸/* FROM s", "no closing */"],
    ["SELECT a FROM s WHERE b = ▸‘x’", "'single quotes'"],
    ["SELECT a ▸^ b FROM s", "POWER"],
    ["SELECT a FROM s WHERE 1 < a ▸< 3", 'Unexpected "<".'],
    ["SELECT a FROM s WHERE a NOT ▸NULL", "Expected IN, BETWEEN or LIKE"],
    ["SELECT a FROM s WHERE a IN (▸)", "Expected a value"],
    ["SELECT CASE a ▸END FROM s", "Expected WHEN"],
    ["SELECT a FROM s ▸WERE a > 1", 'Unexpected "WERE". Did you mean WHERE?'],
    ["SELECT a FROM s; ▸SELECT 1", "Unexpected"],
    ["SELECT COUNT(*) FROM s WINDOW ▸5 minutes", "a duration such as"],
    ["SELECT a FROM s GROUP BY a WINDOW 1m ▸WHERE a", "WHERE must come before GROUP BY."],
    ["SELECT 1 FROM s WINDOW 1m ▸WINDOW 2m", "only one WINDOW"],
    ["SELECT 1 FROM s WINDOW 1m LIMIT ▸ten", "a whole number"],
    ["SELECT 1 FROM s WINDOW 1m ORDER BY 1 NULLS ▸low", "FIRST or LAST"],
  ],
  sql_unknown_function: [
    ["SELECT ▸AGV(t) FROM s WINDOW 1m", "There is no function AGV. Did you mean AVG?"],
    ["SELECT ▸log(t) FROM s", "LN(x), LOG10(x)"],
    ["SELECT ▸constructor(t) FROM s", "no function constructor."],
  ],
  sql_invalid: [
    ["SELECT a, ▸AVG(t) FROM s", "without a window"],
    ["SELECT ▸DISTINCT a FROM s", "DISTINCT needs a window"],
    ["SELECT a FROM s ▸LIMIT 5", "LIMIT needs a window"],
    ["SELECT a AS ▸Time FROM s", "its own time"],
    ['SELECT a FROM ▸"my stream"', "cannot name a stream"],
    ["SELECT a, b AS ▸a FROM s", 'Two columns are called "a"'],
    ["SELECT ▸* FROM s WINDOW 1m", "cannot select *"],
    ["SELECT\n  site,\n  1 + ▸t\nFROM s GROUP BY site WINDOW 1m", "Add it to GROUP BY"],
    ["SELECT AVG(t) mean FROM s WINDOW 1m HAVING ▸maen > 1", "Did you mean mean?"],
    ["SELECT 1 FROM s WHERE ▸MAX(t) > 1 WINDOW 1m", "Use HAVING"],
    ["SELECT MAX(▸MIN(t)) FROM s WINDOW 1m", "inside another aggregate"],
    ["SELECT ▸MAX(t) FROM s GROUP BY 1 WINDOW 1m", "in GROUP BY"],
    ["SELECT a FROM s GROUP BY ▸2 WINDOW 1m", "from 1 to 1"],
    ["SELECT TOP_K(t, 2) top FROM s WINDOW 1m ORDER BY ▸top", "a list"],
    ["SELECT ▸ROUND() FROM s", "ROUND takes 1 or 2 arguments, not 0."],
    ["SELECT ▸SUM(*) FROM s WINDOW 1m", "only COUNT(*)"],
    ["SELECT ▸SUM(DISTINCT t) FROM s WINDOW 1m", "does not take DISTINCT"],
    ["SELECT ▸ARRAY_AGG(t) FROM s WINDOW 1m", "ARRAY_AGG(DISTINCT x)"],
    ["SELECT ▸ABS(t) FILTER (WHERE a) FROM s", "not an aggregate"],
    ["SELECT PERCENTILE(t, ▸95) FROM s WINDOW 1m", "from 0 to 1"],
    ["SELECT TOP_K(t, ▸k) FROM s WINDOW 1m", "a whole number"],
    [`SELECT TOP_K(t, ▸${limits.topKMax + 1}) FROM s WINDOW 1m`, `from 1 to ${limits.topKMax}`],
    ["SELECT CAST(t AS ▸blob) FROM s", "no type blob"],
    ["SELECT ▸1e999 FROM s", "too large"],
    ["SELECT COUNT(*) FILTER (WHERE time > ▸'noon') FROM s WINDOW 1m", "not a time"],
    ["SELECT a LIKE ▸'x!' ESCAPE '!' FROM s", "cannot end in"],
    ["SELECT 1 FROM s WINDOW ▸0s", "1ms or more"],
    ["SELECT 1 FROM s WINDOW ▸5min", "Did you mean 5m?"],
    ["SELECT 1 FROM s WINDOW 1m EVERY ▸2m", "longer than the window"],
  ],
  sql_unsupported: [
    ["SELECT * FROM a AS x ▸FULL OUTER JOIN b USING (city)", "FULL JOIN is not supported"],
    ["SELECT * FROM a ▸JOIN b USING (city)", "first make a query of it"],
    ["SELECT t FROM a ▸UNION ALL SELECT t FROM b", "first make a query of it"],
    ["SELECT a.pm25 FROM air ▸a", "A stream takes no alias"],
    ["SELECT ▸air.* FROM air", "A stream takes no alias"],
    ["SELECT t FROM a WHERE t > 1 ▸union SELECT t FROM b", "UNION is not supported"],
    ["SELECT * FROM (▸SELECT * FROM a)", "Subqueries"],
  ],
  sql_limit: [
    ["SELECT 1 FROM s WINDOW ▸367d", "at most 366d"],
    ["SELECT 1 FROM s WINDOW 1d EVERY ▸7s", "86400 panes of 1s"],
    [`SELECT ${repeated(limits.columnsPerQueryMax, (index) => `c${index}`)}, ▸z FROM s`, "columns"],
    [
      `SELECT ${repeated(limits.columnsPerQueryMax, (index) => `SUM(c${index})`, "+")}+▸SUM(z) FROM s WINDOW 1m`,
      "aggregates",
    ],
    [`SELECT ${"(".repeat(limits.sqlNestingMax)}▸(1${")".repeat(limits.sqlNestingMax + 1)} FROM s`, "nest at most"],
    [`${"SELECT 1 FROM s".padEnd(limits.sqlCharactersMax)}▸ `, "characters"],
  ],
};

testMistakes(mistakes, compile);

test.each(["(", "NOT ", "- ", "ABS(", "CASE ", "a IN ("])("endless nesting of %s is refused", (opening) => {
  expect(compile(`SELECT ${opening.repeat(5000)}`).code).toBe("sql_limit");
  expect(evaluate(`${"(".repeat(limits.sqlNestingMax)}1${")".repeat(limits.sqlNestingMax)}`)).toBe(1);
});

test("chains and lists as long as the text allows do not overflow the stack", () => {
  expect(
    evaluate(
      repeated(16_000, () => "v", "+"),
      { v: 1 },
    ),
  ).toBe(16_000);
  expect(
    evaluate(
      repeated(2900, (index) => `v=${index}`, " OR "),
      { v: 2899 },
    ),
  ).toBe(true);
  expect(evaluate(`v IN (${repeated(6000, String, ",")})`, { v: 5999 })).toBe(true);
  expect(evaluate(`LENGTH('${"''".repeat(16_000)}')`)).toBe(16_000);
  const sql = `SELECT ${repeated(16_000, () => "v", "+")} AS n FROM s GROUP BY v + v WINDOW 1m HAVING n > 0`;
  expect(compile(sql).message).toContain("Add it to GROUP BY");
  expect(planOf(sql.replace("v + v", "v")).warnings(new Map())).toHaveLength(1);
});

test("any text gives a refusal that points into it, or a plan that runs", () => {
  const junk = [
    ..."'\"(),;*.-+/%<>=!\\\n\0",
    "\ud800",
    "😀",
    "--",
    "/*",
    "1e",
    "0",
    "9".repeat(20),
    "__proto__",
    " FROM ",
    " NULL ",
  ];
  let plans = 0;
  for (let seed = 0; seed < 40; seed++) {
    const dice = new Dice(seed);
    const { readings, originMs } = randomReadings(dice);
    const instant = readings.slice(0, 8).map((reading) => ({ ...reading, time: 0 }));
    const write = new Expressions(dice, originMs);
    for (let round = 0; round < 150; round++) {
      const pieces = (round % 2 ? randomFilterQuery(write) : randomAggregateQuery(write, 1)).ours.split(/\b/);
      for (let edits = dice.integer(1, 2); edits > 0; edits--) {
        pieces.splice(dice.integer(0, pieces.length), dice.integer(0, 2), dice.pick(dice.pick([junk, pieces, pieces])));
      }
      const sql = pieces.join("");
      const compiled = compile(sql);
      if (compiled.ok) {
        plans++;
        compiled.value.warnings(new Map([["temp", ["number", "text"]]]));
        const rows = run(sql, instant);
        expect(JSON.parse(JSON.stringify(rows)), `seed ${seed}: ${sql}`).toEqual(rows);
      } else {
        const line = sql.split("\n")[compiled.line - 1];
        expect(compiled.column, `seed ${seed}: ${sql}`).toBeLessThanOrEqual(line.length + 1);
        expect(compiled.message).not.toMatch(/undefined|something else/);
      }
    }
  }
  expect(plans).toBeGreaterThan(100);
});
