import { describe, expect, test } from "vitest";
import { limits } from "../../../core/protocol/limits.ts";
import { serve } from "../../support/cli.ts";
import { directoryWith } from "../../support/fixtures.ts";
import { Api, token as admin, eventually, useServer } from "../../support/server.ts";

const api = useServer();
const issue = (grant) => api.ok("POST", "/v1/tokens", grant);
const as = ({ token }) => ({ authorization: `Bearer ${token}` });
const closed = (client) => client.results().filter((result) => result.closed);
const oslo = "site = 'oslo'";
const readings = [
  { source: "a", time: 1, site: "oslo", v: 1 },
  { source: "b", time: 2, site: "oslo", v: 3 },
  { source: "c", time: 3, site: "bergen", v: 100, secret_recipe: "x" },
  { source: "d", time: 4, v: 1000 },
];

describe("issuing", () => {
  test("a token is shown once, listed without its text, and gone once revoked", async () => {
    const grant = { name: "one", write: ["a"], read: ["b"], queries: ["c"], source: "s7", where: oslo, region: "weur" };
    const { token, ...listed } = await issue({ ...grant, expiresIn: "30d" });
    expect(listed).toMatchObject(grant);
    expect(Date.parse(listed.expiresAt) - Date.parse(listed.createdAt)).toBe(30 * 86_400_000);
    expect((await api.ok("GET", "/v1/tokens")).tokens).toEqual([listed]);
    await api.ok("DELETE", `/v1/tokens/${listed.id}`);
    expect(await api.ok("GET", "/v1/tokens")).toEqual({ tokens: [], next: null });
    for (const id of [listed.id, token, "__proto__"])
      expect((await api.request("DELETE", `/v1/tokens/${id}`)).body.code).toBe("token_not_found");
  });

  test("the list comes in pages, oldest first, and goes on after a token that has been revoked", async () => {
    const ids = [];
    for (let count = 0; count < 5; count++) ids.push((await issue({})).id);
    const page = async (search) => {
      const { tokens, next } = await api.ok("GET", `/v1/tokens?${search}`);
      return { ids: tokens.map(({ id }) => id), next };
    };
    expect(await page("")).toEqual({ ids, next: null });
    const first = await page("limit=2");
    expect(first).toEqual({ ids: ids.slice(0, 2), next: expect.any(String) });
    await api.ok("DELETE", `/v1/tokens/${ids[1]}`);
    expect(await page(`limit=3&after=${first.next}`)).toEqual({ ids: ids.slice(2), next: null });
    for (const search of ["limit=0", "limit=5001", "after=keyring"])
      expect((await api.request("GET", `/v1/tokens?${search}`)).body.code).toBe("invalid_parameter");
  });

  test.each([
    [{ write: "air" }, "write must be a list of names"],
    [{ read: ["*"] }, "read must be a list of names"],
    [{ admin: true }, 'Unknown key "admin"'],
    [{ source: "" }, "source must be a source's id"],
    [{ region: "mars" }, "region must be one of"],
    [{ expiresIn: 30 }, "expiresIn must be a duration"],
    [{ where: "" }, "found the end"],
    [{ where: "a = 1) OR (TRUE" }, 'Unexpected ")"'],
    [{ where: "AVG(v) > 1" }, "one reading at a time"],
    [{ where: "time > 'noon'" }, "is not a time"],
    [{ name: "é".repeat(limits.tokenBytesMax / 2) }, `${limits.tokenBytesMax} bytes`],
  ])("a mistake is named (%#)", async (grant, message) => {
    const { status, body } = await api.request("POST", "/v1/tokens", grant);
    expect([status, body.message]).toEqual([400, expect.stringContaining(message)]);
  });

  test("the largest token works in a header and in a URL", async () => {
    await api.stream("large");
    const { token } = await issue({ write: ["large"], read: ["large"], where: `v != '${"é".repeat(2000)}'` });
    const client = await api.subscribe({ token, sql: "SELECT v FROM large" });
    await api.send("large", { v: "e" }, as({ token }));
    await eventually(() => expect(client.readings()).toMatchObject([{ v: "e" }]));
  });

  test("it is taken in every way that the admin token is", async () => {
    const { token } = await issue({ write: ["ways"] });
    const ways = [
      ["/write?db=ways", `Token ${token}`],
      ["/write?db=ways", `Basic ${btoa(`me:${token}`)}`],
      [`/write?db=ways&token=${token}`, ""],
      [`/write?db=ways&u=me&p=${token}`, ""],
    ];
    for (const [url, authorization] of ways)
      expect((await api.request("POST", url, "m v=1", { authorization })).status).toBe(204);
  });

  test("changing the admin token leaves issued tokens valid, and revoked ones revoked", async () => {
    const [data, server] = [directoryWith(), new Api()];
    const start = (token) => serve(["--port", "0", "--data", data], { env: { BRIDGENET_TOKEN: token } });
    const first = await start(admin);
    server.url = first.url;
    const kept = await server.ok("POST", "/v1/tokens", { write: ["s"] });
    const revoked = await server.ok("POST", "/v1/tokens", { write: ["s"] });
    await server.ok("DELETE", `/v1/tokens/${revoked.id}`);
    first.signalGroup("SIGKILL");
    await first.ended;

    server.url = (await start("another-admin-token")).url;
    const statusWith = async (bearer) =>
      (await server.request("POST", "/v1/streams/s/readings", {}, as(bearer))).status;
    expect(await Promise.all([kept, revoked, { token: admin }].map(statusWith))).toEqual([200, 401, 401]);
  });
});

describe("writing", () => {
  test.each([
    ["/v1/streams/forced/readings?source=url", '{"source": "body", "v": 1}'],
    ["/v1/streams/forced/readings?sourceField=id&tag.source=tag", "id,v\nbody,1"],
    ["/v1/streams/forced/readings", '[{"bn": "body", "n": "v", "v": 1}]'],
    ["/api/v2/write?bucket=forced", "m,source=body,host=h v=1"],
  ])("its source overrides %s %s", async (url, body) => {
    const client = await api.subscribe({ sql: "SELECT * FROM forced" });
    await api.ok("POST", url, body, as(await issue({ write: ["forced"], source: "s7" })));
    await eventually(() => expect(client.readings()).toMatchObject([{ source: "s7", v: 1 }]));
  });

  test("two sources' tokens do not cancel each other by an Idempotency-Key", async () => {
    for (const source of ["one", "two"]) {
      const headers = { ...as(await issue({ write: ["keyed"], source })), "idempotency-key": "1" };
      expect(await api.send("keyed", { v: 1 }, headers)).toMatchObject({ accepted: 1 });
    }
  });

  test("its region goes before the URL's", async () => {
    const bearer = await issue({ write: ["far"], read: ["far"], region: "apac" });
    await api.ok("POST", "/v1/streams/far/readings?region=weur", { v: 1 }, as(bearer));
    expect((await api.ok("GET", "/v1/streams/far/tree")).rendezvous.region).toBe("apac");
    const client = await api.subscribe({ token: bearer.token, sql: "SELECT * FROM far", region: "weur" });
    expect(client.cursor()).toContain(".apac.");
  });

  test("a first write makes a stream with the defaults, whatever its URL says, and a refused one leaves no trace", async () => {
    const bearer = await issue({ write: ["made"], region: "oc" });
    const url = "/v1/streams/made/readings?sourceField=id&timeField=false&clock=manual&lateness=1d&region=oc";
    await api.ok("POST", url, { id: "a" }, as(bearer));
    const { settings } = await api.stream("plain");
    expect((await api.ok("GET", "/v1/streams/made")).settings).toEqual(settings);
    for (const stream of ["plain", "absent"])
      expect((await api.request("POST", `/v1/streams/${stream}/readings`, "{", as(bearer))).status).toBe(403);
    expect((await api.ok("GET", "/v1/streams/plain")).refused).toEqual([]);
    expect((await api.request("GET", "/v1/streams/absent")).status).toBe(404);
  });
});

describe("reading", () => {
  test("`where` is ANDed into raw readings and ad-hoc SQL, beside others who ask the same", async () => {
    await api.stream("sites", { clock: "manual" });
    const bearers = [{ token: admin }, await issue({ read: ["sites"], where: `${oslo} OR v < 0 -- ours` })];
    bearers.push(await issue({ read: ["sites"], where: "site != 'oslo'" }));
    const watch = (sql) => Promise.all(bearers.map(({ token }) => api.subscribe({ token, sql })));
    const raw = await watch("SELECT v, 'oslo' AS site FROM sites WHERE v > 1 OR TRUE; -- all");
    const sums = await watch("SELECT SUM(v) AS total FROM sites WINDOW 1m");
    await api.send("sites", readings);
    await api.seal("sites", 60_000);
    await eventually(() => {
      expect(raw.map((client) => client.readings().map(({ v }) => v))).toEqual([[1, 3, 100, 1000], [1, 3], [100]]);
      expect(sums.map(closed)).toMatchObject([
        [{ readingCount: 4, rows: [{ total: 1104 }] }],
        [{ readingCount: 2, rows: [{ total: 4 }] }],
        [{ readingCount: 1, rows: [{ total: 100 }] }],
      ]);
    });
  });

  test("of a named query it sees its rows, and no total over the others", async () => {
    await api.stream("grouped", { clock: "manual", maxGroups: 2 });
    await api.query("bySite", "SELECT site AS place, SUM(v) AS total FROM grouped GROUP BY site WINDOW 1m");
    const bearer = await issue({ queries: ["bySite"], where: oslo });
    const whole = await api.subscribe({ query: "bySite" });
    const own = await api.subscribe({ token: bearer.token, query: "bySite" });
    const widened = await api.subscribe({ token: bearer.token, query: "bySite", where: "total > 0 OR TRUE" });
    await api.send("grouped", [...readings.slice(0, 3), { time: 5, site: "paris", v: 7 }]);
    await api.seal("grouped", 60_000);
    await eventually(() => expect([whole, own, widened].map((client) => closed(client).length)).toEqual([1, 1, 1]));

    const [{ other, ...result }] = closed(whole);
    expect([other.total, result.readingCount, result.rows.length]).toEqual([7, 4, 2]);
    const seen = [
      ...closed(own),
      ...closed(widened),
      await api.ok("GET", "/v1/queries/bySite/latest", undefined, as(bearer)),
      ...(await api.ok("GET", "/v1/queries/bySite/results", undefined, as(bearer))).results,
    ];
    expect(seen).toEqual(Array(4).fill({ ...result, readingCount: null, rows: [{ place: "oslo", total: 4 }] }));
    expect(JSON.stringify([own.frames, widened.frames])).not.toMatch(/bergen|"other"|"readingCount":\d/);
  });

  test.each([
    ["SELECT SUM(v) FROM unfit WINDOW 1m", 'group by and select "site"'],
    ["SELECT site, SUM(v) AS total FROM unfit GROUP BY site WINDOW 1m ORDER BY total LIMIT 3", "LIMIT"],
  ])("%s is 403 in every way of reading it", async (sql, reason) => {
    await api.query("unfitQuery", sql);
    const bearer = await issue({ queries: ["unfitQuery"], where: oslo });
    const body = { code: "forbidden", message: expect.stringContaining(reason) };
    for (const url of ["queries/unfitQuery/latest", "queries/unfitQuery/results", "subscribe?query=unfitQuery"])
      expect(await api.request("GET", `/v1/${url}`, undefined, as(bearer))).toMatchObject({ status: 403, body });
    expect((await api.subscribe({ token: bearer.token, query: "unfitQuery" })).frames).toMatchObject([body]);
  });

  test("results of earlier SQL are withheld, since its columns may have meant something else", async () => {
    await api.stream("renamed", { clock: "manual" });
    await api.query("changing", "SELECT 'oslo' AS site, SUM(v) AS total FROM renamed WINDOW 1m");
    await api.send("renamed", readings);
    await api.seal("renamed", 60_000);
    const sql = "SELECT site, SUM(v) AS total FROM renamed GROUP BY site WINDOW 1m";
    await api.ok("PUT", "/v1/queries/changing", { sql, backfill: "none" });
    const bearer = await issue({ queries: ["changing"], where: oslo });
    expect(await api.results("changing")).toMatchObject([{ rows: [{ site: "oslo", total: 1104 }] }]);
    expect((await api.ok("GET", "/v1/queries/changing/results", undefined, as(bearer))).results).toEqual([]);
    expect(await api.ok("GET", "/v1/queries/changing/latest", undefined, as(bearer))).toBe(null);
  });

  test("warnings name fields only to those who may read every reading", async () => {
    await api.stream("fields", { clock: "manual" });
    await api.query("misspelt", "SELECT site, MAX(secret_recip) AS most FROM fields GROUP BY site WINDOW 1m");
    await api.send("fields", readings);
    await api.seal("fields", 60_000);
    const warningsOf = async (grant, interest) =>
      (await api.subscribe({ token: (await issue(grant)).token, ...interest })).frames[0].warnings;
    const sql = "SELECT secret_recip FROM fields";
    expect(await warningsOf({ read: ["fields"] }, { sql })).toEqual([expect.stringContaining("secret_recipe")]);
    expect(await warningsOf({ read: ["fields"], where: oslo }, { sql })).toEqual([]);
    expect(await warningsOf({ queries: ["misspelt"] }, { query: "misspelt" })).toEqual([]);
  });

  test("another's cursor gives a gap and none of their readings, and its own resumes", async () => {
    await api.stream("resumed", { clock: "manual" });
    const [sql, { token }] = ["SELECT * FROM resumed", await issue({ read: ["resumed"], where: oslo })];
    const cursors = [(await api.subscribe({ sql })).cursor(), (await api.subscribe({ sql, token })).cursor()];
    await api.send("resumed", readings);
    const own = await api.subscribe({ sql, token, cursor: cursors[1] });
    await eventually(() => expect(own.readings().map(({ v }) => v)).toEqual([1, 3]));
    const borrowed = await api.subscribe({ sql, token, cursor: cursors[0] });
    await api.send("resumed", { time: 9, site: "oslo", v: 5 });
    await eventually(() => expect(borrowed.readings().map(({ v }) => v)).toEqual([5]));
    expect(borrowed.gapsAndErrors()).toMatchObject([{ type: "gap" }]);
  });

  test("scopes hold for frames as for the URL, which cannot claim others, and no stream is made", async () => {
    await api.stream("closed");
    const { token } = await issue({ read: ["unmade"] });
    const admission = JSON.stringify({ pass: { read: ["closed"], queries: [] }, ageMs: 0 });
    await expect(api.subscribe({ token, admission })).rejects.toThrow("400");
    const client = await api.subscribe({ token });
    for (const id of ["closed", "unheard-of", "unmade"])
      client.send({ type: "subscribe", id, sql: `SELECT * FROM ${id}` });
    await eventually(() =>
      expect(Object.fromEntries(client.frames.map(({ id, code }) => [id, code]))).toEqual({
        closed: "forbidden",
        "unheard-of": "forbidden",
        unmade: "stream_not_found",
      }),
    );
    expect((await api.request("GET", "/v1/streams/unmade")).status).toBe(404);
  });
});

test("revocation ends an idle WebSocket and an event stream, and leaves other tokens' sockets open", async () => {
  await api.stream("ending");
  const sql = "SELECT * FROM ending";
  const [revoked, kept] = [await issue({ read: ["ending"] }), await issue({ read: ["ending"] })];
  const [subscribed, idle] = [
    await api.subscribe({ token: revoked.token, sql }),
    await api.subscribe({ token: revoked.token }),
  ];
  const staying = await api.subscribe({ token: kept.token, sql });
  const events = await fetch(api.subscribeUrl({ token: revoked.token, sql }));
  await api.ok("DELETE", `/v1/tokens/${revoked.id}`);

  expect(await Promise.all([subscribed.closed, idle.closed])).toEqual([4001, 4001]);
  expect(subscribed.gapsAndErrors()).toMatchObject([{ id: "default", code: "unauthorized" }]);
  expect(await events.text()).toContain("That token has been revoked.");
  await api.send("ending", { v: 1 });
  await eventually(() => expect(staying.readings()).toMatchObject([{ v: 1 }]));
});

test("a token that is sent in the wrong place is in no error, refused request or log", async () => {
  const running = await serve(["--port", "0", "--data", directoryWith()], { env: { BRIDGENET_TOKEN: admin } });
  const server = new Api(running.url);
  await server.stream("s");
  const { token } = await server.ok("POST", "/v1/tokens", { write: ["s"] });
  const replies = [];
  for (const [bearer, stray] of [
    [admin, admin],
    [admin, token],
    [token, token],
  ]) {
    for (const [method, url, body] of [
      ["GET", `/v1/limits&token=${stray}`],
      ["POST", `/v1/streams/s&token=${stray}/readings`, "{}"],
      ["POST", `/v1/streams/s/readings?token=${stray}`, "{"],
      ["POST", `/write?db=s&precision=s%3Ftoken=${stray}`, "m v=1"],
      ["POST", "/write?db=s", `m,host=a v=${stray}`],
      ["POST", "/v1/streams/s/readings", { source: "a", time: stray }],
      ["PUT", "/v1/streams/s", { [stray]: 1 }],
      ["GET", `/v1/queries/${stray}/latest`],
    ]) {
      const reply = await server.request(method, url, body, as({ token: bearer }));
      expect(reply.status, url).toBeGreaterThanOrEqual(400);
      replies.push(reply.body);
    }
    replies.push(await server.ok("GET", "/v1/streams/s/sources/a"));
  }
  const { refused } = await server.ok("GET", "/v1/streams/s");
  expect(JSON.stringify(refused)).toContain("[token]");
  const told = JSON.stringify([replies, refused, running.stderr, running.stdout.split("\n").slice(1)]);
  for (const secret of [admin, token.slice(0, 16), token.slice(-16)]) expect(told).not.toContain(secret);
});

test("a page on any origin may use a token, and read why it was refused", async () => {
  await api.query("open", "SELECT COUNT(*) FROM paged WINDOW 1m");
  const headers = { origin: "https://example.com", ...as(await issue({ queries: ["open"] })) };
  const asked = {
    "access-control-request-method": "POST",
    "access-control-request-headers": "authorization, idempotency-key",
  };
  const preflight = await fetch(`${api.url}/v1/streams/paged/readings`, { method: "OPTIONS", headers: asked });
  expect(preflight.headers.get("access-control-allow-headers")).toBe("authorization, idempotency-key");
  for (const [url, status] of [
    ["queries/open/latest", 200],
    ["subscribe?query=open", 200],
    ["queries/open", 403],
  ]) {
    const response = await fetch(`${api.url}/v1/${url}`, { headers });
    await response.body.cancel();
    expect([response.status, response.headers.get("access-control-allow-origin")]).toEqual([status, "*"]);
  }
});
