import { beforeAll, expect, test } from "vitest";
import { environmentFor, run, start } from "../support/cli.ts";
import { listen } from "../support/fixtures.ts";
import { eventually, useServer } from "../support/server.ts";

const api = useServer();
const alerts = (...words) => run(["alerts", ...words], { env: environmentFor(api) });

beforeAll(async () => {
  await api.stream("fridge", { clock: "manual" });
  await api.query("rooms", "SELECT site, AVG(temp) AS mean FROM fridge GROUP BY site WINDOW 1m");
});

test("an alert is created, watched, listed, shown and deleted, and a sender's text stays text", async () => {
  const { url } = await listen((_, response) => response.writeHead(503).end());
  const created = await alerts("put", "warm", "--query", "rooms", "--when", "mean > -15", "--webhook", url);
  expect(created).toMatchObject({ code: 0, stdout: expect.stringMatching(/^whsec_\S+\n$/) });
  const watchers = [[], ["--json"]].map((flags) =>
    start(["alerts", "watch", "warm", "--count", "1", ...flags], { env: environmentFor(api) }),
  );
  for (const watcher of watchers) await eventually(() => expect(watcher.stderr).toContain("Watching"));

  const site = "\x1b[2Joslo";
  await api.send("fridge", { time: 0, site, temp: -3 });
  await api.seal("fridge", 60_000);
  const time = "1970-01-01T00:01:00.000Z";
  expect(await watchers[0].ended).toMatchObject({
    code: 0,
    stdout: `${time}  firing    site="\\u001b[2Joslo" mean=-3\n`,
  });
  expect((await watchers[1].ended).values).toEqual([
    { type: "alert", alert: "warm", state: "firing", group: { site }, row: { site, mean: -3 }, since: time, time },
  ]);

  await eventually(async () => expect((await api.ok("GET", "/v1/alerts/warm")).lastDelivery).not.toBeNull());
  expect((await alerts()).stdout).toMatch(/\nwarm +rooms: mean > -15 +1 +failed \w+ ago: The receiver answered 503/);
  expect((await alerts("show", "warm")).stdout).toMatch(/\nfiring +1 group\n.*\n\nsite\n\\u001b\[2Joslo\n$/s);
  expect((await alerts("list", "--json")).values).toMatchObject([{ name: "warm", firing: [{ site }] }]);

  expect((await alerts("delete", "warm")).code).toBe(0);
  expect(await alerts()).toMatchObject({ code: 0, stdout: "", stderr: expect.stringContaining("no alerts") });
});

test.each([
  {
    query: "rooms",
    when: "mean > 0",
    for: "5m",
    missing: "resolve",
    clear: "mean < -1",
    repeat: "1h",
    secret: "whsec_c2VjcmV0",
  },
  { stream: "fridge", silent: "15m", where: "temp < 0" },
])("put passes on %j", async (order) => {
  const flags = Object.entries(order).flatMap(([key, value]) => [`--${key}`, value]);
  expect((await alerts("put", "flags", ...flags, "--json")).values).toMatchObject([order]);
});

test("put points at a mistake in --when", async () => {
  const { code, stderr } = await alerts("put", "bad", "--query", "rooms", "--when", "mean > > 1");
  expect([code, stderr]).toEqual([1, expect.stringContaining("  mean > > 1\n         ^\n")]);
});

test("a rule is previewed, and a group is muted and forgotten", async () => {
  await api.stream("van", { clock: "manual" });
  await api.query("vans", "SELECT site, AVG(temp) AS mean FROM van GROUP BY site WINDOW 1m");
  await api.alert("hot", { query: "vans", when: "mean > 5" });
  await api.send("van", { time: 0, site: "a=b", temp: 9 });
  await api.seal("van", 60_000);
  expect(await alerts("preview", "hot", "--when", "mean > 8", "--from", "1970-01-01")).toMatchObject({
    stdout: '1970-01-01T00:01:00.000Z  firing    site="a=b" mean=9\n',
    stderr: "It would have fired 1 time and resolved 0 times.\n",
  });
  expect((await alerts("mute", "hot", "--for", "1h", "--group", "site=a=b")).stderr).toContain('site="a=b" until');
  expect((await alerts("forget", "hot", "--group", "site=a=b")).code).toBe(0);
  expect((await alerts("unmute", "hot", "--group", "site=a=b")).stderr).toBe("hot is not muted.\n");
  const { changes } = await api.ok("GET", "/v1/alerts/hot/history");
  expect(changes.map(({ state, muted }) => [state, muted])).toEqual([
    ["resolved", undefined],
    ["resolved", true],
    ["firing", undefined],
  ]);
});

test("receivers are given by flags or as JSON, and tested, and their deliveries are listed", async () => {
  const requests = [];
  const { url } = await listen(({ url: path, headers }, response) => {
    requests.push({ path, priority: headers.priority });
    response.writeHead(path === "/gone" ? 404 : 200).end();
  });
  const rule = ["put", "told", "--stream", "doors", "--silent", "100ms"];
  const flags = ["--ntfy", `${url}/topic`, "--header", "Priority: high", "--template", "{{summary}}"];
  const more = JSON.stringify([{ format: "slack", url: `${url}/gone` }]);
  expect(await alerts(...rule, ...flags, "--notify", more)).toMatchObject({ code: 0, stdout: "" });
  expect(await alerts("test", "told")).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/ntfy +ok \(200\)\n.*slack +The receiver answered 404/),
  });
  expect(requests).toContainEqual({ path: "/topic", priority: "high" });

  await api.send("doors", { source: "front" });
  await eventually(async () => expect((await api.ok("GET", "/v1/alerts/told")).abandoned).toBe(1));
  expect((await alerts("history", "told")).stdout).toMatch(/firing +\{"source":"front"\} +ntfy \w+, slack abandoned/);
  expect((await alerts("show", "told")).stdout).toMatch(/slack +http:\S+\/\[hidden\] +0 +1 +failed/);
  expect((await alerts(...rule, ...flags, "--slack", url)).code).toBe(2);
});
