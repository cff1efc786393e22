import { expect, test } from "vitest";
import { pruned } from "../../../core/archive/pruning.ts";
import { conditionPlan } from "../../../core/archive/scan-sql.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { tokenAllowance, whyRefused } from "../../../core/sql/allowance.ts";
import { compile } from "../../../core/sql/compile.ts";
import { withDefaults } from "../../../core/sql/defaults.ts";
import { applyFenceToRows, applyFenceToSql, checkFence } from "../../../core/sql/fence.ts";
import { compileOnce } from "../../../core/sql/once.ts";
import { shapeOf } from "../../../core/sql/plan/derived/shape.ts";
import { lastStartBy } from "../../../core/windows/bounds.ts";
import { batchOf } from "../../support/batches.ts";
import { Dice } from "./dice.ts";
import { aggregateOf, allRows, evaluate, partialOf, planOf, run, spanOf } from "./engine.ts";
import { habitualQueries } from "./habits/queries.ts";
import { testMistakes } from "./mistakes.ts";

const time = Date.parse("2026-03-28T23:30:00Z");
const oslo = "TIME ZONE 'Europe/Oslo'";

testMistakes(
  {
    sql_unsupported: [
      ["SELECT * FROM s WHERE time > ▸now() - 1h", "WINDOW 1h EVERY 1m"],
      ["SELECT DURATION(ok) > ▸INTERVAL '1 hour' FROM s WINDOW 1d", "DURATION gives seconds"],
      ["SELECT * FROM s WHERE site ~ ▸'(a+)+$'", "Write LIKE"],
      ["SELECT * FROM s WHERE site =~ ▸/\\d/", "Write LIKE"],
      ["SELECT * FROM s WHERE lower(site) ~ ▸'a|b'", "on a field"],
      ["SELECT * FROM s WHERE time IN ▸'2026-01-01;3d'", "time >= '2026-01-01'"],
      ["SELECT avg(t) FROM s GROUP BY time(5m) ▸LIMIT 3", "write WINDOW 5m"],
      ["SELECT avg(t) FROM s GROUP BY time(5m), site ▸LIMIT 3", "for each series"],
      ["SELECT avg(t) FROM s GROUP BY ▸time(5m) WINDOW 1h", "only one of them"],
      ["SELECT avg(t) FROM s GROUP BY time(5m) ▸fill(0)", "/v1/sql"],
      ["SELECT * FROM s ▸LATEST ON time PARTITION BY source", "LAST(x)"],
      ["SELECT * FROM s LIMIT 5 ▸OFFSET 5", "Page by time"],
      ["SELECT * FROM s ▸QUALIFY rank() OVER (ORDER BY t) = 1", "row_number()"],
      ["SELECT * FROM s ▸QUALIFY row_number() OVER (PARTITION BY a ORDER BY t) <= 3", "TOP_K"],
      ["SELECT * FROM a ▸RIGHT JOIN b USING (k)", "Swap the two inputs"],
      ["SELECT * FROM s WHERE k IN (▸SELECT k FROM q)", "name that query in FROM"],
      ["SELECT avg(t) FROM s SAMPLE BY 1h ALIGN TO ▸FIRST OBSERVATION", "FROM 'a time'"],
      ["SELECT avg(t), min(t) FROM s SAMPLE BY 1h FILL(PREV▸, 0)", "locf"],
      ["SELECT locf(▸avg(t)) FROM s WINDOW 1h", "FILL PREVIOUS"],
      ["SELECT ▸DISTINCT count(*) FROM s GROUP BY site WINDOW 1h", "Select every key"],
      ["SELECT time_bucket('1 day', time, timezone ▸=> 'UTC') FROM s", "by position"],
      ["SELECT count(*) FROM s WINDOW 1d ▸AT TIME ZONE 'Europe/Oslo'", "leave out AT"],
      ["SELECT * FROM s WHERE time > ▸TIMESTAMP WITH TIME ZONE '2026-01-01'", "Write TIMESTAMP '"],
      ["SELECT last(abs(t) ▸ORDER BY time) FROM s WINDOW 1h", "go by time"],
      ["SELECT substring(site ▸FROM 1 FOR 3) FROM s", "SUBSTR(text"],
      ["SELECT t ▸** 2 FROM s", "POWER"],
    ],
    sql_invalid: [
      ["SELECT time + INTERVAL ▸'3 dasy' FROM s", "Did you mean day?"],
      ["SELECT time + INTERVAL ▸'1.5 months' FROM s", "whole months"],
      ["SELECT time - ▸1M FROM s", "1mo for a month"],
      ["SELECT extract(▸huor FROM time) FROM s", "Did you mean hour?"],
      ["SELECT time AT TIME ZONE ▸'Oslo' FROM s", "'Europe/Oslo'"],
      ["SELECT time AT TIME ZONE ▸'+01:00' FROM s", "Name a zone"],
      ["SELECT strftime(▸time, '%Q') FROM s", "has no %Q"],
      ["SELECT * FROM s WHERE time > DATE ▸'2026'", "not a time"],
      ["SELECT time_bucket(▸'1 month 1 day', time) AS b FROM s", "not in both"],
      ["SELECT time - ▸5min FROM s", "Did you mean 5m?"],
      ["SELECT count(*) FROM s GROUP BY time(▸5minuts)", "Did you mean 5m?"],
      ["SELECT count(*) FROM s WINDOW ▸1h30min", "Did you mean 1h30m?"],
      ["SELECT time + INTERVAL ▸'5' minuts FROM s", "Did you mean minute?"],
      ["SELECT time AT TIME ZONE ▸'PST' FROM s", "'America/Los_Angeles'"],
      ["SELECT time AT TIME ZONE ▸'UTC+2' FROM s", "'Etc/GMT-2'"],
      ["SELECT * FROM s WHERE time::date = ▸'2026-3-28'", "not a time"],
      ["SELECT extract(day FROM ▸max(time) - min(time)) FROM s WINDOW 1w", "no parts but epoch"],
    ],
    sql_limit: [
      [`SELECT ▸x${"::int".repeat(2000)} FROM s`, "casts in a row"],
      [`SELECT ▸time${" + 1h".repeat(2000)} FROM s`, "intervals"],
    ],
  },
  compile,
);

test.each([
  ["hour(quoted)", 23],
  ["hour(iso)", 22],
  ["hour('soon' || '')", null],
  ["year(1e300)", null],
  ["time + INTERVAL 9000 YEARS", null],
  ["iso::timestamptz", "2026-03-28T22:00:00.000Z"],
  ["time AT TIME ZONE 'Asia/Kathmandu'", "2026-03-29T05:15:00.000+05:45"],
  ["time - iso::timestamp", 5_400_000],
  ["GREATEST(time, time + 1h) - time", 3_600_000],
  ["dateadd('M', -1, time)", "2026-02-28T23:30:00.000Z"],
  ["time::date - DATE '2026-02-27' + 1", 30],
  ["time::date >= '2026-03-28 00:00:00' AND '2026-03-28T12:00' = time::date", true],
  ["time BETWEEN DATE '2026-03-28' AND '2026-03-28 23:45'", true],
  ["extract(epoch FROM time - iso::timestamp)", 5400],
  ["date_part('min', time - INTERVAL 5m)", 25],
  ["time IN '2026-03-28T23'", true],
  ["time NOT IN '2026-02'", true],
  ["SIN('0') + SIGN(quoted)", 1],
  ["-quoted::bigint < 0", true],
  ["'2.345'::numeric(10, 1)", 2.3],
  ["'a' || 1 + 2 || TRUE = 'a3true'", true],
  ["'7' IS DISTINCT FROM 7", false],
  ["'x' IS DISTINCT FROM 7", true],
  ["5 IS NOT TRUE", true],
  ["'A\\b' ~* '^a\\\\b$'", true],
  ["iso =~ /^(2025|2026)-03/ AND iso !~ /\\//", true],
])("%s is %j", (expression, expected) => {
  expect(evaluate(expression, { time, quoted: String(time), iso: "2026-03-28T23:00+01:00" })).toBe(expected);
});

test("text cannot grow past the limit, and SQL that would grow it costs too much for a token", () => {
  const x = "a".repeat(limits.textBytesMax / 2 + 1);
  expect([evaluate("REPLACE(x, 'a', x)", { x }), evaluate("x || x", { x })]).toEqual([null, null]);
  const grown = (depth) => (depth === 0 ? "x" : `REPLACE(${grown(depth - 1)}, 'a', '${"a".repeat(16)}')`);
  const refusal = (condition) => whyRefused(planOf(`SELECT * FROM s WHERE ${condition} ${oslo}`).cost, tokenAllowance);
  expect(refusal(`${grown(3)} = 'a'`)).toContain("steps of work");
  expect(refusal("hour(time * 1000 % 1e13) = 1")).toContain("steps of work");
  expect(refusal("REPLACE(x, '-', '') = 'a' AND hour(time - 6h) < 8 AND time::date > '2026-01-01'")).toBeUndefined();
});

test("a zone's lookups are charged where a column scatters times, and not where none are needed", () => {
  const refusal = (sql) => whyRefused(planOf(`${sql} ${oslo}`).cost, tokenAllowance);
  const hoursOf = (name) => Array.from({ length: 6 }, (_, step) => `hour(${name}) AS h${step}`).join(", ");
  expect(refusal(`SELECT SUM(x) * 1e10 AS t, ${hoursOf("t")} FROM s WINDOW 1h`)).toContain("steps of work");
  expect(refusal(`SELECT ${hoursOf("SUM(x)")} FROM s WINDOW 1h`)).toContain("steps of work");
  expect(refusal(`SELECT ${hoursOf("x * 1e10")} FROM s GROUP BY x * 1e10 WINDOW 1h`)).toContain("steps of work");
  expect(refusal(`SELECT MAX(time) AS t, ${hoursOf("t")} FROM s WINDOW 1h`)).toBeUndefined();
  expect(refusal("SELECT to_timestamp(x) AS t FROM s WHERE time::date = DATE '2026-03-28' - 1")).toBeUndefined();
});

test("dates are whole days apart, though the clocks change between them", () => {
  expect(run(`SELECT DATE '2026-03-31' - time::date AS days FROM s ${oslo}`, [{ time }])[0].days).toBe(2);
});

test("time warns that it is a number when it is made text", () => {
  const warningsOf = (text) => planOf(`SELECT * FROM s WHERE ${text} LIKE '2026-03%'`).warnings(new Map());
  expect(warningsOf("time::text")).toEqual([expect.stringContaining("Unix ms")]);
  expect(warningsOf("time::timestamp::text")).toEqual([]);
});

test("a slope keeps its digits for readings that are microseconds apart", () => {
  const readings = Array.from({ length: 50 }, (_, step) => ({ time: time + step / 256, x: 1e9 + step }));
  expect(run("SELECT SLOPE(x) AS slope FROM s WINDOW 1h", readings)[0].slope).toBeCloseTo(256_000, 6);
  expect(aggregateOf("ARG_MAX(time, x)", ["9", "10", "err"])).toBe(1000);
});

test("new functions warn of types that they skip", () => {
  const plan = planOf("SELECT BOOL_OR(n), CORR(n, b), MAX(hour(b)), MAX(current_date) FROM s WINDOW 1m");
  expect(plan.warnings(new Map(Object.entries({ n: ["number"], b: ["boolean"] })))).toEqual([
    expect.stringMatching(/"n" has held numbers, which BOOL_OR/),
    expect.stringMatching(/"b" has held booleans, which CORR/),
    expect.stringMatching(/"b" has held booleans, which EXTRACT/),
    expect.stringContaining("write today()"),
  ]);
});

test.each([
  ["GROUP BY time_bucket('5 minutes', time), site", "GROUP BY site WINDOW 5m"],
  ["GROUP BY site, time(5m)", "GROUP BY site WINDOW 5m"],
  ["SAMPLE BY 1M", "GROUP BY site WINDOW 1mo"],
  [`GROUP BY date_trunc('week', time), 1 ${oslo}`, `GROUP BY site WINDOW 1w ${oslo}`],
  ["GROUP BY 1, date_trunc('day', time AT TIME ZONE 'Europe/Oslo')", `GROUP BY site WINDOW 1d ${oslo}`],
  ["GROUP BY time(1h), site tz('Asia/Kathmandu')", "GROUP BY site WINDOW 1h TIME ZONE 'Asia/Kathmandu'"],
])("%s shares the work of %s", (theirs, ours) => {
  const [one, other] = [theirs, ours].map((clauses) => planOf(`SELECT site, AVG(t) FROM s ${clauses}`));
  expect([one.foldKey, one.window, one.columns]).toEqual([other.foldKey, other.window, other.columns]);
});

test.each(["45m", "5h", "3d", "1w"])("SAMPLE BY %s counts its windows from FROM", (length) => {
  const { window } = planOf(`SELECT count() FROM s SAMPLE BY ${length} FROM '2026-07-01 00:10' ${oslo}`);
  const from = Date.parse("2026-06-30T22:10Z");
  expect(lastStartBy(window, from + 1)).toBe(from);
});

test("a selected bucket is the window's start, in expressions and HAVING too", () => {
  const plan = planOf(`SELECT date_trunc('day', time) AS day, strftime(day, '%d %b') AS label, count(*) AS n
    FROM s GROUP BY day HAVING day = '2026-03-29' ${oslo}`);
  const rowsAt = (start) => plan.finish(partialOf(plan, [{ time }]), undefined, Date.parse(start)).rows;
  expect(rowsAt("2026-03-28T23:00Z")).toEqual([{ day: "2026-03-28T23:00:00.000Z", label: "29 Mar", n: 1 }]);
  expect(rowsAt("2026-03-29T22:00Z")).toEqual([]);
  expect(shapeOf(plan).keys).toEqual([]);
});

test("folds of different zones are shared only if nothing in them goes by the zone", () => {
  const shares = (clauses) =>
    new Set(["", oslo].map((zone) => planOf(`SELECT COUNT(*) FROM s ${clauses} WINDOW 1m ${zone}`).foldKey)).size === 1;
  expect(["GROUP BY hour(time)", "WHERE time > '2026-01-01'", "WHERE time > since"].map(shares)).toEqual([
    false,
    false,
    false,
  ]);
  expect(["GROUP BY site", "WHERE time > '2026-01-01T00:00Z'"].map(shares)).toEqual([true, true]);
});

test("a query over a query reads times in its input's zone", () => {
  const shapes = new Map([["q", shapeOf(planOf(`SELECT COUNT(*) AS n FROM s WINDOW 30m ${oslo}`))]]);
  const plan = planOf("SELECT hour(time) AS h, time >= '2026-03-29' AS later FROM q", shapes);
  expect(plan.finish([spanOf(plan, time, () => [{ n: 1 }])], 10).rows).toEqual([{ h: 0, later: true }]);
});

test("a listing's condition takes its zone and its now() to the scanners", () => {
  const sql = "SELECT * FROM s WHERE time >= today() AND time < now() - '1 hour' -- so far";
  const text = withDefaults(sql, {
    timezone: "Europe/Oslo",
    maxGapMs: 1,
    nowMs: Date.parse("2026-07-01T12:00Z"),
  }).value;
  const { span } = pruned({ span: { from: 0, to: 9e12 } }, conditionPlan(compileOnce(text).value.condition).where);
  expect(span).toEqual({ from: Date.parse("2026-06-30T22:00Z"), to: Date.parse("2026-07-01T11:00Z") });
});

test("the zone of ALIGN TO CALENDAR is only that of the windows, and the stream's holds for both", () => {
  const sql = "SELECT count() FROM s WHERE time IN '2026-01' SAMPLE BY 1d ALIGN TO CALENDAR";
  const startOf = ({ where }) => new Date(pruned({ span: { from: 0, to: 9e12 } }, where).span.from).toISOString();
  const plans = [`${sql} ${oslo}`, withDefaults(sql, { timezone: "Europe/Oslo", maxGapMs: 1 }).value].map((text) =>
    planOf(text),
  );
  expect(plans.map(({ window }) => window.calendar.zone)).toEqual(["Europe/Oslo", "Europe/Oslo"]);
  expect(plans.map(startOf)).toEqual(["2026-01-01T00:00:00.000Z", "2025-12-31T23:00:00.000Z"]);
});

test.each([
  "hour(time) = 23",
  "time < '2026-03-29'",
  "time::date = '2026-03-28'",
  "time IN '2026-03-28'",
  "time < until",
])("the bearer's zone does not change the fence %s", (fence) => {
  const batch = batchOf([time, time + 3_600_000].map((at) => ({ time: at, until: "2026-03-29" })));
  const { plan } = applyFenceToSql(`SELECT * FROM s ${oslo}`, fence).value;
  expect([...plan.matching(batch, allRows(batch))]).toEqual([0]);
});

test("a fence cannot read now(), nor be matched to a key of another zone, nor open a number in quotes", () => {
  expect(checkFence("time > now() - 1h").message).toContain("never in a token's where");
  expect(applyFenceToSql("SELECT * FROM s NOW '2026-01-01'", "time < now()").ok).toBe(false);
  const hourly = (zone) => planOf(`SELECT hour(time), COUNT(*) FROM s GROUP BY 1 WINDOW 1d ${zone}`);
  expect(["", oslo].map((zone) => applyFenceToRows(hourly(zone), "hour(time) = 3").ok)).toEqual([true, false]);
  const batch = batchOf([7, "7", 8, null].map((tenant) => ({ tenant })));
  const { plan } = applyFenceToSql("SELECT * FROM s", "tenant IS DISTINCT FROM 7").value;
  expect([...plan.matching(batch, allRows(batch))]).toEqual([2, 3]);
});

test("SELECT DISTINCT and GROUP BY ALL group by the columns that read fields", () => {
  const readings = ["b", "a", "b"].map((site, all) => ({ site, all }));
  expect(run("SELECT DISTINCT site, 1 AS one FROM s WINDOW 1m", readings)).toEqual(
    ["a", "b"].map((site) => ({ site, one: 1 })),
  );
  const sql = "SELECT count(*) AS n, n * 2 AS twice, site FROM s GROUP BY ALL WINDOW 1m ORDER BY ALL DESC LIMIT 1";
  expect(run(sql, readings)).toEqual([{ n: 2, twice: 4, site: "b" }]);
  expect(run("SELECT count(*) AS n FROM s GROUP BY all WINDOW 1m", readings)).toHaveLength(3);
});

const words =
  "at ilike precision first last within over partition sample to align calendar latest qualify tz date timestamp";
test.each(words.split(" "))("%s is still a field and an alias", (word) => {
  const sql = `SELECT ${word} a, 1 ${word}, count(*) b, "a" + 1 c FROM s GROUP BY 1 WINDOW 1m`;
  expect(run(sql, [{ [word]: 5 }])).toEqual([{ a: 5, [word]: 1, b: 1, c: 6 }]);
  const shapes = new Map([["q", shapeOf(planOf("SELECT COUNT(*) AS n FROM s WINDOW 1m"))]]);
  expect(planOf(`SELECT max(a.n) ${word} FROM q a JOIN q ${word} ON a.n = ${word}.n`, shapes).columns).toEqual([word]);
});

test("any edit of a habitual query gives a plan, or a refusal that points into it", () => {
  const dice = new Dice("edits");
  const words = habitualQueries.flatMap(({ sql }) => sql.split(/\b/));
  let plans = 0;
  for (let round = 0; round < 1000; round++) {
    const pieces = dice.pick(habitualQueries).sql.split(/\b/);
    pieces.splice(dice.integer(0, pieces.length), dice.integer(0, 3), dice.pick(words));
    const sql = pieces.join("");
    const text = withDefaults(sql, { timezone: "Europe/Oslo", maxGapMs: 1, nowMs: time });
    const compiled = text.ok ? compileOnce(text.value) : text;
    if (compiled.ok) plans++;
    else expect(compiled.column, sql).toBeLessThanOrEqual(sql.split("\n")[compiled.line - 1].length + 1);
    expect(compiled.message ?? "", sql).not.toMatch(/undefined|something else/);
  }
  expect(plans).toBeGreaterThan(100);
});
