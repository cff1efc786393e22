import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { InfluxDB, Point, setLogger } from "@influxdata/influxdb-client";
import { describe, expect, test } from "vitest";
import { limits } from "../../../core/protocol/limits.ts";
import { listen } from "../../support/fixtures.ts";
import { eventually, token, useServer } from "../../support/server.ts";

const api = useServer();
const routes = ["/write?db=", "/api/v2/write?org=any&bucket=", "/api/v3/write_lp?db="];
const nanoseconds = (timeMs) => `${timeMs}000000`;
const describeStream = (stream) => api.ok("GET", `/v1/streams/${stream}`);

/** Starts a query, and returns a way to close its windows and get their rows. */
async function ask(stream, select) {
  await api.query(`${stream}.query`, `SELECT ${select} FROM ${stream} WINDOW 1d`);
  return async () => {
    await api.stream(stream, { clock: "manual" });
    await api.seal(stream, Date.now() + 2 * 86_400_000);
    return (await api.results(`${stream}.query`)).flatMap(({ rows }) => rows);
  };
}

describe.each(routes)("%s", (route) => {
  const named = (name) => `${name}${routes.indexOf(route)}`;
  const write = (target, body, headers?) => api.request("POST", route + target, body, headers);

  test("a month-old line between two good ones is 204, and all three count once", async () => {
    const stream = named("old");
    const rows = await ask(stream, "COUNT(*) AS n, SUM(v) AS total");
    const [now, old] = [Date.now(), Date.now() - 30 * 86_400_000].map(nanoseconds);
    const body = `m,host=a v=1 ${now}\nm,host=a v=10 ${old}\nm,host=b v=2 ${now}\n`;
    expect(await write(stream, body)).toMatchObject({ status: 204, body: undefined });
    expect(await write(`${stream}/autogen&rp=any`, gzipSync(body))).toMatchObject({ status: 204 });
    expect(await rows()).toEqual([
      { n: 1, total: 10 },
      { n: 2, total: 3 },
    ]);
  });

  test("a bad line is a partial write, which keeps the others and is listed with the stream", async () => {
    const stream = named("partial");
    const { status, body } = await write(
      stream,
      `m v=1\nm v=NaN\nm v=3 ${nanoseconds(Date.now() + 86_400_000)}\nm v=4`,
    );
    expect([status, body.code]).toEqual([400, "partial_write"]);
    expect(body.message).toMatch(/^partial write: 2 of 4 points rejected; line 2: .*NaN/);
    expect(body.problems.map(({ code }) => code)).toEqual(["bad_line", "future_time"]);
    expect(body.error).toBe(route.includes("v2") ? undefined : body.message);
    expect(await describeStream(stream)).toMatchObject({
      counters: { accepted: 2, rejected: 2 },
      refused: [{ status: 400, message: body.message }],
    });
  });

  test.each([
    ["nothing to write", "any", "", 204, undefined],
    ["JSON", "any", '{"v": 1}', 400, "partial_write"],
    ["no stream", "", "m v=1", 400, "invalid_parameter"],
    ["a bad name", "my bucket", "m v=1", 400, "invalid_name"],
    ["a bad precision", "any&precision=days", "m v=1", 400, "invalid_parameter"],
    ["too much", "any", gzipSync(new Uint8Array(limits.bodyBytesMax + 1)), 413, "body_too_large"],
  ])("answers %s", async (_, target, sent, status, code) => {
    const reply = await write(target, sent);
    expect([reply.status, reply.body?.code]).toEqual([status, code]);
  });

  test("an issued token writes only where it may, and as its own source", async () => {
    const stream = named("scoped");
    const issued = await api.ok("POST", "/v1/tokens", { write: [stream], source: "s7" });
    const headers = { authorization: `Token ${issued.token}` };
    expect((await write(`${stream}/rp`, "m,host=other v=1", headers)).status).toBe(204);
    expect((await write(`elsewhere/${stream}`, "m v=1", headers)).status).toBe(403);
    expect((await write(stream, "m v=1", { authorization: "Token wrong" })).status).toBe(401);
    expect((await api.ok("GET", `/v1/streams/${stream}/sources`)).sources).toMatchObject([{ id: "s7" }]);
  });
});

test("precision is nanoseconds unless given, but version 3 goes by size", async () => {
  await api.stream("units", { clock: "manual" });
  const watcher = await api.subscribe({ sql: "SELECT * FROM units" });
  const [v1, v2, v3] = routes.map((route) => `${route}units`);
  const targets = [
    [v1, 0.12],
    [v2, 0.12],
    [v3, 120_000_000],
    [`${v1}&precision=`, 0.12],
    [`${v1}&precision=u`, 120],
    [`${v1}&precision=m`, 120_000 * 60_000],
    [`${v1}&precision=h`, 120_000 * 3_600_000],
    [`${v2}&precision=ms`, 120_000],
    [`${v2}&precision=s`, 120_000_000],
    [`${v3}&precision=microsecond`, 120],
  ];
  for (const [index, [target]] of targets.entries()) await api.ok("POST", target, `m index=${index} 120000`);
  await eventually(() => expect(watcher.readings()).toHaveLength(targets.length));
  const times = watcher.readings().map(({ index, time }) => [index, Date.parse(time)]);
  expect(times.sort()).toEqual(targets.map(([, timeMs], index) => [index, Math.floor(timeMs)]));
});

test("seconds sent with no precision are rejected, and the source says why", async () => {
  const reply = await api.request("POST", "/write?db=seconds", `m,host=a v=1 ${Math.floor(Date.now() / 1000)}`);
  expect(reply).toMatchObject({ status: 400, body: { code: "partial_write" } });
  const { lastProblem } = await api.ok("GET", "/v1/streams/seconds/sources/a");
  expect(lastProblem).toMatchObject({ code: "unset_clock", message: expect.stringContaining("precision") });
});

test("with accept_partial=false, a bad line keeps the others out", async () => {
  await api.stream("whole");
  const reply = await api.request("POST", "/api/v3/write_lp?db=whole&accept_partial=false", "m v=1\nm v=");
  expect(reply).toMatchObject({ status: 400, body: { error: expect.stringContaining("line 2") } });
  expect((await describeStream("whole")).counters.accepted).toBe(0);
});

test("an integer, a float and a text under one name are all taken, and the query warns", async () => {
  const rows = await ask("mixed", "AVG(t) AS mean, COUNT(*) AS n");
  const body = 'm t=20i\nm t=21.5\nm t="err"';
  const form = { "content-type": "application/x-www-form-urlencoded" };
  expect(await api.send("mixed", body, form)).toMatchObject({ accepted: 3, rejected: 0, problems: [] });
  expect(await rows()).toEqual([{ mean: 20.75, n: 3 }]);
  expect((await api.ok("GET", "/v1/queries/mixed.query")).warnings).toEqual([expect.stringMatching(/\bt\b.*text/)]);
});

test("/ping needs no token", async () => {
  const ping = await fetch(`${api.url}/ping`);
  expect([ping.status, ping.headers.has("x-influxdb-version")]).toEqual([204, true]);
  expect((await fetch(`${api.url}/ping`, { method: "HEAD" })).status).toBe(204);
  const verbose = await fetch(`${api.url}/ping?verbose=true`);
  expect([verbose.status, await verbose.json()]).toEqual([200, { version: ping.headers.get("x-influxdb-version") }]);
});

test("CREATE DATABASE succeeds and makes nothing; other statements are refused", async () => {
  const done = { status: 200, body: { results: [{ statement_id: 0 }] } };
  expect(await api.request("POST", "/query", "q=CREATE+DATABASE+%22made%22")).toMatchObject(done);
  expect(await api.request("GET", "/query?q=create database made with duration 1d;")).toMatchObject(done);
  expect((await api.request("GET", "/v1/streams/made")).status).toBe(404);
  for (const statement of ["SELECT * FROM m", "CREATE DATABASE a; DROP DATABASE a", ""]) {
    const refused = { status: 400, body: { code: "unsupported_query" } };
    expect(await api.request("POST", `/query?q=${statement}`)).toMatchObject(refused);
  }
});

test("InfluxData's client writes gzipped through lost replies and overload, and each point counts once", async () => {
  const rows = await ask("client", "COUNT(*) AS n, SUM(v) AS total, COUNT(DISTINCT source) AS sources");
  const retried = [];
  setLogger({ warn: (_, error) => retried.push(error.statusCode ?? error.code), error: () => {} });
  const encodings = [];
  const proxy = await listen(async (request, response) => {
    const { authorization, "content-encoding": encoding } = request.headers;
    const turn = encodings.push(encoding);
    const body = await buffer(request);
    if (turn === 2) return response.writeHead(429, { "retry-after": "1" }).end();
    const { status } = await api.request("POST", request.url, body, { authorization, "content-encoding": encoding });
    if (turn === 1) return response.destroy();
    return response.writeHead(turn === 3 ? 503 : status).end();
  });
  const now = Date.now();
  const pointOf = (v) =>
    new Point("air quality")
      .tag("host", `s ${v % 50}`)
      .intField("v", v)
      .stringField("note", 'a "b"\n')
      .timestamp(new Date(now));

  for (const [url, from] of [
    [proxy.url, 0],
    [api.url, 3000],
  ]) {
    const taken = [];
    const options = {
      minRetryDelay: 10,
      retryJitter: 0,
      writeSuccess: (lines) => taken.push(...lines),
    };
    const writer = new InfluxDB({ url, token }).getWriteApi("org", "client", "ns", options);
    writer.writePoints(Array.from({ length: 3000 }, (_, index) => pointOf(from + index)));
    await eventually(() => expect(taken).toHaveLength(3000));
    await writer.close();
  }
  expect(retried.sort()).toEqual([429, 503, "ECONNRESET"]);
  expect(encodings).toEqual(Array(6).fill("gzip"));
  expect(await rows()).toEqual([{ n: 6000, total: (5999 * 6000) / 2, sources: 50 }]);
  expect((await describeStream("client")).counters).toMatchObject({ accepted: 6000, duplicate: 2000 });
});
