import { beforeAll, describe, expect, test } from "vitest";
import { eventually, useServer } from "../../support/server.ts";

const api = useServer();
const hour = 3_600_000;
const ask = (sql, range = {}) => api.ok("POST", "/v1/sql", { sql, ...range });
const refusal = async (sql) => (await api.request("PUT", "/v1/queries/refused", { sql })).body;
const brief = (results) => results.map(({ start, end, rows }) => ({ start, end, rows }));

/** The results of some SQL, which must be the same whether it is saved or asked once. */
async function bothWays(name, sql) {
  const asked = await ask(sql);
  await api.query(name, sql, "all");
  const flat = (results) => results.flatMap(({ start, end, rows }) => rows.map((row) => ({ start, end, ...row })));
  const rows = asked.rows ?? flat(asked.results);
  await eventually(async () => expect(flat(await api.results(name))).toEqual(rows));
  return rows;
}

describe("in a time zone", () => {
  // Oslo's clocks go forward on 30 March, so these are the last two days of March and the first of April.
  const first = Date.parse("2025-03-29T23:00Z");
  beforeAll(async () => {
    await api.stream("power", { clock: "manual", timezone: "Europe/Oslo" });
    await api.query("hourly", "SELECT flat, SUM(kwh) AS kwh FROM power GROUP BY flat WINDOW 1h");
    await api.query("daily", "SELECT flat, SUM(kwh) AS kwh FROM hourly GROUP BY flat WINDOW 1d");
    await api.send(
      "power",
      Array.from({ length: 71 }, (_, index) => ({ flat: "a", kwh: 1, time: first + index * hour })),
    );
    await api.seal("power", "2025-06-01");
  });

  test("days roll up hours, and months days, as /v1/sql gives them of the stream", async () => {
    const days = brief(await api.results("daily"));
    expect(days.map(({ rows }) => rows[0].kwh)).toEqual([23, 24, 24]);
    expect(brief((await ask("SELECT flat, SUM(kwh) AS kwh FROM power GROUP BY flat WINDOW 1d")).results)).toEqual(days);
    expect(await bothWays("monthly", "SELECT SUM(kwh) AS kwh FROM daily WINDOW 1mo")).toEqual([
      { start: "2025-02-28T23:00:00.000Z", end: "2025-03-31T22:00:00.000Z", kwh: 47 },
      { start: "2025-03-31T22:00:00.000Z", end: "2025-04-30T22:00:00.000Z", kwh: 24 },
    ]);
  });

  test("time functions take the inputs' zone, unless the SQL has its own", async () => {
    const sql =
      "SELECT flat, SUM(kwh) FILTER (WHERE EXTRACT(hour FROM time) < 6) AS night FROM hourly GROUP BY flat WINDOW 1mo";
    expect((await bothWays("nights", sql)).map(({ night }) => night)).toEqual([11, 6]);
    expect((await bothWays("utc_nights", `${sql} TIME ZONE 'UTC'`)).map(({ night }) => night)).toEqual([12, 6]);
  });

  test("windows that would straddle, and zones that differ, are refused with advice", async () => {
    await api.query("utc_days", "SELECT SUM(kwh) AS kwh FROM power WINDOW 1d TIME ZONE 'UTC'");
    await api.query("utc_hours", "SELECT SUM(kwh) AS kwh FROM power WINDOW 1h TIME ZONE 'UTC'");
    await api.query("weeks", "SELECT SUM(kwh) AS kwh FROM daily WINDOW 1w");
    const refused = {
      "SELECT SUM(kwh) FROM utc_days WINDOW 1mo TIME ZONE 'Europe/Oslo'": "WINDOW 1d TIME ZONE 'Europe/Oslo'",
      "SELECT SUM(kwh) FROM weeks WINDOW 1mo": "do not fit",
      "SELECT SUM(kwh) FROM hourly WINDOW 1d TIME ZONE 'Asia/Kathmandu'": "WINDOW 15m",
      "SELECT flat FROM daily CROSS JOIN utc_days": "the same WINDOW and TIME ZONE",
      "SELECT COUNT(*) FROM hourly CROSS JOIN utc_hours WINDOW 1d": "Say which",
      "SELECT INCREASE(kwh) FROM hourly WINDOW 1d": "SUM here",
    };
    for (const [sql, advice] of Object.entries(refused)) expect((await refusal(sql))?.message, sql).toContain(advice);
    await api.query("early", "SELECT SUM(kwh) AS kwh FROM later WINDOW 1mo");
    const later = await api.request("PUT", "/v1/queries/later", { sql: "SELECT SUM(kwh) AS kwh FROM power WINDOW 1w" });
    expect([later.status, later.body.message]).toEqual([409, expect.stringContaining("do not fit")]);
    await api.query("uneven", "SELECT SUM(kwh) AS kwh FROM hourly WINDOW 90m");
    await api.query("mixed", "SELECT flat FROM hourly CROSS JOIN utc_hours");
  });
});

describe("over two queries", () => {
  const at = (minute) => new Date(Date.UTC(2025, 0, 1, 0, minute)).toISOString();
  const valuesOf = (rows) =>
    rows.map(({ start, end, ...row }) => [new Date(start).getUTCMinutes(), ...Object.values(row)].join());
  beforeAll(async () => {
    const given = {
      cars: [
        [0, "oslo", 1],
        [0, "rome", 5],
        [1, "oslo", 4],
        [7, "rome", 3],
      ],
      smog: [
        [0, "oslo", 10],
        [2, "bern", 20],
        [7, "rome", 2],
      ],
    };
    for (const [name, rows] of Object.entries(given)) {
      await api.stream(`${name}_raw`, { clock: "manual" });
      await api.query(name, `SELECT city, SUM(v) AS v FROM ${name}_raw GROUP BY city WINDOW 1m`);
      await api.send(
        `${name}_raw`,
        rows.map(([minute, city, v]) => ({ source: city, city, v, time: at(minute) })),
      );
      await api.seal(`${name}_raw`, at(10));
    }
  });

  test.each([
    [
      "using",
      "SELECT city, s.v FROM cars c LEFT JOIN smog s USING (city)",
      ["0,oslo,10", "0,rome,", "1,oslo,", "7,rome,2"],
    ],
    [
      "tested",
      "SELECT c.city, s.v FROM cars c LEFT JOIN smog s ON s.v > c.v AND c.v > 1",
      ["0,oslo,", "0,rome,10", "1,oslo,", "7,rome,"],
    ],
    // These two must not share the join of the first.
    ["inner", "SELECT city, s.v FROM cars c JOIN smog s USING (city)", ["0,oslo,10", "7,rome,2"]],
    ["reversed", "SELECT city, c.v FROM smog s LEFT JOIN cars c USING (city)", ["0,oslo,1", "2,bern,", "7,rome,3"]],
    ["unmatched", "SELECT city FROM cars c LEFT JOIN smog s USING (city) WHERE s.v IS NULL", ["0,rome", "1,oslo"]],
    ["timeless", "SELECT city FROM cars c LEFT JOIN smog s USING (city) WHERE s.time IS NULL", ["0,rome", "1,oslo"]],
    ["filtered", "SELECT city FROM cars c LEFT JOIN smog s USING (city) WHERE s.v > 5", ["0,oslo"]],
    ["lagged", "SELECT city, v - LAG(v) AS step FROM cars", ["0,oslo,", "0,rome,", "1,oslo,3", "7,rome,-2"]],
    ["fell", "SELECT city FROM cars WHERE v < LAG(v)", ["7,rome"]],
    [
      "habitual",
      "SELECT city, LAG(v) OVER (PARTITION BY city ORDER BY time) AS was FROM cars WHERE city = 'rome'",
      ["0,rome,", "7,rome,5"],
    ],
    ["busiest", "SELECT ARG_MAX(city, v) AS city FROM cars WINDOW 5m", ["0,rome", "5,rome"]],
  ])("%s: %s", async (name, sql, expected) => {
    expect(valuesOf(await bothWays(name, sql))).toEqual(expected);
  });

  test("LAG in /v1/sql sees rows from before the range", async () => {
    const sql = "SELECT city, LAG(v) AS was FROM cars";
    expect(valuesOf((await ask(sql, { from: at(5) })).rows)).toEqual(["7,rome,5"]);
    expect(valuesOf((await ask(`${sql} WHERE time >= '${at(5)}'`)).rows)).toEqual(["7,rome,5"]);
  });

  test("a LAG that has no one meaning is refused with advice", async () => {
    await api.query("united", "SELECT city, v FROM cars UNION ALL SELECT city, v FROM smog");
    await api.query("labelled", "SELECT 'a' AS side, city, v FROM cars UNION ALL SELECT 'b', city, v FROM smog");
    await api.query("unnamed", "SELECT v FROM cars");
    await api.query("sides", "SELECT side, city, LAG(v) FROM labelled");
    const refused = {
      "SELECT LAG(c.v) FROM cars c JOIN smog s USING (city)": "a query of its own",
      "SELECT LAG(v) FROM cars UNION ALL SELECT v FROM smog": "a query of its own",
      "SELECT LAG(v) FROM united": "constant column",
      "SELECT LAG(v) FROM unnamed": "select every key",
      "SELECT LAG(v, 1001) FROM cars": "at most 1000",
      "SELECT LAG(v) OVER (ORDER BY time) FROM cars": "PARTITION BY city",
      "SELECT LAG(v) OVER (PARTITION BY city ORDER BY v) FROM cars": "ORDER BY time",
      "SELECT LAG(v) OVER (PARTITION BY city ORDER BY time) FROM cars WHERE v > 1": "rows that WHERE drops",
      "SELECT a.v FROM cars a LEFT JOIN cars b ON a.time = b.time + 60000": "use LAG",
    };
    for (const [sql, advice] of Object.entries(refused)) expect((await refusal(sql))?.message, sql).toContain(advice);
  });
});
