import { createHmac } from "node:crypto";
import { text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { restartableServer } from "../../support/cli.ts";
import { listen } from "../../support/fixtures.ts";
import { eventually, useServer } from "../../support/server.ts";
import { listenTo } from "../matcher/event-source.ts";
import { T } from "../traffic.ts";

const api = useServer();
const minute = 60_000;
const iso = (time) => new Date(time).toISOString();
const statusOf = (name, server = api) => server.ok("GET", `/v1/alerts/${name}`);
const storyOf = (changes) => changes.map(({ state, group }) => [state, ...Object.values(group)].join(" "));

/** Records each request, and leaves the reply to `answer`. */
async function startReceiver(answer = (response) => response.end()) {
  const receiver = { attempts: [], answer };
  const { url } = await listen(async (request, response) => {
    receiver.attempts.push({ path: request.url, headers: request.headers, body: await text(request) });
    receiver.answer(response);
  });
  /** One message for each id. Throws unless every attempt is signed, and all attempts with one id are the same. */
  const messages = (secret) => {
    const byId = new Map();
    for (const { headers, body } of receiver.attempts) {
      const message = new Webhook(secret).verify(body, headers);
      expect(byId.get(headers["webhook-id"]) ?? message).toEqual(message);
      byId.set(headers["webhook-id"], message);
    }
    return [...byId.values()];
  };
  return Object.assign(receiver, { url, messages });
}

/** An alert on a query of the same name, and a function that closes the next minute with one temperature and returns its end. */
async function warmthAlert(name, definition = {}, server = api) {
  await server.stream(`${name}_raw`, { clock: "manual" });
  await server.query(name, `SELECT site, AVG(temp) AS mean FROM ${name}_raw GROUP BY site WINDOW 1m`);
  const { secret } = await server.alert(name, { query: name, when: "mean > -15", ...definition });
  let time = T;
  const nextMinute = async (temp) => {
    await server.send(`${name}_raw`, { time, site: "oslo", temp });
    time += minute;
    await server.seal(`${name}_raw`, time);
    return time;
  };
  return { secret, nextMinute };
}

describe("firing", () => {
  test("a source stops, the server restarts, the source returns: one firing and one resolved", async () => {
    const [server, receiver] = [await restartableServer(), await startReceiver()];
    const { secret } = await server.alert("quiet", { stream: "fridge", silent: "2s", webhook: receiver.url });
    const story = () => storyOf(receiver.messages(secret));
    await server.send("fridge", { source: "B", temp: 1 });
    await eventually(() => expect(story()).toEqual(["firing B"]));

    await server.kill();
    await server.start();
    expect((await statusOf("quiet", server)).firing).toEqual([{ source: "B" }]);
    // When this new source fires, we know that the sources have been checked since the restart.
    await server.send("fridge", { source: "C", temp: 1 });
    await eventually(() => expect(story()).toEqual(["firing B", "firing C"]));
    await eventually(async () => {
      await server.send("fridge", { source: "B", temp: 1 });
      expect(story()).toEqual(["firing B", "firing C", "resolved B"]);
    });
  });

  test("a count fires on three readings, and resolves in a window that the wall clock closes empty", async () => {
    await api.stream("door", { wait: "0s", epoch: "100ms" });
    await api.query("openings", "SELECT COUNT(*) FROM door WINDOW 1s");
    await api.alert("draught", { query: "openings", when: "COUNT(*) > 2" });
    const client = await api.subscribe({ alert: "draught" });
    const start = Math.ceil(Date.now() / 1000) * 1000 + 1000;
    await api.send(
      "door",
      [0, 1, 2].map((offset) => ({ time: start + offset })),
    );
    await eventually(() =>
      expect(client.alerts()).toMatchObject([
        { state: "firing", row: { "COUNT(*)": 3 } },
        { state: "resolved", row: { "COUNT(*)": 0 } },
      ]),
    );
  });

  test("the window in which its query started does not alert, and a later one that is as thin does", async () => {
    await api.stream("pulse", { clock: "manual" });
    const beat = (from, to) =>
      api.send(
        "pulse",
        Array.from({ length: to - from }, (_, index) => ({ time: T + 1000 * (from + index) })),
      );
    await beat(0, 40);
    await api.query("beats", "SELECT COUNT(*) FROM pulse WINDOW 1m", "none");
    await api.alert("weak", { query: "beats", when: "COUNT(*) < 50" });
    const client = await api.subscribe({ alert: "weak" });
    await beat(40, 140);
    await api.seal("pulse", T + 3 * minute);
    expect(await api.results("beats")).toMatchObject([
      { readingCount: 20, flags: ["started_midway"] },
      { readingCount: 60, flags: [] },
      { readingCount: 20, flags: [] },
    ]);
    await eventually(() => expect(client.alerts()).toMatchObject([{ state: "firing", since: iso(T + 3 * minute) }]));
  });

  test("subscribers get its changes by WebSocket and by Server-Sent Events, and resume by cursor", async () => {
    const { nextMinute } = await warmthAlert("watched");
    const client = await api.subscribe();
    client.send({ type: "subscribe", id: "a", alert: "watched" });
    await eventually(() => expect(client.frames).toMatchObject([{ type: "subscribed", id: "a" }]));
    const events = await listenTo(api.subscribeUrl({ alert: "watched" }));
    await nextMinute(-10);
    const firing = { alert: "watched", state: "firing", group: { site: "oslo" }, row: { site: "oslo", mean: -10 } };
    for (const { alerts } of [client, events]) await eventually(() => expect(alerts()).toMatchObject([firing]));

    client.socket.terminate();
    for (const temp of [-9, -20]) await nextMinute(temp);
    const resumed = await api.subscribe({ cursor: client.cursor() });
    resumed.send({ type: "subscribe", id: "a", alert: "watched", cursor: client.cursor() });
    await eventually(() => expect(storyOf(resumed.alerts())).toEqual(["resolved oslo"]));
    await eventually(() => expect(storyOf(events.alerts())).toEqual(["firing oslo", "resolved oslo"]));

    await api.ok("DELETE", "/v1/alerts/watched");
    await eventually(() => expect(resumed.gapsAndErrors()).toMatchObject([{ code: "alert_deleted" }]));
  });
});

describe("webhooks", () => {
  test("a receiver that fails at first sees one firing and one resolved, though the server is killed", async () => {
    const server = await restartableServer();
    const receiver = await startReceiver((response) => response.writeHead(500).end());
    const { secret, nextMinute } = await warmthAlert("warm", { webhook: `${receiver.url}/hook?key=1` }, server);
    await nextMinute(-10);
    await eventually(() => expect(receiver.attempts.length).toBeGreaterThan(1));
    expect(await statusOf("warm", server)).toMatchObject({ undelivered: 1, lastDelivery: { ok: false, status: 500 } });

    await server.kill();
    const failedCount = receiver.attempts.length;
    receiver.answer = (response) => response.writeHead(204).end();
    await server.start();
    // No request has reached the server, so it is the alarm that tries again.
    await eventually(() => expect(receiver.attempts.length).toBeGreaterThan(failedCount));
    for (const temp of [-9, -20, -21]) await nextMinute(temp);
    await eventually(async () =>
      expect(await statusOf("warm", server)).toMatchObject({ firing: [], undelivered: 0, lastDelivery: { ok: true } }),
    );
    const common = { type: "alert", alert: "warm", group: { site: "oslo" }, since: iso(T + minute) };
    expect(receiver.messages(secret)).toEqual([
      { ...common, state: "firing", row: { site: "oslo", mean: -10 }, time: iso(T + minute) },
      { ...common, state: "resolved", row: { site: "oslo", mean: -20 }, time: iso(T + 3 * minute) },
    ]);

    const { path, headers, body } = receiver.attempts.at(-1);
    const signature = createHmac("sha256", Buffer.from(secret.replace("whsec_", ""), "base64"))
      .update(`${headers["webhook-id"]}.${headers["webhook-timestamp"]}.${body}`)
      .digest("base64");
    expect(headers).toMatchObject({ "webhook-signature": `v1,${signature}`, "content-type": "application/json" });
    expect(path).toBe("/hook?key=1");
  });

  test.each([302, 307])("a redirect with %i is not followed", async (status) => {
    const elsewhere = await startReceiver();
    const receiver = await startReceiver((response) => response.writeHead(status, { location: elsewhere.url }).end());
    const name = `moved${status}`;
    onTestFinished(() => api.ok("DELETE", `/v1/alerts/${name}`));
    await (await warmthAlert(name, { webhook: receiver.url })).nextMinute(-10);
    const lastDelivery = { ok: false, status, error: expect.stringContaining("redirect") };
    await eventually(async () => expect(await statusOf(name)).toMatchObject({ undelivered: 1, lastDelivery }));
    expect(elsewhere.attempts).toEqual([]);
  });

  test("a receiver that never answers delays no result, and is tried again after a time-out", async () => {
    const receiver = await startReceiver(() => {});
    const { secret, nextMinute } = await warmthAlert("stuck", { webhook: receiver.url });
    const [results, alerts] = [await api.subscribe({ query: "stuck" }), await api.subscribe({ alert: "stuck" })];
    await nextMinute(-10);
    await eventually(() => expect(receiver.attempts).toHaveLength(1));
    // A window closes and is delivered while one attempt still waits. On a slow machine that may take a second try.
    await eventually(async () => {
      const { lastDelivery } = await statusOf("stuck");
      const end = iso(await nextMinute(-20));
      expect((await api.results("stuck")).at(-1).end).toBe(end);
      await eventually(() => expect(results.results().at(-1)).toMatchObject({ end, closed: true }));
      await eventually(() => expect(storyOf(alerts.alerts())).toEqual(["firing oslo", "resolved oslo"]));
      expect(await statusOf("stuck")).toMatchObject({ undelivered: 2, lastDelivery });
    });

    receiver.answer = (response) => response.end();
    await eventually(() => expect(storyOf(receiver.messages(secret))).toEqual(["firing oslo", "resolved oslo"]));
  });
});

describe("managing", () => {
  const rule = { query: "rooms", when: "mean > -15" };
  const put = (name, body) => api.request("PUT", `/v1/alerts/${name}`, body);
  beforeAll(() => api.query("rooms", "SELECT site, AVG(temp) AS mean FROM home GROUP BY site WINDOW 1m"));

  test("an alert is created, shown, listed, changed and deleted, and holds on to its query", async () => {
    const created = await put("one", rule);
    const { secret, warnings, ...summary } = created.body;
    expect([created.status, warnings]).toEqual([201, []]);
    expect(summary).toMatchObject({ name: "one", ...rule, for: "0s", missing: "keep", webhook: null });
    expect(await statusOf("one")).toMatchObject({ ...summary, firing: [], firingCount: 0, lastDelivery: null });
    expect((await api.ok("GET", "/v1/alerts")).alerts).toContainEqual(summary);

    const change = { for: "5m", missing: "resolve" };
    expect((await put("one", { ...rule, ...change })).status).toBe(200);
    expect(await statusOf("one")).toMatchObject({ ...summary, ...change });
    expect(await api.request("DELETE", "/v1/queries/rooms")).toMatchObject({ status: 409, body: { code: "in_use" } });

    expect((await api.request("DELETE", "/v1/alerts/one")).status).toBe(204);
    for (const method of ["GET", "DELETE"])
      expect((await api.request(method, "/v1/alerts/one")).body.code).toBe("alert_not_found");
    expect((await api.ok("GET", "/v1/alerts")).alerts).not.toContainEqual(expect.objectContaining({ name: "one" }));
  });

  test("a secret is made or taken, kept through a change, used to sign, and shown by no GET", async () => {
    const receiver = await startReceiver();
    const definition = { query: "signed", when: "mean > 0", webhook: receiver.url };
    const { secret: made, nextMinute } = await warmthAlert("signed");
    expect(made).toMatch(/^whsec_[\w+/]{43}=$/);
    expect((await api.alert("signed", definition)).secret).toBe(made);
    const secret = `whsec_${Buffer.from("a key of the user's own choice").toString("base64")}`;
    expect((await api.alert("signed", { ...definition, secret })).secret).toBe(secret);
    expect((await api.alert("signed", { ...definition, when: "mean > 1" })).secret).toBe(secret);

    await nextMinute(2);
    await eventually(() => expect(storyOf(receiver.messages(secret))).toEqual(["firing oslo"]));
    for (const path of ["/v1/alerts", "/v1/alerts/signed"])
      expect(JSON.stringify(await api.ok("GET", path))).not.toMatch(/secret|whsec_/);
  });

  test.each([
    [{ ...rule, when: "mean > 1 AND\n  mean > > 2" }, "", { line: 2, column: 10 }],
    [{ ...rule, when: "maen > 1" }, "maen", { line: 1, column: 1 }],
    [{ query: "rooms" }, "when must be a condition"],
    [{ ...rule, query: "absent" }, 'no query called "absent"'],
    [{ ...rule, query: "home" }, 'no query called "home"'],
    [{ ...rule, for: 60 }, "for must be a duration"],
    [{ ...rule, missing: "fire" }, "missing must be one of"],
    [{ ...rule, webhook: "127.0.0.1/hook" }, "webhook must be an http or https URL"],
    [{ ...rule, webhook: "ftp://127.0.0.1/" }, "webhook must be an http or https URL"],
    [{ ...rule, secret: "not base64!" }, "secret must be"],
    [{ ...rule, url: "x" }, 'Unknown key "url"'],
    [{ ...rule, silent: "1m" }, 'Unknown key "silent"'],
    [{ stream: "home" }, "silent must be a duration"],
    [{ ...rule, clear: "maen < 1" }, "In clear: The query has no column", { line: 1, column: 1 }],
    [{ ...rule, repeat: "1ms" }, "repeat must be a duration"],
    [{ stream: "home", silent: "1m", where: "MAX(v) > 1" }, "sees one reading at a time"],
    [[], "must be a JSON object"],
  ])("%j is a 400 that says why", async (body, message, place = {}) => {
    expect(await put("bad", body)).toMatchObject({
      status: 400,
      body: { message: expect.stringContaining(message), ...place },
    });
    expect((await api.request("GET", "/v1/alerts/bad")).status).toBe(404);
  });

  test("a token that reads the query cannot subscribe to its alert", async () => {
    await api.alert("private", rule);
    const { token } = await api.ok("POST", "/v1/tokens", { queries: ["rooms", "private"], read: ["home"] });
    const client = await api.subscribe({ token });
    client.send({ type: "subscribe", id: "a", alert: "private" });
    await eventually(() => expect(client.frames).toMatchObject([{ type: "error", id: "a", code: "forbidden" }]));
  });
});
