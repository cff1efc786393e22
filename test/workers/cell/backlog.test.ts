import { expect, test } from "vitest";
import { eventually, useServer } from "../../support/server.ts";

const api = useServer();
const [minute, hour] = [60_000, 3_600_000];

const asLines = (readings) => readings.map(({ time, v }) => `air,host=gateway v=${v} ${time}`).join("\n");
const routes = {
  readings: (stream, readings) => api.send(stream, readings),
  influx1: (stream, readings) => api.ok("POST", `/write?db=${stream}&precision=ms`, asLines(readings)),
  influx2: (stream, readings) => api.ok("POST", `/api/v2/write?bucket=${stream}&precision=ms`, asLines(readings)),
};

test.concurrent.each(Object.keys(routes))("a gateway sends six hours by %s, and the last two twice", async (stream) => {
  const end = Math.floor(Date.now() / hour - 1) * hour;
  const backlog = Array.from({ length: 360 }, (_, v) => ({ source: "gateway", time: end - 6 * hour + v * minute, v }));
  await api.query(`${stream}_hourly`, `SELECT COUNT(*) AS n, MIN(v) AS low FROM ${stream} WHERE v >= 0 WINDOW 1h`);
  await routes[stream](stream, [{ source: "gateway", time: Date.now(), v: -1 }]);
  await routes[stream](stream, backlog);
  await routes[stream](stream, backlog.slice(240));
  await eventually(async () => {
    const results = (await api.results(`${stream}_hourly`)).filter(({ start }) => Date.parse(start) < end);
    expect(results.map(({ start, complete, rows }) => [Date.parse(start), complete, rows])).toEqual(
      [0, 1, 2, 3, 4, 5].map((hours) => [end - (6 - hours) * hour, true, [{ n: 60, low: 60 * hours }]]),
    );
  });
  const { readings } = await api.ok("GET", `/v1/streams/${stream}/readings?to=${end}&limit=1000`);
  expect(readings.map(({ time }) => Date.parse(time))).toEqual(backlog.map(({ time }) => time));
  expect((await api.ok("GET", `/v1/streams/${stream}`)).counters).toMatchObject({ accepted: 361, duplicate: 120 });
});

test("the settings for old readings are checked", async () => {
  const settings = { notBefore: "1990-01-01T00:00:00+01:00", retention: "forever", readingRetention: "30d" };
  expect((await api.stream("old", settings)).settings).toMatchObject({ ...settings, lateness: null });
  for (const bad of ["1990", "1990-02-30", "1990-01-01T00:00"])
    expect((await api.request("PUT", "/v1/streams/old", { notBefore: bad })).status).toBe(400);
  expect((await api.request("PUT", "/v1/streams/old", { readingRetention: "never" })).status).toBe(400);
});
