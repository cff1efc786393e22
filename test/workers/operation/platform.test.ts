import { request } from "node:http";
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { startLocalServer } from "../../../cli/local-server.ts";
import { triggerCron } from "../../../cli/serve/cron.ts";
import { listen } from "../../support/fixtures.ts";
import { Api, eventually, token } from "../../support/server.ts";
import { variantOf } from "../../support/variant.ts";

const api = new Api();
let server;
beforeAll(async () => {
  server = await startLocalServer({
    port: 0,
    token,
    worker: variantOf("test/workers/variants/faulty-worker.ts"),
  });
  api.url = server.url;
});
afterAll(() => server?.stop());

const setFaults = (faults) => api.ok("PUT", "/faults", faults);
const counts = () => api.ok("GET", "/faults");
afterEach(() => setFaults({}));

test("the cron trigger revives a silence alert whose alarm was dropped", async () => {
  const changes = [];
  const { port } = await listen((incoming, response) => {
    incoming.on("data", (body) => changes.push(JSON.parse(body))).on("end", () => response.end());
  });
  await api.stream("pumps");
  await api.alert("quiet", { stream: "pumps", silent: "1s", webhook: `http://127.0.0.1:${port}/` });
  await setFaults({ dropAlarmsOf: "operator" });
  await eventually(async () => expect((await counts()).droppedAlarms).toBeGreaterThan(0));
  await setFaults({});
  await api.send("pumps", { source: "cellar", v: 1 });
  expect(await triggerCron(server.miniflare, Date.UTC(2026, 0, 1, 0, 10))).toBe("ok");
  await eventually(() => expect(changes).toMatchObject([{ state: "firing", group: { source: "cellar" } }]));
  await api.ok("DELETE", "/v1/alerts/quiet");
});

describe("a client that hangs up", () => {
  /** Hangs up while the first call of that method is under way. */
  async function hangUpDuring(hold, method, path, body) {
    const { held } = await setFaults({ hold });
    const sent = request(api.url + path, { method, headers: { authorization: `Bearer ${token}` } });
    sent.on("error", () => {}).end(JSON.stringify(body));
    await eventually(async () => expect((await counts()).held).toBeGreaterThan(held));
    // workerd notices a reset at once, but not an orderly close.
    await new Promise((resolve) => sent.socket.resetAndDestroy().on("close", resolve));
    await counts();
    await setFaults({});
  }

  test("does not cut a write short", async () => {
    await api.stream("fleet");
    const readings = Array.from({ length: 10_000 }, (_, v) => ({ source: `s${v % 10}`, v }));
    await hangUpDuring("ingest", "POST", "/v1/streams/fleet/readings", readings);
    await eventually(async () => expect((await api.ok("GET", "/v1/streams/fleet")).counters.accepted).toBe(10_000));
  });

  test("does not leave a change half made", async () => {
    await api.stream("rooms");
    await hangUpDuring("swap", "PUT", "/v1/queries/count", { sql: "SELECT COUNT(*) FROM rooms WINDOW 1m" });
    // Not a GET of the query, which would finish the change itself.
    const metrics = async () => (await fetch(`${api.url}/metrics?token=${token}`)).text();
    await eventually(async () => expect(await metrics()).toContain('stream_queries{stream="rooms"} 1'));
  });
});

describe("a daily quota", () => {
  test("is not spent by asking for /health", async () => {
    const before = await counts();
    for (let count = 0; count < 20; count++) expect(await api.ok("GET", "/health")).toEqual({ status: "pass" });
    const after = await counts();
    expect(after.watchdogCalls - before.watchdogCalls).toBeLessThanOrEqual(1);
    expect(after.watchdogRows - before.watchdogRows).toBeLessThanOrEqual(1);
  });

  test("that is used up is named in the reply, the log and /health, until it is renewed", async () => {
    const logged = vi.spyOn(console, "error").mockImplementation(() => {});
    onTestFinished(() => logged.mockRestore());
    await api.send("meters", { v: 1 });
    for (const quota of ["rows written", "volume of requests"]) {
      await setFaults({ quota });
      const cause = { code: "quota_exceeded", message: expect.stringContaining(`quota of ${quota}`) };
      const { status, headers, body } = await api.request("POST", "/v1/streams/meters/readings", { v: 2 });
      expect([status, body]).toEqual([503, cause]);
      const retryAt = new Date(Date.now() + 1000 * Number(headers.get("retry-after")));
      expect(retryAt.toISOString()).toMatch(/T00:00/);
      expect(await api.request("GET", "/health")).toMatchObject({ status: 503, body: { status: "fail", ...cause } });
    }
    expect(logged.mock.calls.join("\n")).toMatch(/"event":"exhausted","code":"quota_exceeded".*rows written/);
    await setFaults({});
    expect(await api.send("meters", { v: 3 })).toMatchObject({ accepted: 1 });
    await eventually(() => api.ok("GET", "/health"));
  });
});
