import { beforeAll, describe, expect, test } from "vitest";
import { token as admin, eventually, useServer } from "../../support/server.ts";

const api = useServer();
const at = (hour) => new Date(Date.UTC(2025, 2, 1) + hour * 3_600_000).toISOString();
const hourOf = (time) => (Date.parse(time) - Date.parse(at(0))) / 3_600_000;
const bearing = (token) => ({ authorization: `Bearer ${token}` });
const ask = (sql, range = {}, token = admin) => api.ok("POST", "/v1/sql", { sql, ...range }, bearing(token));
const refusal = async (sql, range = {}) => (await api.request("POST", "/v1/sql", { sql, ...range })).body;
const resultsUrl = (name, parameters) => `/v1/queries/${name}/results?${new URLSearchParams(parameters)}`;
const read = (name, parameters, token = admin) =>
  api.ok("GET", resultsUrl(name, parameters), undefined, bearing(token));
/** One column of one site, by window. */
const seriesOf = ({ results }, site, column = "mean") =>
  results.map(({ rows }) => rows.find((row) => row.site === site)?.[column]);

const columns = "site, AVG(v) AS mean, SUM(v) AS total, COUNT(*) AS n";
const hourly = `SELECT ${columns} FROM air GROUP BY site WINDOW 1h`;

beforeAll(async () => {
  await api.stream("air", { clock: "manual", maxGap: "3h" });
  await api.query("hourly", hourly, "all");
  const of = (site, byHour) =>
    Object.entries(byHour).map(([hour, v]) => ({ source: site, site, v, time: at(Number(hour) + 0.25) }));
  await api.send("air", [...of("oslo", { 0: 10, 3: 40, 9: 100 }), ...of("rome", { 1: 5, 2: 7 })]);
  await api.seal("air", at(11));
});

const _ = null;
const ways = {
  null: [10, _, _, 40, _, _, _, _, _, 100, _],
  previous: [10, 10, 10, 40, 40, 40, 40, _, _, 100, 100],
  linear: [10, 20, 30, 40, _, _, _, _, _, 100, _],
  "-1.5": [10, -1.5, -1.5, 40, -1.5, -1.5, -1.5, -1.5, -1.5, 100, -1.5],
};

describe.each(Object.entries(ways))("filling with %s", (fill, oslo) => {
  test("gives each group a row in each window up to now, alike on every route", async () => {
    const asked = await ask(`${hourly} FILL ${fill}`);
    expect(asked.results.map(({ start }) => hourOf(start))).toEqual([...oslo.keys()]);
    expect(seriesOf(asked, "oslo")).toEqual(oslo);
    expect(seriesOf(asked, "rome", "n")).toEqual([0, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0]);
    expect(seriesOf(asked, "oslo", "total").slice(0, 2)).toEqual([10, fill === "-1.5" ? -1.5 : null]);
    const rowsOf = ({ results }) =>
      results.map(({ start, closed, complete, flags, rows }) => ({ start, closed, complete, flags, rows }));
    expect(rowsOf(await read("hourly", { fill }))).toEqual(rowsOf(asked));
    const overQueries = await ask(`SELECT site, AVG(mean) AS mean FROM hourly GROUP BY site WINDOW 1h FILL ${fill}`);
    expect(seriesOf(overQueries, "oslo")).toEqual(oslo);
    expect(await read("hourly", { fill, format: "rows" })).toEqual(
      await ask(`${hourly} FILL ${fill}`, { format: "rows" }),
    );
  });

  test("gives the same in pages", async () => {
    const results = [];
    for (let after = ""; after !== null; ) {
      const page = await read("hourly", { fill, limit: 2, ...(after && { after }) });
      results.push(...page.results);
      after = page.next;
    }
    expect(results).toEqual((await read("hourly", { fill })).results);
  });

  test("uses the values on either side of the range, also where WHERE gives that", async () => {
    const [from, to] = [at(1), at(3)];
    const bounded = (input, mean) =>
      `SELECT site, AVG(${mean}) AS mean FROM ${input} WHERE time >= '${from}' AND time < '${to}' GROUP BY site WINDOW 1h FILL ${fill}`;
    const answers = [
      read("hourly", { fill, from, to }),
      ask(`${hourly} FILL ${fill}`, { from, to }),
      ask(bounded("air", "v")),
      ask(bounded("hourly", "mean")),
    ];
    for (const answer of await Promise.all(answers)) {
      expect(seriesOf(answer, "rome")).toEqual([5, 7]);
      // Oslo has no row in this range, so it is a group only if its value is carried in.
      expect(seriesOf(answer, "oslo")).toEqual(fill === "previous" ? [10, 10] : [undefined, undefined]);
    }
    const range = { from: at(2), to: at(4) };
    expect(seriesOf(await ask(`${hourly} FILL ${fill}`, range), "oslo")).toEqual(oslo.slice(2, 4));
    expect(seriesOf(await read("hourly", { fill, ...range }), "oslo")).toEqual(oslo.slice(2, 4));
    const one = await ask(`SELECT AVG(v) AS mean FROM air WHERE site = 'oslo' WINDOW 1h FILL ${fill}`, { from, to });
    expect(seriesOf(one, undefined)).toEqual(oslo.slice(1, 3));
  });
});

test("MAX GAP overrides the stream's, and now() on a manual clock is the seal or the newest reading", async () => {
  expect(seriesOf(await ask(`${hourly} FILL LINEAR MAX GAP 5h`), "oslo").slice(3, 10)).toEqual([
    40, 50, 60, 70, 80, 90, 100,
  ]);
  const recent = `SELECT COUNT(*) AS n FROM air WHERE time > now() - ${3 * 3_600_000} WINDOW 1h FILL NULL`;
  expect(seriesOf(await ask(recent), undefined, "n")).toEqual([0, 1, 0]);
  expect((await ask("SELECT MAX(now()) AS at FROM hourly")).rows).toEqual([{ at: at(11) }]);
  await api.stream("unsealed", { clock: "manual" });
  await api.send("unsealed", [
    { site: "oslo", time: at(1) },
    { site: "rome", time: at(2) },
  ]);
  const { token } = await api.ok("POST", "/v1/tokens", { history: ["unsealed"], where: "site = 'oslo'" });
  const now = async (bearer) => (await ask("SELECT MAX(now()) AS at FROM unsealed", {}, bearer)).rows[0].at;
  expect([await now(admin), await now(token)]).toEqual([at(2), at(1)]);
});

test("on the wall clock, /v1/sql fills up to now, and /results only what has closed", async () => {
  await api.stream("live", { wait: "5m" });
  await api.query("minutes", "SELECT COUNT(*) AS n FROM live WINDOW 1m");
  const before = Date.now();
  const asked = await ask("SELECT COUNT(*) AS n FROM live WINDOW 1m FILL NULL", { from: "-10m", to: "2999-01-01" });
  expect(asked.results.at(-1)).toMatchObject({ closed: false, rows: [{ n: 0 }] });
  expect(Date.parse(asked.results.at(-1).end)).toBeGreaterThanOrEqual(before);
  expect(Date.parse(asked.results.at(-1).start)).toBeLessThanOrEqual(Date.now());
  const { results } = await read("minutes", { fill: "null", from: "-10m" });
  expect(results.length).toBeGreaterThan(2);
  expect(Date.parse(results.at(-1).end)).toBeLessThanOrEqual(Date.now() - 5 * 60_000);
  expect((await ask("SELECT COUNT(*) AS n FROM live WINDOW 1m FILL NULL")).results).toEqual([]);
});

test("columns that are computed are filled by what they are made of, also in a query over the query", async () => {
  const computed =
    "UPPER(site) AS name, COUNT(*) + 1 AS more, AVG(v) * 2 AS twice, SUM(v) / 2 AS half, INCREASE(v) AS used";
  const { results } = await ask(
    `SELECT ${computed} FROM air WHERE site = 'oslo' GROUP BY site WINDOW 1h FILL PREVIOUS`,
  );
  expect(results[4].rows).toEqual([{ name: "OSLO", more: 1, twice: 80, half: null, used: null }]);
  await api.query("mapped", "SELECT site, n, mean + 1 AS above, total / 2 AS half FROM hourly", "all");
  await eventually(async () => {
    const [result] = (await read("mapped", { fill: "previous", from: at(4), to: at(5) })).results;
    expect(result.rows[0]).toEqual({ site: "oslo", n: 0, above: 41, half: null });
  });
});

test("HAVING, ORDER BY and LIMIT come after filling, and may read what is not selected", async () => {
  const sitesOf = async (rest) => {
    const { results } = await ask(`SELECT site FROM air GROUP BY site WINDOW 1h FILL PREVIOUS ${rest}`, { to: at(4) });
    return results.map(({ rows }) => rows.flatMap(Object.values).join());
  };
  expect(await sitesOf("HAVING COUNT(*) = 0")).toEqual(["rome", "oslo", "oslo", "rome"]);
  expect(await sitesOf("ORDER BY AVG(v) LIMIT 1")).toEqual(["oslo", "rome", "rome", "rome"]);
  await api.query("warm", `${hourly} HAVING mean > 20`);
  const { status, body } = await api.request("GET", resultsUrl("warm", { fill: "0" }));
  expect([status, body.message]).toEqual([400, expect.stringContaining("HAVING")]);
});

test("`where` picks among real and filled rows, and fills in none that it drops", async () => {
  const picked = async (where) => seriesOf(await read("hourly", { fill: "previous", where, to: at(5) }), "oslo");
  expect(await picked("site = 'oslo'")).toEqual([10, 10, 10, 40, 40]);
  expect(await picked("mean < 20")).toEqual([10, 10, 10, undefined, undefined]);
});

test("a fence hides other groups, and when they began", async () => {
  const { token } = await api.ok("POST", "/v1/tokens", {
    history: ["air"],
    queries: ["hourly"],
    where: "site = 'rome'",
  });
  for (const range of [{}, { from: at(1) }]) {
    const answers = [
      await ask(`${hourly} FILL PREVIOUS`, range, token),
      await read("hourly", { fill: "previous", ...range }, token),
    ];
    for (const answer of answers) {
      expect(JSON.stringify(answer)).not.toContain("oslo");
      expect(seriesOf(answer, "rome").slice(0, 3)).toEqual([5, 7, 7]);
    }
  }
});

test("too many rows, and a fill that does not exist, are refused", async () => {
  const range = { from: "1900-01-01" };
  expect(await refusal(`${hourly} FILL NULL`, range)).toMatchObject({
    code: "too_expensive",
    message: expect.stringContaining("500000"),
  });
  for (const parameters of [
    { ...range, fill: "null" },
    { ...range, fill: "0", format: "csv" },
    { fill: "nearest" },
    { after: "f0" },
  ])
    expect((await api.request("GET", resultsUrl("hourly", parameters))).status).toBe(400);
});

test("time_bucket_gapfill evaluates what stands around an aggregate, and FILL NULL does not", async () => {
  const columns = `COALESCE(SUM(v), 0) AS total, total + 1 AS more, ROUND(AVG(v)) AS mean FROM air
    WHERE site = 'oslo' AND time >= '${at(0)}' AND time < '${at(2)}'`;
  const rowsOf = async (sql) => (await ask(sql)).results.flatMap(({ rows }) => rows.map(Object.values));
  expect(await rowsOf(`SELECT ${columns} GROUP BY time_bucket_gapfill('1 hour', time)`)).toEqual([
    [10, 11, 10],
    [0, 1, _],
  ]);
  expect((await rowsOf(`SELECT ${columns} WINDOW 1h FILL NULL`))[1]).toEqual([_, _, _]);
});

test("a bucket of time has its value in filled rows, and each column may have its own way", async () => {
  const { results } = await ask(
    "SELECT time_bucket_gapfill('1 hour', time) AS hour, locf(AVG(v)) AS held, interpolate(AVG(v)) AS drawn, AVG(v) AS mean " +
      `FROM air WHERE site = 'oslo' AND time >= '${at(1)}' AND time <= '${at(2)}' GROUP BY hour ORDER BY hour DESC`,
  );
  expect(results.flatMap(({ rows }) => rows)).toEqual([
    { hour: at(2), held: 10, drawn: 30, mean: null },
    { hour: at(1), held: 10, drawn: 20, mean: null },
  ]);
  await api.query("pairs", "SELECT time_bucket('2 hours', time) AS pair, SUM(n) AS n FROM hourly GROUP BY pair", "all");
  await eventually(async () => {
    const filled = await read("pairs", { fill: "0", to: at(6) });
    expect(filled.results.flatMap(({ rows }) => rows)).toEqual(
      [0, 2, 4].map((hour) => ({ pair: at(hour), n: hour < 4 ? 2 : 0 })),
    );
  });
  const lagged = await ask("SELECT LAG(n) OVER (ORDER BY pair) AS was FROM pairs");
  expect(lagged.rows.map(({ was }) => was)).toEqual([null, 2, 2]);
});

test("local days are filled across a change of the clocks, but not a window that has too many groups", async () => {
  await api.stream("yard", { clock: "manual", timezone: "Europe/Oslo", maxGroups: 1 });
  const daily = "SELECT site, AVG(v) AS mean FROM yard GROUP BY site WINDOW 1d";
  await api.query("days", daily);
  const on = (day, site) => ({ source: site, site, v: day, time: `2025-10-${day}T12:00Z` });
  await api.send("yard", [on(25, "rome"), on(28, "oslo"), on(28, "rome")]);
  await api.seal("yard", "2025-10-28T23:00Z");
  for (const answer of [await ask(`${daily} FILL PREVIOUS`), await read("days", { fill: "previous" })]) {
    expect(answer.results.map(({ end }) => end.slice(8, 13))).toEqual(["25T22", "26T23", "27T23", "28T23"]);
    expect(seriesOf(answer, "rome")).toEqual([25, 25, null, undefined]);
  }
  const ending = await read("days", { fill: "0", by: "end", from: "2025-10-26T23:00Z", to: "2025-10-27T23:00Z" });
  expect(ending.results.map(({ start }) => start)).toEqual(["2025-10-25T22:00:00.000Z"]);
});
