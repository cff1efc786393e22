import { expect, test } from "vitest";
import { eventually, useServer } from "../../support/server.ts";
import { variantOf } from "../../support/variant.ts";

const api = useServer({ worker: variantOf("test/workers/variants/grammar-worker.ts") });

const start = Date.UTC(2026, 0, 5);
const issue = async (scopes) => (await api.ok("POST", "/v1/tokens", scopes)).token;
const bearing = (token) => ({ authorization: `Bearer ${token}` });
const closedRows = (socket) => socket.results().findLast(({ closed }) => closed)?.rows;
const refusal = (message) => ({ code: "sql_invalid", message: expect.stringMatching(message) });

test("no request pays for building the SQL grammar", async () => {
  await api.query("first", "SELECT COUNT(*) FROM any WINDOW 1m");
  expect(await api.ok("GET", "/analyses")).toBe(0);
});

test("numbers in quotes count in results, alerts, a subscription's where and raw filters", async () => {
  await api.stream("oven", { clock: "manual" });
  await api.query(
    "range",
    "SELECT MIN(t) lo, MAX(t) hi, AVG(t) mean, COUNT(*) FILTER (WHERE t > 50) hot FROM oven WINDOW 1h",
  );
  await api.query("newest", "SELECT source, LAST(t) AS t FROM oven GROUP BY source WINDOW 1h");
  await api.alert("hot", { query: "newest", when: "t > 200" });
  const filtered = await api.subscribe({ query: "newest", where: "t > 200" });
  // Enough filters for the matcher to index them.
  const raw = await Promise.all(
    [1, 9, 60, 70, 300, 400].map((least) => api.subscribe({ sql: `SELECT t FROM oven WHERE t > ${least}` })),
  );
  await api.send(
    "oven",
    ["8.5", "61.0", "230.5"].map((t, index) => ({ source: `s${index}`, time: start, t })),
  );
  await api.seal("oven", start + 3_600_000);

  await eventually(async () => {
    expect((await api.results("range"))[0]?.rows).toEqual([{ lo: 8.5, hi: 230.5, mean: 100, hot: 2 }]);
    expect(closedRows(filtered)).toEqual([{ source: "s2", t: "230.5" }]);
    expect(raw.map((socket) => socket.readings().length)).toEqual([3, 2, 2, 1, 0, 0]);
    expect(await api.ok("GET", "/v1/alerts/hot")).toMatchObject({ firingCount: 1 });
  });
});

test("a token's where reads no text as a number, beside the same words from the admin", async () => {
  await api.stream("flats", { clock: "manual" });
  await api.query("use", "SELECT tenant, SUM(v) AS v FROM flats GROUP BY tenant WINDOW 1h");
  const token = await issue({ read: ["flats"], queries: ["use"], where: "tenant = 7" });
  const [raw, total] = ["SELECT v FROM flats", "SELECT SUM(v) AS v FROM flats WINDOW 1h"];
  const [adminRaw, adminTotal] = await Promise.all(
    [raw, total].map((sql) => api.subscribe({ sql: `${sql} WHERE tenant = 7` })),
  );
  const [ownRaw, ownTotal, named] = await Promise.all(
    [{ sql: raw }, { sql: total }, { query: "use" }].map((asked) => api.subscribe({ ...asked, token })),
  );
  await api.send(
    "flats",
    ["7", "07", 7].map((tenant, index) => ({ source: "m", time: start + index, tenant, v: `${2 ** index}` })),
  );
  await api.seal("flats", start + 3_600_000);

  await eventually(async () => {
    expect([adminRaw, ownRaw].map((socket) => socket.readings().map(({ v }) => v))).toEqual([["1", "2", "4"], ["4"]]);
    expect([adminTotal, ownTotal, named].map(closedRows)).toEqual([[{ v: 7 }], [{ v: 4 }], [{ tenant: 7, v: 4 }]]);
    const { results } = await api.ok("GET", "/v1/queries/use/results", undefined, bearing(token));
    expect(results[0]?.rows).toEqual([{ tenant: 7, v: 4 }]);
  });
});

test("the 403 for a where on a computed key says so", async () => {
  await api.query("towns", "SELECT LOWER(site) AS site, COUNT(*) AS n FROM places GROUP BY 1 WINDOW 1m");
  const token = await issue({ queries: ["towns"], where: "site = 'oslo'" });
  const { status, body } = await api.request("GET", "/v1/queries/towns/results", undefined, bearing(token));
  expect([status, body.message]).toEqual([403, expect.stringContaining('a value computed from "site"')]);
});

test("1M and 1Y are refused wherever a duration is given", async () => {
  const months = /1m .*1mo/;
  await api.query("minutes", "SELECT COUNT(*) AS n FROM meter WINDOW 1m");
  const token = await issue({ read: ["meter"] });
  for (const sql of ["meter WINDOW 1M", "meter WINDOW 1Y", "minutes WINDOW 1h EVERY 5M"].map(
    (rest) => `SELECT COUNT(*) FROM ${rest}`,
  )) {
    expect(await api.request("PUT", "/v1/queries/monthly", { sql })).toMatchObject({
      status: 400,
      body: refusal(months),
    });
    for (const bearer of [{}, { token }])
      expect((await api.subscribe({ sql, ...bearer })).frames).toMatchObject([refusal(months)]);
  }
  for (const [method, path, body] of [
    ["PUT", "/v1/streams/meter", { retention: "1M" }],
    ["PUT", "/v1/alerts/quiet", { stream: "meter", silent: "1M" }],
    ["POST", "/v1/tokens", { expiresIn: "1Y" }],
    ["GET", "/v1/queries/minutes/results?from=-1M"],
  ]) {
    const reply = await api.request(method, path, body);
    expect([reply.status, reply.body.message]).toEqual([400, expect.stringMatching(months)]);
  }
});

test("a self-join that can never match is refused, as a query and as a subscription", async () => {
  await api.query("levels", "SELECT site, AVG(v) AS v FROM tanks GROUP BY site WINDOW 1m");
  const sql = "SELECT a.v - b.v AS rise FROM levels a JOIN levels b ON a.site = b.site AND a.time = b.time + 60000";
  const error = refusal(/never match.*x - LAG\(x\)/);
  expect(await api.request("PUT", "/v1/queries/rises", { sql })).toMatchObject({ status: 400, body: error });
  expect((await api.subscribe({ sql })).frames).toMatchObject([error]);
});
