import { expect, test } from "vitest";
import { limits } from "../../../core/protocol/limits.ts";
import { applyFenceToRows, applyFenceToSql } from "../../../core/sql/fence.ts";
import { batchOf } from "../../support/batches.ts";
import { allRows, partialOf, planOf } from "./engine.ts";

const readings = ["oslo", "Oslo", "bergen", null, 7].flatMap((site) =>
  ["7", "b"].flatMap((source) => [1, 2, 3].map((v) => ({ source, site, v: v * String(site).length, floor: v % 2 }))),
);

function answer(plan, input) {
  if (plan.kind === "aggregate") return plan.finish(partialOf(plan, input)).rows;
  const batch = batchOf(input);
  return plan.select(batch, allRows(batch));
}

/** The reference answer: the query as written, over a stream that holds only the permitted readings. */
function overPermitted(sql, fence) {
  const batch = batchOf(readings);
  const permitted = planOf(`SELECT * FROM s WHERE ${fence}`).matching(batch, allRows(batch));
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
  for (const fence of ["site = 'oslo'", "site = 'oslo' OR site IS NULL -- ours", "NOT site = 'bergen'"])
    expect(answer(applyFenceToSql(sql, fence).value.plan, readings)).toEqual(overPermitted(sql, fence));
});

test.each([
  ["SELECT * FROM a JOIN b USING (site)", "a JOIN", 17],
  ["SELECT * FROM a CROSS JOIN b WHERE a.v > 1", "a JOIN", 17],
  ["SELECT v FROM a WHERE v > 1 UNION ALL SELECT v FROM b", "UNION ALL", 29],
])("%s is refused, never fenced in part", (sql, form, column) => {
  const message = `A token with a where reads one stream, so it cannot use ${form}.`;
  expect(applyFenceToSql(sql, "site = 'oslo'")).toEqual({
    ok: false,
    code: "sql_unsupported",
    message,
    line: 1,
    column,
  });
});

test("SQL that the fence takes past a limit is refused", () => {
  const sql = "SELECT * FROM s WHERE v = '".padEnd(limits.sqlCharactersMax - 1, "x");
  expect(applyFenceToSql(`${sql}'`, "v > 1")).toMatchObject({ ok: false, code: "sql_limit" });
});

test.each([
  ["SELECT site, SUM(v) FROM s GROUP BY site", "site = 'oslo'"],
  ["SELECT Site, SUM(v) FROM s GROUP BY SITE", "NOT site = 'oslo'"],
  ["SELECT site AS place, MAX(v) AS site FROM s GROUP BY site HAVING COUNT(*) > 1", "site IS NULL OR site = 7"],
  ["SELECT floor, source, site, AVG(v) FROM s GROUP BY site, source, floor", "source = 7 AND floor = 1"],
  ["SELECT LOWER(site) AS town, SUM(v) FROM s GROUP BY town", "LOWER(site) = 'oslo'"],
  ["SELECT site = 'oslo' AS home, SUM(v) FROM s GROUP BY 1", "site = 'oslo'"],
  ["SELECT CAST(floor AS DOUBLE) * 2 AS k, SUM(v) FROM s GROUP BY 1", "CAST(floor AS DOUBLE) * 2 = 2"],
])("the rows of %s that %s keeps are those of the permitted readings", (select, fence) => {
  const plan = planOf(`${select} WINDOW 1m`);
  const kept = answer(plan, readings).filter(applyFenceToRows(plan, fence).keeps);
  expect(kept).toEqual(overPermitted(`${select} WINDOW 1m`, fence));
});

test.each([
  "SELECT SUM(v) FROM s WHERE site = 'oslo'",
  "SELECT SUM(v) FROM s GROUP BY site",
  "SELECT floor, LAST(site) AS site FROM s GROUP BY floor",
  "SELECT 'oslo' AS site, SUM(v) FROM s GROUP BY 1",
  "SELECT source AS site, SUM(v) FROM s GROUP BY 1",
  "SELECT LOWER(site) AS site, SUM(v) FROM s GROUP BY site",
  "SELECT site, SUM(v) FROM s GROUP BY site LIMIT 2",
])("a fence on site cannot be applied to %s", (select) => {
  expect(applyFenceToRows(planOf(`${select} WINDOW 1m`), "site = 'oslo'").ok).toBe(false);
});

const tenants = [7, "7", "07", "7.0", 8, "8", "x"].map((tenant, n) => ({ tenant, n }));

test.each([
  ["tenant = 7", [7]],
  ["tenant = '7'", ["7"]],
  ["NOT tenant = 7", [8]],
  ["tenant <> '7'", ["07", "7.0", "8", "x"]],
  ["tenant IN (7, '8')", [7, "8"]],
  ["tenant NOT IN (7, 9)", [8]],
  ["tenant IN (7, 7 + 0)", [7]],
  ["tenant NOT BETWEEN 8 AND 9", [7]],
  ["tenant + 1 = 8 OR ABS(tenant) = 7 OR -tenant = -7", [7]],
  ["GREATEST(tenant, 0) = 7", [7]],
  ["CASE tenant WHEN 7 THEN TRUE END", [7]],
  ["NULLIF(tenant, 7) IS NULL", [7]],
  ["CAST(tenant AS DOUBLE) = 8", [8, "8"]],
])("the fence %s reads no text as a number, on any path", (fence, permitted) => {
  const seen = (rows) => new Set(rows.map(({ tenant }) => tenant));
  const grouped = "SELECT tenant, COUNT(*) FROM s GROUP BY tenant WINDOW 1m";
  for (const sql of ["SELECT tenant FROM s", grouped])
    expect(seen(answer(applyFenceToSql(sql, fence).value.plan, tenants))).toEqual(new Set(permitted));
  const plan = planOf(grouped);
  expect(seen(answer(plan, tenants).filter(applyFenceToRows(plan, fence).keeps))).toEqual(new Set(permitted));
});

test("the bearer's own SQL reads numbers in quotes, and shares no fold or view with the same words unfenced", () => {
  const sql = "SELECT SUM(tenant) AS total FROM s WHERE tenant > 7 WINDOW 1m";
  expect(answer(applyFenceToSql(sql, "n > 4").value.plan, tenants)).toEqual([{ total: 8 }]);
  const [fenced, own] = [
    applyFenceToSql("SELECT COUNT(*) FROM s WINDOW 1m", "tenant = 7").value.plan,
    planOf("SELECT COUNT(*) FROM s WHERE tenant = 7 WINDOW 1m"),
  ];
  expect(fenced.foldKey).not.toBe(own.foldKey);
  expect(fenced.canonical).not.toBe(own.canonical);
});

test.each([
  ["LOWER(site) AS site FROM s GROUP BY 1", "site = 'oslo'", 'a value computed from "site", not by the field itself'],
  ["LOWER(site) AS town FROM s GROUP BY 1", "UPPER(site) = 'OSLO'", "does not test that same expression"],
  ["LOWER(site) AS town FROM s GROUP BY 1", "town = 'oslo'", 'its column "town" is computed or renamed'],
  ["SUM(v) FROM s GROUP BY LOWER(site)", "LOWER(site) = 'oslo'", 'computes from "site", but does not select that key'],
  ["SUM(v) FROM s GROUP BY site", "site = 'oslo'", 'it groups by "site", but does not select that key'],
  ["floor FROM s GROUP BY floor", "site = 'oslo'", 'it does not both group by and select "site"'],
  ["FLOOR(floor / 10) FROM s GROUP BY 1", "FLOOR(floor / 10) = 1", "reads numbers in quotes there"],
  ["floor = 1 FROM s GROUP BY 1", "floor = 1", "reads numbers in quotes there"],
  ["floor IN ('1') FROM s GROUP BY 1", "floor IN ('1')", "reads numbers in quotes there"],
  ["NULLIF(floor, 0) FROM s GROUP BY 1", "NULLIF(floor, 0) IS NULL", "reads numbers in quotes there"],
])("SELECT %s refuses the fence %s with its reason", (select, fence, reason) => {
  const refusal = applyFenceToRows(planOf(`SELECT ${select} WINDOW 1m`), fence);
  expect(refusal).toEqual({ ok: false, reason: expect.stringContaining(reason) });
  expect(refusal.reason).not.toContain("LOWER");
});
