import { expect, test } from "vitest";
import { limits } from "../../../core/protocol/limits.ts";
import { Random } from "../../../sim/platform/random.ts";
import { restartableServer } from "../../support/cli.ts";
import { eventually, useServer } from "../../support/server.ts";
import { places, T } from "../traffic.ts";

const api = useServer();
const minute = 60_000;
const closed = (results) => results.filter((result) => result.closed);
const rowsOf = (results) => results.map(({ rows }) => rows);

/** For each name, a query that totals `v` by city, over a stream `NAME_raw` in a region of its own. */
async function totals(names, { settings = { clock: "manual" }, window = "1m", server = api } = {}) {
  for (const [index, name] of names.entries()) {
    await server.stream(`${name}_raw`, { ...settings, region: places[2 * index] });
    await server.query(name, `SELECT city, SUM(v) AS total FROM ${name}_raw GROUP BY city WINDOW ${window}`);
  }
  const send = (name, time, byCity) =>
    server.send(
      `${name}_raw`,
      Object.entries(byCity).map(([city, v]) => ({ source: city, time, city, v })),
    );
  const seal = (through) => Promise.all(names.map((name) => server.seal(`${name}_raw`, through)));
  return { send, seal };
}

const joinOf = (left, right) =>
  `SELECT city, l.total + r.total AS total FROM ${left} l JOIN ${right} r USING (city) ORDER BY city`;

test("a join is revised by a late reading, in its history and for its subscribers", async () => {
  const settings = { wait: "0s", epoch: "100ms" };
  const { send } = await totals(["cars", "smog"], { settings, window: "1s" });
  await api.query("both", joinOf("cars", "smog"));
  const client = await api.subscribe({ query: "both" });
  const start = Math.ceil(Date.now() / 1000) * 1000 + 1000;
  await send("cars", start, { oslo: 1, rome: 2, bern: 3 });
  await send("smog", start, { oslo: 10, rome: 20 });
  const settledOn = (rows) =>
    eventually(async () => {
      const history = await api.results("both");
      expect(history).toMatchObject([{ start: new Date(start).toISOString(), complete: true, rows }]);
      expect(client.results()).toContainEqual(history[0]);
      return history[0].revision;
    });
  const joined = [
    { city: "oslo", total: 11 },
    { city: "rome", total: 22 },
  ];
  const revision = await settledOn(joined);

  await send("smog", start + 1, { bern: 30 });
  expect(await settledOn([{ city: "bern", total: 33 }, ...joined])).toBe(revision + 1);
  expect(client.gapsAndErrors()).toEqual([]);
});

test("UNION ALL waits for both inputs, and keeps equal rows", async () => {
  const { send, seal } = await totals(["east", "west"]);
  await api.query("coasts", "SELECT city, total FROM east UNION ALL SELECT city, total FROM west ORDER BY total");
  await send("east", T, { oslo: 1, rome: 5 });
  await api.seal("east_raw", T + minute);
  expect(await api.results("coasts")).toEqual([]);
  await send("west", T, { oslo: 1 });
  await seal(T + minute);
  const oslo = { city: "oslo", total: 1 };
  expect(rowsOf(await api.results("coasts"))).toEqual([[oslo, oslo, { city: "rome", total: 5 }]]);
});

test("a roll-up gathers minutes into longer windows", async () => {
  const { send, seal } = await totals(["rain"]);
  await api.query("rain_5m", "SELECT city, SUM(total) AS total, COUNT(*) AS wet FROM rain GROUP BY city WINDOW 5m");
  for (const index of [0, 1, 4, 5]) await send("rain", T + index * minute, { oslo: 2 ** index });
  await seal(T + 9 * minute);
  expect(rowsOf(await api.results("rain_5m"))).toEqual([[{ city: "oslo", total: 19, wet: 3 }]]);
  await seal(T + 10 * minute);
  expect(await api.ok("GET", "/v1/queries/rain_5m/latest?closed=true")).toMatchObject({
    start: "2020-01-01T00:05:00.000Z",
    end: "2020-01-01T00:10:00.000Z",
    rows: [{ total: 32, wet: 1 }],
  });
});

test("explain shows the plan, its placement, the plans that lost, and what is shared", async () => {
  const names = ["a", "b", "c"];
  const { send, seal } = await totals(names);
  for (const name of names) await send(name, T, { oslo: 1, rome: 2 });
  await seal(T + minute);
  const explain = (name) => api.ok("GET", `/v1/queries/${name}/explain`);
  const queriesIn = (steps) => steps.flatMap((step) => (step.kind === "query" ? step : queriesIn(step.inputs)));

  await api.query("abc", "SELECT city FROM a JOIN b USING (city) JOIN c USING (city) WHERE c.total > 1");
  const { cost, measured, losers, placement, shared } = await explain("abc");
  expect([measured, shared]).toEqual([true, []]);
  expect(losers.length).toBeGreaterThan(1);
  expect(Math.min(...losers.map((loser) => loser.cost))).toBeGreaterThanOrEqual(cost);
  expect(queriesIn(placement.inputs).sort((left, right) => left.name.localeCompare(right.name))).toMatchObject([
    { name: "a", region: "wnam", filter: null },
    { name: "b", region: "weur", filter: null },
    { name: "c", region: "apac", filter: expect.stringContaining("> 1") },
  ]);

  await api.query("ab", joinOf("a", "b"));
  await api.query("ba", "SELECT MAX(b.total) AS most FROM b JOIN a ON a.city = b.city");
  expect((await explain("ba")).shared).toMatchObject([{ kind: "join", of: expect.arrayContaining(["a", "b"]) }]);

  await api.query("a_top", "SELECT city, SUM(v) AS total FROM a_raw GROUP BY city WINDOW 1m LIMIT 1");
  expect(await explain("a_top")).toMatchObject({ losers: [], shared: [{ kind: "fold", with: ["a"] }] });
  expect((await api.request("GET", "/v1/queries/absent/explain")).status).toBe(404);
});

test("a cycle is refused, and so is a change that would break a reader", async () => {
  await totals(["base", "side"]);
  await api.query("middle", joinOf("base", "side"));
  await api.query("top", "SELECT * FROM middle");
  const put = (name, sql) => api.request("PUT", `/v1/queries/${name}`, { sql });
  expect(await put("base", "SELECT * FROM top")).toMatchObject({
    status: 400,
    body: { code: "cycle", message: expect.stringContaining("base → top → middle → base"), line: 1, column: 15 },
  });
  expect(await put("namesake", "SELECT COUNT(*) FROM namesake WINDOW 1m")).toMatchObject({
    status: 409,
    body: { code: "name_taken", message: expect.stringContaining("which is the stream that it reads") },
  });

  for (const reply of [
    await api.request("DELETE", "/v1/queries/base"),
    await api.request("DELETE", "/v1/streams/base_raw"),
    await put("base", "SELECT city, SUM(v) AS renamed FROM base_raw GROUP BY city WINDOW 1m"),
    await put("base", "SELECT city, SUM(v) AS total FROM base_raw GROUP BY city WINDOW 2m"),
  ])
    expect(reply).toMatchObject({ status: 409, body: { code: "in_use", message: expect.stringContaining("middle") } });
  expect((await put("base_raw", "SELECT * FROM side")).status).toBe(409);

  for (const name of ["top", "middle", "base"])
    expect((await api.request("DELETE", `/v1/queries/${name}`)).status).toBe(204);
});

test("one socket follows a named join, and SQL over queries, open and closed", async () => {
  const { send, seal } = await totals(["sun", "wind"], { settings: { clock: "manual", epoch: "100ms" } });
  await api.query("power", joinOf("sun", "wind"));
  const client = await api.subscribe();
  client.send({ type: "subscribe", id: "named", query: "power", where: "city = 'oslo'" });
  client.send({ type: "subscribe", id: "sql", sql: joinOf("sun", "wind").replace("+", "*") });
  await eventually(() => expect(client.frames.map(({ type }) => type)).toEqual(["subscribed", "subscribed"]));

  await send("sun", T, { oslo: 2, rome: 9 });
  await send("wind", T, { oslo: 3 });
  const shows = (state) =>
    eventually(() => {
      expect(client.results("named").at(-1)).toMatchObject({ ...state, rows: [{ city: "oslo", total: 5 }] });
      expect(client.results("sql").at(-1)).toMatchObject({ ...state, rows: [{ city: "oslo", total: 6 }] });
    });
  await shows({ closed: false, revision: 0 });
  await seal(T + minute);
  await shows({ closed: true, revision: 1 });
  expect([closed(client.results()).length, client.gapsAndErrors()]).toEqual([2, []]);
});

test("a token reads a query over queries by its name alone, and not through a `where`", async () => {
  const { send, seal } = await totals(["left", "right"]);
  await api.query("pair", joinOf("left", "right"));
  for (const name of ["left", "right"]) await send(name, T, { oslo: 1 });
  await seal(T + minute);
  const issue = async (grant) => (await api.ok("POST", "/v1/tokens", grant)).token;
  const get = (path, token) => api.request("GET", path, undefined, { authorization: `Bearer ${token}` });
  const rows = [{ city: "oslo", total: 2 }];

  const token = await issue({ queries: ["pair"] });
  expect((await get("/v1/queries/pair/results", token)).body.results).toMatchObject([{ rows }]);
  const client = await api.subscribe({ query: "pair", token });
  await eventually(() => expect(client.results()).toMatchObject([{ rows }]));
  expect((await get("/v1/queries/left/results", token)).status).toBe(403);
  expect((await api.subscribe({ sql: "SELECT * FROM pair", token })).frames).toMatchObject([{ code: "forbidden" }]);

  const narrowed = await issue({ queries: ["pair"], where: "city = 'oslo'" });
  for (const path of ["/v1/queries/pair/results", "/v1/queries/pair/latest", "/v1/subscribe?query=pair"])
    expect((await get(path, narrowed)).status, path).toBe(403);
});

test("history, a join that waits and half a roll-up survive a crash, and a subscriber resumes", async () => {
  const server = await restartableServer();
  const { send, seal } = await totals(["p", "q"], { server });
  await server.query("pq", joinOf("p", "q"));
  await server.query("pq_2m", "SELECT SUM(total) AS total FROM pq WINDOW 2m");
  for (const name of ["p", "q"]) await send(name, T, { oslo: 1 });
  await seal(T + minute);
  await send("p", T + minute, { oslo: 10 });
  await server.seal("p_raw", T + 2 * minute);
  const before = await server.results("pq");
  const client = await server.subscribe({ query: "pq" });
  await eventually(() => expect(client.results()).toMatchObject([{ start: before[0].end, closed: false }]));

  await server.kill();
  await server.start();
  expect(await server.results("pq")).toEqual(before);
  await send("q", T + minute, { oslo: 20 });
  await seal(T + 2 * minute);
  const after = await server.results("pq");
  expect(rowsOf(after)).toEqual([[{ city: "oslo", total: 2 }], [{ city: "oslo", total: 30 }]]);
  expect(await server.results("pq_2m")).toMatchObject([{ revision: 1, rows: [{ total: 32 }] }]);
  const resumed = await server.subscribe({ query: "pq", cursor: client.cursor() });
  await eventually(() => expect(closed(resumed.results())).toEqual([after[1]]));
  expect(resumed.gapsAndErrors()).toEqual([]);
});

test("1,000 subscriptions to the same SQL, however spaced or capitalised, cost one fold", async () => {
  await api.stream("votes", { clock: "manual" });
  const sql = "SELECT city , SUM ( v ) AS total FROM votes WHERE v > 0 GROUP BY city WINDOW 1m";
  await api.query("tally", sql);
  const random = new Random(1);
  const respelled = () =>
    sql
      .replace(/[A-Z]/g, (letter) => random.pick([letter, letter.toLowerCase()]))
      .replace(/ /g, () => random.pick([" ", "  ", "\n\t"]));
  const spellings = Array.from({ length: 1000 }, respelled);
  expect(new Set(spellings).size).toBe(1000);

  const clients = [];
  while (spellings.length > 0) {
    const client = await api.subscribe({ region: places[clients.length % 3] });
    const batch = spellings.splice(0, limits.subscriptionsPerSocketMax);
    for (const [index, spelling] of batch.entries()) client.send({ type: "subscribe", id: `s${index}`, sql: spelling });
    await eventually(() => expect(client.frames.length).toBe(batch.length));
    clients.push(client);
  }
  expect(clients.flatMap(({ frames }) => frames.map(({ type }) => type))).toEqual(Array(1000).fill("subscribed"));
  const { shared } = await api.ok("GET", "/v1/queries/tally/explain");
  expect(shared).toEqual([{ kind: "fold", with: [expect.stringMatching(/^adhoc-/)] }]);

  await api.send(
    "votes",
    [3, 4, -1].map((v) => ({ time: T, city: "oslo", v })),
  );
  await api.seal("votes", T + minute);
  const results = () => closed(clients.flatMap((client) => client.results()));
  await eventually(() => expect(results().length).toBe(1000));
  expect(rowsOf(results())).toEqual(Array(1000).fill([{ city: "oslo", total: 7 }]));
  const served = (client) => new Set(client.frames.filter(({ result }) => result?.closed).map(({ id }) => id)).size;
  expect(clients.reduce((count, client) => count + served(client), 0)).toBe(1000);
  expect(new Set(results().map(({ query }) => query))).toEqual(new Set(shared[0].with));
});

test("new and edited queries cover the past, say when they have, and keep their earlier versions", async () => {
  await api.stream("meter", { clock: "manual" });
  await api.send(
    "meter",
    [0, 1, 2].map((at) => ({ time: T + at * minute, kwh: 1 })),
  );
  await api.seal("meter", T + 120 * minute);
  const put = (name, sql, backfill?) => api.ok("PUT", `/v1/queries/${name}`, { sql, backfill });
  const backfillOf = async (name) => (await api.ok("GET", `/v1/queries/${name}`)).backfill;
  const done = (name) =>
    eventually(async () => expect(await backfillOf(name)).toMatchObject({ progress: 1, done: true }));
  const sql = "SELECT SUM(kwh) AS kwh FROM meter WINDOW 1m";
  await put("used", sql, "all");
  await put("billed", "SELECT SUM(kwh) AS kwh FROM used WINDOW 1h");
  await done("billed");
  expect(rowsOf(await api.results("billed"))).toEqual([[{ kwh: 3 }]]);

  const from = new Date(T + minute).toISOString();
  expect(await put("used", sql.replace("SUM", "10 * SUM"), from)).toMatchObject({ version: 2 });
  await done("used");
  expect((await backfillOf("used")).from).toBe(from);
  expect((await api.results("used")).map(({ version }) => version)).toEqual([1, 2, 2]);
  const earlier = await api.ok("GET", "/v1/queries/used/results?version=1&format=rows");
  expect(earlier.map(({ kwh }) => kwh)).toEqual([1, 1, 1]);
  await eventually(async () => expect(await api.results("billed")).toMatchObject([{ flags: [], rows: [{ kwh: 21 }] }]));

  await put("later", sql, "none");
  expect(await backfillOf("later")).toBeNull();
  expect((await api.request("PUT", "/v1/queries/later", { sql, backfill: "some" })).status).toBe(400);
});
