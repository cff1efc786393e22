import { afterAll, beforeAll, expect, test } from "vitest";
import { answers, refusals, warnings } from "../../core/sql/habits/answers.ts";
import { habitualQueries } from "../../core/sql/habits/queries.ts";
import { nowMs, readings, table } from "../../core/sql/habits/readings.ts";
import { expectClose, openDuckDb } from "../../support/duckdb.ts";
import { eventually, useServer } from "../../support/server.ts";

const api = useServer();
const duckDb = await openDuckDb();
afterAll(() => duckDb.close());

const daily = "SELECT time_bucket('1 day', time) AS day, source, max(kwh) AS reading FROM conditions GROUP BY ALL";
beforeAll(async () => {
  await duckDb.query(table);
  await api.stream("conditions", { clock: "manual" });
  await api.query("daily", daily);
  await api.send("conditions", readings);
  await api.seal("conditions", nowMs);
  await eventually(async () => expect((await api.results("daily")).length).toBeGreaterThan(90));
});

const ask = (sql, headers?) => api.ok("POST", "/v1/sql", { sql }, headers);
const expected = async (sql) => (await duckDb.query(sql)).map(Object.values);

/** Each row's values, after the start of its window unless that is among them. */
function tableOf({ rows, results }) {
  const withStart = (start, values) => (values.includes(start) ? values : [start, ...values]);
  return (
    rows?.map(Object.values) ??
    results.flatMap(({ start, rows }) => rows.map((row) => withStart(start, Object.values(row))))
  );
}

const among = (outcomes) => habitualQueries.filter(({ id }) => id in outcomes);

test("each of the forty has one outcome, and at least 32 are answered", () => {
  const ids = [answers, refusals, warnings].flatMap(Object.keys);
  expect(ids.sort()).toEqual(habitualQueries.map(({ id }) => id).sort());
  expect(among(answers).length).toBeGreaterThanOrEqual(32);
});

test.each(among(answers))("$id: $asks", async ({ id, sql }) => {
  const [answer, rows] = await Promise.all([ask(sql), expected(answers[id])]);
  expect(rows.length).toBeGreaterThan(0);
  expectClose(tableOf(answer), rows);
  expect(answer.complete).toBe(true);
});

test.each(among(refusals))("$id is told what to write", async ({ id, sql }) => {
  const [advice, instead] = refusals[id];
  const { status, body } = await api.request("POST", "/v1/sql", { sql });
  expect([status, body.message]).toEqual([400, expect.stringContaining(advice)]);
  expect(tableOf(await ask(instead)).length).toBeGreaterThan(0);
});

test.each(among(warnings))("$id runs, and is told what its rows lack", async ({ id, sql }) => {
  expect((await ask(sql)).warnings).toEqual([warnings[id]]);
});

test("a bucket is a window in a live query too, and in a roll-up of that", async () => {
  const live = tableOf({ results: await api.results("daily") });
  const days = `SELECT bucket('1 day', time), source, max(kwh) AS k FROM c WHERE time < '2026-04-01' GROUP BY ALL`;
  expectClose(live, await expected(`${days} ORDER BY 1, 2`));
  const monthly =
    "SELECT date_trunc('month', time) AS month, max(reading) FROM daily GROUP BY 1 ORDER BY 1 DESC LIMIT 3";
  const { results } = await ask(monthly);
  expect(results.map(({ rows }) => rows[0].month)).toEqual(
    ["03", "02", "01"].map((month) => `2026-${month}-01T00:00:00.000Z`),
  );
});

test("ORDER BY and LIMIT go across buckets, and within windows", async () => {
  const hottest = (grouping) => `SELECT max(temp) AS t FROM conditions ${grouping} ORDER BY t DESC LIMIT 3`;
  expectClose(
    tableOf(await ask(hottest("GROUP BY date_trunc('month', time)"))),
    await expected("SELECT max(temp) FROM c GROUP BY date_trunc('month', time) ORDER BY 1 DESC LIMIT 3"),
  );
  expect((await ask(hottest("WINDOW 1mo"))).results).toHaveLength(5);
});

test("a range that is counted from now() narrows the scan", async () => {
  const { scanned } = await ask("SELECT count(*) FROM conditions WHERE time > now() - INTERVAL '1 hour'");
  expect(scanned.readings).toBeLessThan(readings.length / 2);
});

test("a fence holds under every form, in the bearer's zone as in UTC", async () => {
  const where = "site = 'north-1' AND time < '2026-02-10 03:00' AND hour(time) <> 2";
  const { token } = await api.ok("POST", "/v1/tokens", { history: ["conditions"], where });
  const bearer = { authorization: `Bearer ${token}` };
  const newest = await expected(`SELECT source, iso(max(time)) FROM c WHERE ${where} GROUP BY 1 ORDER BY 1`);
  const [[count]] = await expected(`SELECT count(*) FROM c WHERE ${where}`);
  for (const zone of ["", "TIME ZONE 'America/Chicago'"]) {
    for (const sql of [
      "SELECT DISTINCT ON (source) time FROM conditions ORDER BY source, time DESC",
      "SELECT source FROM conditions LATEST ON time PARTITION BY source",
      "SELECT source FROM conditions WHERE temp > 0 OR TRUE LIMIT -2",
    ])
      expect(tableOf(await ask(`${sql} ${zone}`, bearer)), sql).toEqual(newest);
    for (const grouping of ["SAMPLE BY 1M FROM '2025-01-01' TO now() + 1d", "GROUP BY time(30d), * fill(0)"]) {
      const { results } = await ask(`SELECT count() AS n FROM conditions ${grouping} ${zone}`, bearer);
      expect(
        results.flatMap(({ rows }) => rows).reduce((sum, { n }) => sum + n, 0),
        grouping,
      ).toBe(count);
    }
  }
});
