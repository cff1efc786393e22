import { once } from "node:events";
import { get } from "node:http";
import { createInterface } from "node:readline";
import { EventSource } from "eventsource";
import { describe, expect, onTestFinished, test } from "vitest";
import { limits } from "../../../core/protocol/limits.ts";
import { restartableServer } from "../../support/cli.ts";
import { eventually, transcriptOf, useServer } from "../../support/server.ts";
import { sendBulk, serialsOf, T } from "../traffic.ts";
import { listenTo } from "./event-source.ts";

const api = useServer();

test("an EventSource gets readings and results, and resumes by itself across a crash", async () => {
  const server = await restartableServer();
  await server.stream("meter", { clock: "manual" });
  await server.query("totals", "SELECT SUM(serial) AS total FROM meter WINDOW 1m");
  let online = Promise.resolve();
  const options = { fetch: (...request) => online.then(() => fetch(...request)) };
  const sql = "SELECT * FROM meter";
  // The cursor in its URL goes stale, and must yield to the header.
  const cursor = (await server.subscribe({ sql })).cursor();
  const raw = await listenTo(server.subscribeUrl({ sql, cursor }), options);
  const totals = await listenTo(server.subscribeUrl({ query: "totals" }), options);
  const minute = async (serial) => {
    await server.send("meter", { time: T + 60_000 * serial, serial, note: "a\n\nid: é\u2028" });
    await server.seal("meter", T + 60_000 * (serial + 1));
  };
  const received = (serials) =>
    eventually(() => {
      expect(serialsOf(raw)).toEqual(serials);
      expect(totals.results().flatMap(({ closed, rows }) => (closed ? rows[0].total : []))).toEqual(serials);
    });
  await minute(1);
  await received([1]);

  online = server.kill().then(async () => {
    await server.start();
    await minute(2);
    await minute(3);
  });
  await online;
  await received([1, 2, 3]);
  await minute(4);
  await received([1, 2, 3, 4]);
  expect(raw.readings()[0].note).toBe("a\n\nid: é\u2028");
  expect([...raw.gapsAndErrors(), ...totals.gapsAndErrors()]).toEqual([]);
  for (const frame of [...raw.frames, ...totals.frames]) expect(frame.lastEventId).toBe(frame.cursor);
  expect(server.log()).toBe("");
});

test("a page of any origin may listen, and nothing on the way may hold events back", async () => {
  const url = api.subscribeUrl({ sql: "SELECT * FROM page" });
  const response = await fetch(url, { headers: { origin: "https://example.com", "accept-encoding": "gzip, br" } });
  expect(Object.fromEntries(response.headers)).toMatchObject({
    "content-type": "text/event-stream",
    "cache-control": "no-cache, no-transform",
    "access-control-allow-origin": "*",
  });
  expect(response.headers.has("content-encoding")).toBe(false);
  let text = "";
  for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) {
    text += chunk;
    if (text.endsWith("}\n\n")) break;
  }
  expect(text).toMatch(/^retry: 1000\n\nid: \S+\ndata: \{"type":"subscribed",.*\}\n\n$/);

  const preflight = await fetch(url, {
    method: "OPTIONS",
    headers: { "access-control-request-headers": "last-event-id" },
  });
  expect(preflight.headers.get("access-control-allow-headers")).toBe("last-event-id");
});

test.each([
  [{ sql: "SELECT *\nFROM page WHERE > 1" }, 400, { code: "sql_syntax", line: 2, column: 17 }],
  [{}, 400, { code: "invalid_parameter" }],
  [{ sql: "SELECT * FROM page", query: "q" }, 400, {}],
  [{ sql: "SELECT * FROM page", region: "moon" }, 400, { code: "invalid_parameter" }],
  [{ query: "missing" }, 404, { code: "query_not_found" }],
  [{ query: "missing", token: "wrong" }, 401, { code: "unauthorized" }],
])("%j is refused with %i and a JSON error", async (parameters, status, error) => {
  const response = await fetch(api.subscribeUrl(parameters));
  expect([response.status, response.headers.get("access-control-allow-origin")]).toEqual([status, "*"]);
  expect(await response.json()).toMatchObject({ message: expect.any(String), ...error });
});

test("an EventSource is told that its query is deleted, and then gives up", async () => {
  await api.query("brief", "SELECT COUNT(*) AS n FROM page WINDOW 1h");
  const { source, gapsAndErrors } = await listenTo(api.subscribeUrl({ query: "brief" }));
  await api.ok("DELETE", "/v1/queries/brief");
  await eventually(() => expect(source.readyState).toBe(EventSource.CLOSED));
  expect(gapsAndErrors()).toMatchObject([{ code: "query_deleted" }]);
});

test("a large volume flows, and a reader that stalls holds up no other and misses nothing", async () => {
  const url = api.subscribeUrl({ sql: "SELECT * FROM bulk" });
  const healthy = await listenTo(url);
  const [stalled] = await once(get(url), "response");
  onTestFinished(() => stalled.destroy());

  const serials = await sendBulk(api, "bulk");
  await eventually(() => expect(healthy.readings().length).toBe(serials.length));
  expect(serialsOf(healthy)).toEqual(serials);
  expect(JSON.stringify(healthy.frames).length).toBeGreaterThan(limits.unacknowledgedBytesMax);

  const late = transcriptOf([]);
  for await (const line of createInterface(stalled)) {
    if (line.startsWith("data: ")) late.frames.push(JSON.parse(line.slice("data: ".length)));
    if (late.frames.at(-1)?.readings?.at(-1).serial === serials.at(-1)) break;
  }
  expect(serialsOf(late)).toEqual(serials);
  expect([...healthy.frames, ...late.frames].filter(({ type }) => type !== "readings")).toHaveLength(2);
});

describe("when no gateway will take it", () => {
  // A catalog admits no sockets.
  const shut = useServer({ worker: { main: "workers/index.ts", objects: { GATEWAY: "Catalog" } } });

  test("an EventSource is told, and keeps trying", async () => {
    const { frames } = await listenTo(shut.subscribeUrl({ sql: "SELECT * FROM page" }));
    const error = { type: "error", code: "unavailable" };
    await eventually(() => expect(frames.slice(0, 2)).toMatchObject([error, error]));
  });
});
