import { expect, test } from "vitest";
import { type Compiled, compile } from "../../../core/sql/compile.ts";
import { statedIn, withDefaults } from "../../../core/sql/defaults.ts";
import { compileOnce } from "../../../core/sql/once.ts";
import { parseQuery } from "../../../core/sql/parse/parse.ts";

const messageOf = (compiled: Compiled<unknown>) => (compiled.ok ? "accepted" : compiled.message);
const counting = "SELECT COUNT(*) FROM s";

test.each([
  ["WINDOW 1w", { lengthMs: 604_800_000, calendar: { originMs: 345_600_000 } }],
  ["WINDOW 1y EVERY 3mo", { everyMs: 3 * 2_629_746_000, calendar: { months: true } }],
  ["WINDOW 1d TIME ZONE 'europe/OSLO'", { calendar: { zone: "Europe/Oslo" } }],
  ["TIME ZONE 'america/new_york' WHERE t > 0 WINDOW 1mo", { calendar: { zone: "America/New_York", months: true } }],
])("%s", (clauses, window) => {
  expect(compile(`${counting} ${clauses}`)).toMatchObject({ value: { window } });
});

test.each([
  ["WINDOW 1Y", "1m for a minute, 1mo for a month or 1y"],
  ["WINDOW 5min", "Did you mean 5m?"],
  ["WINDOW 2mnths", "Did you mean 2mo?"],
  ["WINDOW 1q", "Did you mean 3mo?"],
  ["WINDOW 1.5mo", "are whole"],
  ["WINDOW 1d TIME ZONE 'Europe/Olso'", "Did you mean 'Europe/Oslo'?"],
  ["WINDOW 1d TIME ZONE 'new york'", "Did you mean 'America/New_York'?"],
  ["WINDOW 1d MAX GAP 1mo", "fixed length"],
  ["WINDOW 1d FILL NULL", "/v1/sql"],
  ["WINDOW 1d FILL sideways", "Expected NULL, PREVIOUS, LINEAR or a number"],
  ["FILL 0", "needs a window"],
  ["WINDOW 1d HAVING LAG(t) > 0", "a query over a query"],
])("%s is refused", (clauses, advice) => {
  expect(messageOf(compile(`${counting} ${clauses}`))).toContain(advice);
});

test.each([
  ["NULL", "null"],
  ["Previous", "previous"],
  ["LINEAR", "linear"],
  ["-1.5", -1.5],
])("FILL %s", (written, fill) => {
  expect(compileOnce(`${counting} WINDOW 1h FILL ${written} LIMIT 5`)).toMatchObject({ value: { fill } });
});

test("LEFT JOIN is marked, and JOIN is not", () => {
  const [{ joins }] = parseQuery("SELECT * FROM a LEFT JOIN b USING (k) JOIN c ON x LEFT OUTER JOIN 4-d ON y");
  expect(joins.map(({ left }) => left)).toEqual([true, undefined, true]);
});

test.each(["time", "zone", "max", "gap", "fill", "now", "interval"])("%s is still a field and an alias", (word) => {
  const [statement] = parseQuery(`SELECT ${word} zone, x ${word}, left FROM q ${word} WHERE ${word} - 1 > 0`);
  expect(statement.items.map(({ name }) => name)).toEqual(["zone", word, "left"]);
  expect(statement.from.alias?.name).toBe(word);
});

test("defaults are written in after the last clause, unless the text states its own", () => {
  const oslo = { timezone: "Europe/Oslo", maxGapMs: 60_000 };
  const filled = (sql: string, defaults = oslo) => (withDefaults(sql, defaults) as { value: string }).value;
  expect(filled("SELECT * FROM s; -- all")).toBe("SELECT * FROM s TIME ZONE 'Europe/Oslo'; -- all");
  expect(compile(filled("SELECT * FROM s -- all")).ok).toBe(true);
  expect(filled(counting, { ...oslo, timezone: "UTC" })).toBe(counting);
  const union = "SELECT * FROM a TIME ZONE 'UTC' UNION ALL SELECT * FROM b";
  expect(filled(union)).toBe(union);
  const zones = parseQuery(filled("SELECT * FROM a UNION ALL SELECT * FROM b")).map(({ timeZone }) => timeZone?.name);
  expect(zones).toEqual(["Europe/Oslo", "Europe/Oslo"]);
  expect(statedIn(`${counting} MAX GAP 1h`)).toMatchObject({ value: { maxGapMs: 3_600_000, holds: false } });
  expect(messageOf(statedIn(`${union} TIME ZONE 'Europe/Oslo'`))).toContain("one TIME ZONE");
});
