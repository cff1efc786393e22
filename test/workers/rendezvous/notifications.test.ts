import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { eventually, useServer } from "../../support/server.ts";
import { routingKey, Service } from "../../support/services.ts";
import { T } from "../traffic.ts";

const api = useServer();
const minute = 60_000;

/** One loopback server stands for every receiver. The first part of a request's path picks the one that answers. */
const handlers = new Map();
const server = createServer(async (request, response) => {
  const received = { url: request.url, headers: request.headers, body: await text(request) };
  const { status, retryAfterMs } = handlers.get(request.url.split("/")[1])(received);
  response.writeHead(status, retryAfterMs ? { "retry-after": Math.ceil(retryAfterMs / 1000) } : {}).end();
});
const origin = () => `http://127.0.0.1:${server.address().port}`;
beforeAll(() => once(server.listen(0, "127.0.0.1"), "listening"));
afterAll(() => server.close().closeAllConnections());

function receiver(handler) {
  const requests = [];
  const path = String(handlers.size);
  handlers.set(path, (request) => requests.push(request) && handler(request));
  return { requests, url: `${origin()}/${path}/SECRET` };
}

function service(format) {
  const stand = new Service(format);
  const { url, requests } = receiver((request) => stand.answer(request, Date.now()));
  return Object.assign(stand, { requests, entry: { format, url, ...(format === "pagerduty" && { routingKey }) } });
}

/** An alert on a query of its own. `close` sends some minutes of temperatures by site, and closes them. */
async function alertWith(name, notify) {
  await api.stream(`${name}_raw`, { clock: "manual", replicas: 0 });
  await api.query(name, `SELECT site, MAX(temp) AS most FROM ${name}_raw GROUP BY site WINDOW 1m`);
  const rule = { query: name, when: "most > 0" };
  const { secret } = await api.alert(name, { ...rule, notify });
  let time = T;
  async function close(...minutes) {
    const readings = minutes.flatMap((bySite, index) =>
      Object.entries(bySite).map(([site, temp]) => ({ time: time + index * minute, site, temp })),
    );
    time += minutes.length * minute;
    await api.send(`${name}_raw`, readings);
    await api.seal(`${name}_raw`, time);
  }
  const path = `/v1/alerts/${name}`;
  const settled = () => eventually(async () => expect(await api.ok("GET", path)).toMatchObject({ undelivered: 0 }));
  return { rule, secret, path, close, settled };
}

const sites = (count, prefix = "site") =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [prefix + index, 9]));

describe.concurrent("through real HTTP", () => {
  test.each(["slack", "discord", "ntfy"])("%s takes a burst as one message, and then a test", async (format) => {
    const chat = service(format);
    const alert = await alertWith(format, [{ ...chat.entry, headers: { Authorization: "Bearer SECRET" } }]);
    await alert.close({ [`@everyone\r\nTitle: ${"€".repeat(400)}`]: 9, ...sites(199) });
    await eventually(() => expect(chat.texts).toEqual([expect.stringMatching(/: 200 firing\n.*… and 1\d\d more$/s)]));
    expect(await api.ok("POST", `${alert.path}/test`)).toMatchObject({
      deliveries: [{ format, ok: true, status: 200 }],
    });
    expect([chat.texts[1], chat.refusals]).toEqual([expect.stringMatching(/^Test: /), []]);
    expect(chat.texts[0]).not.toMatch(/@everyone|\nTitle/);
    expect(chat.requests[0].headers).toMatchObject({ authorization: "Bearer SECRET" });
  });

  test("PagerDuty has an incident for each group, which a recovery, a test or a deletion resolves", async () => {
    const pager = service("pagerduty");
    const alert = await alertWith("paging", [pager.entry]);
    const open = () => [...pager.incidents.values()].map(({ source }) => source);
    await alert.close({ oslo: 9, rome: 9 }, { oslo: -9, rome: 9 });
    await eventually(() => expect([pager.messages.length, open()]).toEqual([3, ["site=rome"]]));
    expect(await api.ok("POST", `${alert.path}/test`)).toMatchObject({ deliveries: [{ ok: true, status: 202 }] });
    expect([pager.messages.length, open()]).toEqual([5, ["site=rome"]]);
    await api.ok("DELETE", alert.path);
    await eventually(() => expect([open(), pager.refusals]).toEqual([[], []]));
  });

  test("a webhook's template is signed, and the history has each receiver's delivery", async () => {
    const [hook, gone] = [receiver(() => ({ status: 204 })), receiver(() => ({ status: 404 }))];
    const template = '{"title": "{{group.site}} is {{state}}", "value": {{row.most}}}';
    const alert = await alertWith("worded", [
      { url: hook.url, template },
      { format: "slack", url: gone.url },
    ]);
    await alert.close({ 'o"slo': 9 }, { 'o"slo': -9 });
    await eventually(() => expect(hook.requests).toHaveLength(2));
    await alert.settled();
    expect(hook.requests.map(({ body, headers }) => new Webhook(alert.secret).verify(body, headers))).toEqual([
      { title: 'o"slo is firing', value: 9 },
      { title: 'o"slo is resolved', value: -9 },
    ]);
    const deliveries = [
      { format: "webhook", state: "delivered", attempts: 1, status: 204 },
      { format: "slack", state: "abandoned", attempts: 1, status: 404 },
    ];
    const first = await api.ok("GET", `${alert.path}/history?limit=1`);
    expect(first.changes).toMatchObject([
      { id: hook.requests[1].headers["webhook-id"], state: "resolved", deliveries },
    ]);
    const rest = await api.ok("GET", `${alert.path}/history?after=${first.next}`);
    expect(rest).toMatchObject({ changes: [{ state: "firing", deliveries }], next: null });
  });

  test("Retry-After is read", async () => {
    const busy = receiver(() => ({ status: 429, retryAfterMs: 60 * minute }));
    const { path } = await alertWith("throttled", [{ format: "slack", url: busy.url }]);
    expect((await api.ok("POST", `${path}/test`)).deliveries).toMatchObject([{ ok: false, status: 429 }]);
    expect((await api.ok("POST", `${path}/test`)).deliveries[0].error).toContain("asked for a pause");
    expect(busy.requests).toHaveLength(1);
  });

  test("a refused group with over 64 waiting, and over 64 refused groups, hold up only themselves", async () => {
    const taken = [];
    const hook = receiver(({ body }) => {
      const { site } = JSON.parse(body).group;
      return { status: site.startsWith("refused") ? 400 : taken.push(site) && 200 };
    });
    const alert = await alertWith("refusing", [{ url: hook.url }]);
    const flaps = Array.from({ length: 70 }, (_, index) => ({ refused: index % 2 ? -9 : 9 }));
    await alert.close(...flaps, sites(70, "refused"), { oslo: 9 });
    await eventually(async () =>
      expect([taken, (await api.ok("GET", alert.path)).undelivered]).toEqual([["oslo"], 140]),
    );
    await api.ok("DELETE", alert.path);
  });

  test("no reply has a secret, and sending one back keeps them, but only for the same host", async () => {
    const [hook, other, pager] = [
      receiver(() => ({ status: 500 })),
      receiver(() => ({ status: 200 })),
      service("pagerduty"),
    ];
    const entries = [
      { url: `${hook.url}?key=SECRET`, headers: { "X-Key": "SECRET" } },
      { url: other.url },
      pager.entry,
    ];
    const { path, rule } = await alertWith("hiding", entries);
    const { webhook, notify } = await api.ok("GET", path);
    expect([webhook, notify[0].headers]).toEqual([`${origin()}/[hidden]`, { "X-Key": "[hidden]" }]);
    const saved = await api.alert("hiding", { ...rule, webhook, notify: notify.toReversed() });
    const tested = await api.ok("POST", `${path}/test`);
    expect(tested.deliveries.map(({ status }) => status)).toEqual([202, 200, 500]);
    expect(hook.requests).toMatchObject([
      { url: expect.stringContaining("SECRET?key=SECRET"), headers: { "x-key": "SECRET" } },
    ]);
    expect(pager.messages[0].routing_key).toBe(routingKey);

    const refusals = [];
    for (const body of [
      { ...rule, notify: [{ ...notify[0], url: "http://localhost:1/SECRET" }] },
      { ...rule, notify: [{ ...notify[2], url: "http://localhost:1/" }] },
      { ...rule, webhook: "http://localhost:1/[hidden]" },
      { ...rule, notify: [{ url: webhook }] },
      { ...rule, notify: [{ url: other.url }, { url: other.url }] },
      { ...rule, notify: [{ url: other.url, headers: { Key: "SECRET\n" } }] },
      { ...rule, notify: [{ url: other.url, format: "SECRET" }] },
      '{"notify": [{"routingKey": SECRET}]}',
    ])
      refusals.push(await api.request("PUT", path, body));
    expect(refusals.map(({ status }) => status)).toEqual(Array(8).fill(400));
    expect(refusals[5].body.message).toBe(
      "notify entry 1: headers has a value for Key that is not one line of printable ASCII.",
    );
    const replies = [saved.notify, tested, refusals, await api.ok("GET", path), await api.ok("GET", "/v1/alerts")];
    expect(JSON.stringify(replies)).not.toMatch(new RegExp(`SECRET|whsec_|${routingKey}`));

    await api.alert("hiding", { ...rule, webhook });
    expect((await api.ok("POST", `${path}/test`)).deliveries).toMatchObject([{ status: 200 }]);
  });
});
