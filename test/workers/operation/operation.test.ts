import { afterAll, expect, test, vi } from "vitest";
import { limits } from "../../../core/protocol/limits.ts";
import { eventually, token, useServer } from "../../support/server.ts";

/** The local server passes each line that workerd prints to this process's console. */
const printed = [];
for (const method of ["log", "error"])
  vi.spyOn(console, method).mockImplementation((line) => printed.push(String(line)));
afterAll(() => void vi.restoreAllMocks());
const logged = (event) => printed.filter((line) => line.includes(`"event":"${event}"`)).map((line) => JSON.parse(line));

const [api, wan, locked] = [useServer(), useServer({ wan: true }), useServer({ token: undefined })];
const probe = useServer({ worker: { main: "test/runtime/port/probe-worker.ts", objects: { CELL: "ProbeObject" } } });
const scrape = (server) => fetch(`${server.url}/metrics?token=${token}`);

test("readings show in the metrics and in usage, and not in the log", async () => {
  await api.stream("air", { lateness: "10m" });
  await api.query("rooms", "SELECT COUNT(*) AS n FROM air WINDOW 1m");
  for (let v = 0; v < 20; v++) await api.send("air", { source: "a", v });
  await api.send("air", { source: "a", time: "2020-01-01T00:00:00Z" });
  await eventually(async () => {
    const response = await scrape(api);
    expect(response.headers.get("content-type")).toBe("text/plain; version=0.0.4; charset=utf-8");
    const lines = (await response.text()).trimEnd().split("\n");
    expect(lines.filter((line) => !/^(# (HELP|TYPE) \w+ .+|\w+(\{.+\})? [\d.e-]+)$/.test(line))).toEqual([]);
    expect(lines).toEqual(
      expect.arrayContaining([
        "# TYPE bridgenet_readings_total counter",
        'bridgenet_readings_total{stream="air",outcome="accepted"} 20',
        'bridgenet_readings_total{stream="air",outcome="late"} 1',
        'bridgenet_cells{stream="air",kind="leaf"} 1',
        'bridgenet_replicas_in_sync{stream="air"} 1',
        'bridgenet_stream_queries{stream="air"} 1',
      ]),
    );
  });

  const { streams, shared } = await api.ok("GET", "/v1/usage");
  const [{ days, bytesStored, monthlyEstimate }] = streams;
  expect([streams, shared]).toMatchObject([[{ name: "air", complete: true }], { complete: true }]);
  for (const key of ["requests", "rowsWritten"])
    expect(days.reduce((sum, day) => sum + day[key], 0)).toBeGreaterThan(21);
  expect(Math.min(bytesStored, monthlyEstimate.cost)).toBeGreaterThan(0);
  // A busy machine may miss a deadline.
  expect(printed.filter((line) => !line.includes("call_failed"))).toEqual([]);
});

test("a stream's files are listed, summed up, and counted in the metrics and in usage", async () => {
  const at = (second) => `2026-01-01T00:00:0${second}.000Z`;
  // A deletion has the log written at once, and rewrites it as Parquet.
  for (const first of [0, 4]) {
    await api.send(
      "kept",
      [0, 1, 2].map((v) => ({ source: "a", time: at(first + v), v })),
    );
    await api.ok("DELETE", `/v1/streams/kept/readings?from=${at(first + 2)}`);
  }
  const page = await api.ok("GET", "/v1/streams/kept/files?limit=1");
  const rest = await api.ok("GET", `/v1/streams/kept/files?after=${page.next}`);
  const file = (first) => ({
    key: expect.stringMatching(/^streams\/.+\.parquet$/),
    form: "parquet",
    from: at(first),
    readings: 2,
  });
  expect([page, rest]).toMatchObject([{ files: [file(0)] }, { files: [file(4)], next: null }]);
  await expect(api.ok("GET", "/v1/streams/kept/files?after=x")).rejects.toThrow(/earlier page/);

  const bytes = page.files[0].bytes + rest.files[0].bytes;
  const { archive } = await api.ok("GET", "/v1/streams/kept");
  expect(archive).toEqual({ from: null, unarchived: null, readings: 4, bytes, files: 2, uncompacted: 0 });
  expect((await (await scrape(api)).text()).split("\n")).toEqual(
    expect.arrayContaining([
      `bridgenet_archive_bytes{stream="kept"} ${bytes}`,
      'bridgenet_archive_files{stream="kept",form="parquet"} 2',
    ]),
  );
  const usage = (await api.ok("GET", "/v1/usage")).streams.find(({ name }) => name === "kept");
  expect(usage.bucketBytes).toBe(bytes);
  expect(usage.monthlyEstimate.bucketWrites).toBeGreaterThan(0);
});

test("a split is one line of JSON", async () => {
  await api.stream("busy", { epoch: "100ms", cellCapacity: 20 });
  const readings = Array.from({ length: 40 }, (_, source) => ({ source, v: 1 }));
  await eventually(async () => {
    await api.request("POST", "/v1/streams/busy/readings", readings);
    expect(logged("split")).not.toEqual([]);
  });
  const [{ reason }] = (await api.ok("GET", "/v1/streams/busy/tree")).events;
  const time = expect.stringMatching(/^\d{4}-.*Z$/);
  expect(logged("split")[0]).toEqual({ time, level: "info", event: "split", stream: "busy", cell: "cell-1", reason });
  await api.ok("DELETE", "/v1/streams/busy");
});

test("an object that throws is logged with its stack", async () => {
  await probe.ok("POST", "/", { name: "thrower", method: "run", argument: [["throw"]] });
  const error = expect.stringMatching(/told to throw.*\n +at /);
  await eventually(() => expect(logged("aborted")).toMatchObject([{ level: "error", object: "thrower", error }]));
});

test("a flood of 503s makes a few lines, with no token in them", async () => {
  for (let count = 0; count < 30; count++) await locked.request("GET", `/v1/streams/${token}?token=${token}`);
  await eventually(() => expect(logged("request_unavailable").length).toBeGreaterThan(1));
  expect(logged("request_unavailable")[0]).toMatchObject({ path: "/v1/streams/[token]", code: "no_admin_token" });
  expect(logged("request_unavailable").length).toBeLessThanOrEqual(2 * limits.logRepeatsPerMinuteMax);
  expect(printed.join()).not.toContain(token);
});

test("with a host down, the scrape goes on and its failed calls are logged", async () => {
  await wan.stream("far", { region: "oc" });
  await wan.stream("near", { region: "enam" });
  await wan.ok("PUT", "/dev/regions/oc", { down: true });
  await eventually(async () =>
    expect(await (await scrape(wan)).text()).toContain('up{stream="far"} 0\nbridgenet_stream_up{stream="near"} 1'),
  );
  const failure = { object: expect.stringMatching(/@oc$/), error: expect.stringMatching(/^No answer/) };
  await eventually(() => expect(logged("call_failed")).toContainEqual(expect.objectContaining(failure)));
});
