import { expect, test } from "vitest";
import { storedDerivedPlan, storedPlan } from "../../../core/folds/query-set.ts";
import { checkDurations, checkJoins } from "../../../core/sql/admission.ts";
import { compile } from "../../../core/sql/compile.ts";
import { shapeOf } from "../../../core/sql/plan/derived/shape.ts";
import { planOf, spanOf } from "./engine.ts";
import { testMistakes } from "./mistakes.ts";

const plans = new Map(
  Object.entries({
    sites: "SELECT site, AVG(v) AS v FROM s GROUP BY site WINDOW 1m",
    rooms: "SELECT site, room, AVG(v) AS v FROM s GROUP BY site, room WINDOW 1m",
    keyless: "SELECT site, AVG(v) AS v FROM s GROUP BY site, room WINDOW 1m",
    whole: "SELECT AVG(v) AS v FROM s WINDOW 1m",
    stamped: "SELECT site, MAX(time) AS time FROM s GROUP BY site WINDOW 1m",
  }).map(([name, sql]) => [name, planOf(sql)]),
);
const shapes = () => new Map([...plans].map(([name, plan]) => [name, shapeOf(plan)]));
plans.set("twice", planOf("SELECT * FROM sites UNION ALL SELECT site, v + 1 FROM sites", shapes()));
plans.set("regrouped", planOf("SELECT site, MAX(v) AS v FROM rooms GROUP BY site", shapes()));

const months = "1m for a minute, 1mo for a month or 1y";
const windows = ["▸1M", "▸1Y", "1h EVERY ▸5M", "▸1H30M", "▸2M30s"];
testMistakes(
  { sql_invalid: windows.map((window) => [`SELECT COUNT(*) FROM s WINDOW ${window}`, months]) },
  checkDurations,
);

test.each([
  ["1H", 3_600_000],
  ["1D", 86_400_000],
  ["1m30S", 90_000],
  ["5MS", 5],
  ["5Ms", 5],
])("WINDOW %s is as it was", (window, lengthMs) => {
  const sql = `SELECT COUNT(*) FROM s WINDOW ${window}`;
  expect(checkDurations(sql).ok).toBe(true);
  expect(compile(sql).value.window.lengthMs).toBe(lengthMs);
});

const self = (input, rest) => `SELECT COUNT(*) FROM ${input} a JOIN ${input} b ${rest}`;

const emptyJoinsByReason = {
  "rows of the same window": [
    self("sites", "ON a.site = b.site AND ▸a.time = b.time + 60000"),
    self("sites", "ON ▸b.time - a.time = 60 * 1000"),
    self("sites", "USING (site) WHERE ▸a.time > b.time"),
    self("sites", "ON ▸a.time BETWEEN b.time - 120000 AND b.time - 1"),
    self("sites", "ON ▸NOT a.time IN (b.time, 5)"),
    self("sites", "ON ▸ABS(a.time - b.time) / 1000 >= 60 OR a.time <> b.time"),
    "SELECT 1 FROM sites a JOIN whole b ON ▸a.time < b.time",
    "SELECT v FROM whole UNION ALL SELECT 1 FROM whole a JOIN whole b ON ▸a.time < b.time",
  ],
  "only with itself": [
    self("sites", "USING (site) WHERE ▸a.v > b.v"),
    self("regrouped", "USING (site) WHERE ▸a.v / b.v > 2"),
    self("rooms", "USING (site, room) WHERE ▸ABS(a.v - b.v) > 5"),
    self("whole", "ON ▸a.v <> b.v"),
  ],
  "other conditions": [
    self("rooms", "ON a.site = b.site AND ▸a.site < b.site"),
    self("rooms", "USING (site) WHERE a.site = 'oslo' AND ▸b.site = 'bergen'"),
  ],
  "whatever the rows": [self("sites", "ON ▸a.site <> a.site")],
};
const emptyJoins = Object.entries(emptyJoinsByReason).flatMap(([reason, joins]) => joins.map((sql) => [sql, reason]));
testMistakes({ sql_invalid: emptyJoins }, (sql) => checkJoins(sql, plans));

test.each([
  self("sites", "USING (site)"),
  self("sites", "ON a.time = b.time AND a.site < b.site"),
  self("sites", "ON a.time <= b.time + 60000 AND a.v > b.v"),
  self("sites", "ON a.time < b.time OR a.v > b.v"),
  self("sites", "ON a.site = 'oslo' AND b.site = 'bergen'"),
  self("sites", "USING (site) WHERE a.v > 2 * b.v"),
  self("sites", "USING (site) WHERE (a.v - b.v) IS NULL OR COALESCE(a.v - b.v, 1) = 1"),
  self("sites", "USING (site) WHERE a.site = 7 AND b.site = '07'"),
  self("rooms", "USING (site) WHERE a.v > b.v"),
  self("keyless", "USING (site) WHERE a.v > b.v"),
  self("twice", "USING (site) WHERE a.v > b.v"),
  self("stamped", "ON a.time < b.time"),
  "SELECT 1 FROM sites a JOIN regrouped b USING (site) WHERE a.v > b.v",
])("%s can match, and is admitted", (sql) => {
  expect(checkJoins(sql, plans)).toMatchObject({ ok: true });
});

test("the LAG that the refusal suggests gives the change from one window to the next", () => {
  const { message } = checkJoins(self("sites", "ON a.time < b.time"), plans);
  const input = shapeOf(planOf("SELECT AVG(v) AS x FROM s WINDOW 1m"));
  const plan = planOf(message.match(/SELECT .*(?=\.$)/)[0], new Map([["q", input]]));
  const row = { x: 10 };
  plan.lag.give(row, 1, 0, plan.lag.valuesOf({ x: 3 }));
  expect(plan.finish([spanOf(plan, 60_000, () => [row])], 10).rows).toEqual([{ change: 7 }]);
});

test("stored SQL with these mistakes goes on as it did", () => {
  const count = (window) => storedPlan(`SELECT COUNT(*) FROM s WINDOW ${window}`);
  expect(count("5M EVERY 1M").canonical).toBe(count("5m EVERY 1m").canonical);
  const inputs = [{ name: "sites", shape: shapeOf(plans.get("sites")) }];
  const sql = self("sites", "ON a.time < b.time WINDOW 5M");
  expect(storedDerivedPlan({ sql, inputs }).shape.window.lengthMs).toBe(300_000);
});
