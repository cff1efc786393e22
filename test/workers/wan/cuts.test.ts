import { setTimeout as sleep } from "node:timers/promises";
import { afterEach, expect, test } from "vitest";
import { hosts } from "../../../core/protocol/regions.ts";
import { eventually, useServer } from "../../support/server.ts";

const api = useServer({ wan: true });
const setDown = (region, down) => api.ok("PUT", `/dev/regions/${region}`, { down });
const sendFrom = (region, stream, v) =>
  api.ok("POST", `/v1/streams/${stream}/readings?region=${region}`, { source: "a", v }, { "idempotency-key": `${v}` });

afterEach(() => Promise.all(hosts.map((host) => setDown(host, false))));

test("the list shows which regions are down", async () => {
  expect(await setDown("oc", true)).toEqual({ region: "oc", down: true });
  expect(await api.ok("GET", "/dev/regions")).toEqual({
    regions: hosts.map((region) => ({ region, down: region === "oc" })),
  });
});

test.each([
  ["PUT", "/dev/regions/mars", { down: true }, 404, /"mars" is not a hosting region. Those are wnam, /],
  ["PUT", "/dev/regions/sam", { down: true }, 404, /not a hosting region/],
  ["PUT", "/dev/regions/oc", { down: "yes" }, 400, /down must be true or false/],
  ["PUT", "/dev/regions/oc", undefined, 400, /down must be true or false/],
  ["PUT", "/dev/regions/oc", { down: true, for: "1m" }, 400, /The body must be/],
  ["PUT", "/dev/regions/oc", "{", 400, /not JSON/],
  ["DELETE", "/dev/regions/oc", undefined, 405, /takes PUT/],
  ["GET", "/dev/other", undefined, 404, /no route/],
])("%s %s with %j is refused", async (method, path, body, status, message) => {
  expect(await api.request(method, path, body)).toMatchObject({
    status,
    body: { message: expect.stringMatching(message) },
  });
});

test("a call to a down host hangs, even from its own region, and its retry gets through after the heal", async () => {
  await setDown("enam", true);
  const listing = api.request("GET", "/v1/streams?region=enam");
  expect(await Promise.race([listing, sleep(500, "waiting")])).toBe("waiting");
  await setDown("enam", false);
  expect((await listing).status).toBe(200);
});

test("a client in a down region reaches the other hosts", async () => {
  await setDown("weur", true);
  expect((await api.request("GET", "/v1/streams?region=weur")).status).toBe(200);
});

test("a cut closes that host's sockets and diverts new ones; after the heal a cursor misses nothing", async () => {
  await api.stream("live", { region: "enam" });
  const sql = "SELECT * FROM live";
  const [cut, spared] = await Promise.all(["weur", "wnam"].map((region) => api.subscribe({ sql, region })));
  const events = await fetch(api.subscribeUrl({ sql, region: "weur" }));
  await sendFrom("enam", "live", 1);
  await eventually(() => expect(cut.readings()).toHaveLength(1));

  await setDown("weur", true);
  expect(await cut.closed).toBe(1012);
  expect(await events.text()).toContain("data: ");
  const diverted = await api.subscribe({ sql, region: "weur" });
  await sendFrom("enam", "live", 2);
  await eventually(() => expect([spared.readings().length, diverted.readings().length]).toEqual([2, 1]));

  await setDown("weur", false);
  const resumed = await api.subscribe({ sql, region: "weur", cursor: cut.cursor() });
  await eventually(() => expect(resumed.readings()).toHaveLength(1));
  expect(resumed.gapsAndErrors()).toEqual([]);
});
