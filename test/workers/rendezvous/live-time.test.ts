import { beforeAll, expect, test } from "vitest";
import { eventually, useServer } from "../../support/server.ts";

/* Time functions and buckets wherever SQL runs live, on a stream whose clocks are nine hours ahead of UTC. */

const api = useServer();
const at = (hour) => new Date(Date.UTC(2026, 2, 27) + hour * 3_600_000).toISOString();
const byHour = (where) => `SELECT time_bucket('1 hour', time) AS hour, COUNT(*) AS n FROM w WHERE ${where} GROUP BY 1`;
const joined = "SELECT a.hour, b.hour AS other, b.n FROM a LEFT JOIN b ON a.hour = b.hour";
let local;
let universal;

beforeAll(async () => {
  await api.stream("w", { clock: "manual", timezone: "Asia/Tokyo" });
  await api.query("a", byHour("v > 0"));
  await api.query("b", byHour("v = 1"));
  await api.query("crossed", "SELECT b.hour, b.n FROM a CROSS JOIN b");
  await api.query("joined", joined);
  await api.alert("noon", { query: "a", when: "hour(hour) = 12 AND hour >= '2026-03-27 12:00'" });
  await api.alert("silent", { query: "b", when: "n = 0" });
  local = await api.subscribe({ sql: "SELECT strftime(time, '%F %H%z') AS shown FROM w WHERE hour(time) = 12; -- c" });
  universal = await api.subscribe({ sql: "SELECT v FROM w WHERE time < '2026-03-27 03:00' TIME ZONE 'UTC'" });
  await api.send("w", [
    { time: at(0), v: 1 },
    { time: at(3), v: 2 },
  ]);
  await api.seal("w", at(5));
});

test("a raw subscription goes by its stream's zone, unless it names one", async () => {
  await eventually(() => {
    expect(local.readings()).toMatchObject([{ shown: "2026-03-27 12+09" }]);
    expect(universal.readings()).toMatchObject([{ v: 1 }]);
  });
});

test("an alert goes by its query's zone, and sees a bucket with no readings", async () => {
  const firedAt = async (name) =>
    (await api.ok("GET", `/v1/alerts/${name}/history`)).changes
      .filter(({ state }) => state === "firing")
      .map(({ time }) => time);
  await eventually(async () => expect([await firedAt("noon"), await firedAt("silent")]).toEqual([[at(4)], [at(2)]]));
  const { status } = await api.request("PUT", "/v1/alerts/odd", { query: "a", when: "hour" });
  expect(status).toBe(400);
});

test("a bucket with no readings has no row, live or asked once", async () => {
  const rowsOf = async (name) => (await api.results(name)).map(({ rows }) => rows);
  const expected = [
    { hour: at(0), other: at(0), n: 1 },
    { hour: at(3), other: null, n: null },
  ];
  await eventually(async () => {
    expect(await rowsOf("crossed")).toEqual([[{ hour: at(0), n: 1 }], []]);
    expect((await rowsOf("joined")).flat()).toEqual(expected);
  });
  expect((await api.ok("POST", "/v1/sql", { sql: joined })).rows).toMatchObject(expected);
  expect((await api.ok("POST", "/v1/sql", { sql: "SELECT b.n FROM a CROSS JOIN b" })).rows).toHaveLength(1);
});
