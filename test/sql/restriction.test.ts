import { expect, test } from "vitest";
import { limits } from "../../core/protocol/limits.ts";
import { restrictRows, restrictSql } from "../../core/sql/restriction.ts";
import { batchOf } from "../support/batches.ts";
import { allRows, partialOf, planOf } from "./engine.ts";

const readings = ["oslo", "Oslo", "bergen", null, 7].flatMap((site) =>
  ["7", "b"].flatMap((source) => [1, 2, 3].map((v) => ({ source, site, v: v * String(site).length, floor: v % 2 }))),
);

function answer(plan, input) {
  if (plan.kind === "aggregate") return plan.finish(partialOf(plan, input)).rows;
  const batch = batchOf(input);
  return plan.select(batch, allRows(batch));
}

/** The plain twin: the query as written, over a stream that holds only the permitted readings. */
function overPermitted(sql, restriction) {
  const batch = batchOf(readings);
  const permitted = planOf(`SELECT * FROM s WHERE ${restriction}`).matching(batch, allRows(batch));
  expect(permitted.length).toBeGreaterThan(0);
  expect(permitted.length).toBeLessThan(readings.length);
  return answer(
    planOf(sql),
    Array.from(permitted, (row) => readings[row]),
  );
}

test.each([
  "SELECT * FROM s",
  "SELECT * FROM s;",
  'SELECT v FROM "s"-- WHERE',
  "SELECT 'oslo' AS site, ' WHERE ' FROM s where(v > 4)OR TRUE /* ; */ ; -- )",
  "SELECT * FROM s WHERE v > 8 -- and\n OR NOT v > 4",
  "SELECT SUM(v) FROM s WINDOW 1m",
  "SELECT SUM(v) FROM s WINDOW 1m WHERE v > 4 OR v < 5",
  "SELECT floor AS site, SUM(v) AS t FROM s WHERE v > 4 OR TRUE GROUP BY floor WINDOW 1m ORDER BY t LIMIT 1;",
  "SELECT COUNT(*) FILTER (WHERE v > 4) FROM s -- none\nGROUP BY site WINDOW 1m",
])("%s sees only the permitted readings", (sql) => {
  for (const restriction of ["site = 'oslo'", "site = 'oslo' OR site IS NULL -- ours", "NOT site = 'bergen'"])
    expect(answer(restrictSql(sql, restriction).value.plan, readings)).toEqual(overPermitted(sql, restriction));
});

test.each([
  ["SELECT * FROM a JOIN b USING (site)", "a JOIN", 17],
  ["SELECT * FROM a CROSS JOIN b WHERE a.v > 1", "a JOIN", 17],
  ["SELECT v FROM a WHERE v > 1 UNION ALL SELECT v FROM b", "UNION ALL", 29],
])("%s is refused, never restricted in part", (sql, form, column) => {
  const message = `A token with a where reads one stream, so it cannot use ${form}.`;
  expect(restrictSql(sql, "site = 'oslo'")).toEqual({ ok: false, code: "sql_unsupported", message, line: 1, column });
});

test("SQL that the restriction takes past a limit is refused", () => {
  const sql = "SELECT * FROM s WHERE v = '".padEnd(limits.sqlCharactersMax - 1, "x");
  expect(restrictSql(`${sql}'`, "v > 1")).toMatchObject({ ok: false, code: "sql_limit" });
});

test.each([
  ["SELECT site, SUM(v) FROM s GROUP BY site", "site = 'oslo'"],
  ["SELECT Site, SUM(v) FROM s GROUP BY SITE", "NOT site = 'oslo'"],
  ["SELECT site AS place, MAX(v) AS site FROM s GROUP BY site HAVING COUNT(*) > 1", "site IS NULL OR site = 7"],
  ["SELECT floor, source, site, AVG(v) FROM s GROUP BY site, source, floor", "source = 7 AND floor = 1"],
  ["SELECT LOWER(site) AS town, SUM(v) FROM s GROUP BY town", "LOWER(site) = 'oslo'"],
])("the rows of %s that %s keeps are those of the permitted readings", (select, restriction) => {
  const plan = planOf(`${select} WINDOW 1m`);
  const kept = answer(plan, readings).filter(restrictRows(plan, restriction).keeps);
  expect(kept).toEqual(overPermitted(`${select} WINDOW 1m`, restriction));
});

test.each([
  "SELECT SUM(v) FROM s WHERE site = 'oslo'",
  "SELECT SUM(v) FROM s GROUP BY site",
  "SELECT floor, LAST(site) AS site FROM s GROUP BY floor",
  "SELECT 'oslo' AS site, SUM(v) FROM s GROUP BY 1",
  "SELECT source AS site, SUM(v) FROM s GROUP BY 1",
  "SELECT LOWER(site) AS site, SUM(v) FROM s GROUP BY site",
  "SELECT site, SUM(v) FROM s GROUP BY site LIMIT 2",
])("a restriction on site cannot be applied to %s", (select) => {
  expect(restrictRows(planOf(`${select} WINDOW 1m`), "site = 'oslo'").ok).toBe(false);
});
