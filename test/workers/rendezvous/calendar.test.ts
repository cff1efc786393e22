import { describe, expect, test } from "vitest";
import { eventually, useServer } from "../../support/server.ts";

const api = useServer();
const hour = 3_600_000;
const iso = (time) => new Date(time).toISOString();
const spansOf = (results) => results.map(({ start, end, rows }) => [start, end, rows[0]?.n]);
const hourly = (from, to, values = {}) =>
  Array.from({ length: (Date.parse(to) - Date.parse(from)) / hour }, (_, index) => ({
    time: Date.parse(from) + index * hour,
    ...values,
  }));

/** Oslo's midnights around its day of 23 hours, which is the last but one of March, and around its day of 25. */
const seasons = {
  spring: {
    midnights: ["03-28T23", "03-29T23", "03-30T22", "03-31T22", "04-01T22"],
    hours: [24, 23, 24, 24],
    months: [
      ["02-28T23", "03-31T22", 71],
      ["03-31T22", "04-30T22", 24],
    ],
  },
  autumn: {
    midnights: ["10-24T22", "10-25T22", "10-26T23", "10-27T23", "10-28T23"],
    hours: [24, 25, 24, 24],
    months: [["09-30T22", "10-31T23", 97]],
  },
};
const in2025 = (text) => iso(`2025-${text}:00Z`);

describe.each(Object.entries(seasons))("local days in %s", (name, season) => {
  const at = season.midnights.map(in2025);
  const days = season.hours.map((hours, index) => [at[index], at[index + 1], hours]);
  const months = season.months.map(([start, end, n]) => [in2025(start), in2025(end), n]);
  const sql = (window) => `SELECT COUNT(*) AS n FROM ${name} WINDOW ${window}`;
  const get = (path) => api.ok("GET", `/v1/queries/${name}.${path}`);

  test("close with the stream's zone, and so do months", async () => {
    await api.stream(name, { clock: "manual", timezone: "Europe/Oslo", replicas: 0 });
    await api.query(`${name}.daily`, sql("1d"));
    await api.query(`${name}.monthly`, sql("1mo"));
    await api.send(name, hourly(at[0], at[4]));
    await api.seal(name, iso(Date.parse(at[2]) - 1));
    expect(spansOf(await api.results(`${name}.daily`))).toEqual(days.slice(0, 1));
    await api.seal(name, at[2]);
    expect(spansOf(await api.results(`${name}.daily`))).toEqual(days.slice(0, 2));
    await api.seal(name, months.at(-1)[1]);
    expect(spansOf(await api.results(`${name}.daily`))).toEqual(days);
    expect(spansOf(await api.results(`${name}.monthly`))).toEqual(months);
    expect(spansOf([await get("daily/latest")])).toEqual(days.slice(-1));
  });

  test("are the same when backfilled, or asked once", async () => {
    await api.query(`${name}.later`, sql("1d"), "all");
    await eventually(async () => expect(spansOf(await api.results(`${name}.later`))).toEqual(days));
    expect(spansOf((await api.ok("POST", "/v1/sql", { sql: sql("1d") })).results)).toEqual(days);
    expect(spansOf((await api.ok("POST", "/v1/sql", { sql: sql("1mo") })).results)).toEqual(months);
  });

  test("are selected by their ends", async () => {
    for (const [query, windows] of Object.entries({ daily: days, monthly: months })) {
      for (const window of windows) {
        const { results } = await get(`${query}/results?by=end&from=${window[1]}&to=${iso(Date.parse(window[1]) + 1)}`);
        expect(spansOf(results)).toEqual([window]);
      }
    }
  });

  test.each([{ query: `${name}.daily` }, { sql: sql("1d") }])(
    "are replayed to a subscriber of %j",
    async (interest) => {
      const socket = await api.subscribe({ ...interest, from: iso(Date.parse(at[2]) - 1) });
      await eventually(() => expect(socket.frames.map(({ type }) => type)).toContain("live"));
      expect(spansOf(socket.results())).toEqual(days.slice(1));
    },
  );

  test("are revised by stragglers at their very ends", async () => {
    const stream = `${name}.wall`;
    await api.stream(stream, { timezone: "Europe/Oslo", epoch: "100ms", replicas: 0 });
    const query = `${name}.revised`;
    const expectCounts = (counts) =>
      eventually(async () =>
        expect(spansOf(await api.results(query))).toEqual(days.map((day, index) => day.with(2, counts[index]))),
      );
    await api.send(stream, hourly(at[0], at[4]));
    await api.query(query, `SELECT COUNT(*) AS n FROM "${stream}" WINDOW 1d`, "all");
    await expectCounts(season.hours);
    await api.send(
      stream,
      [at[1], iso(Date.parse(at[2]) - 1)].map((time) => ({ source: "late", time })),
    );
    await expectCounts(season.hours.with(1, season.hours[1] + 2));
    expect((await api.results(query))[1].revision).toBeGreaterThan(1);
  });

  test("are what alerts count, live and in a preview", async () => {
    const stream = `${name}.doors`;
    await api.stream(stream, { clock: "manual", timezone: "Europe/Oslo", replicas: 0 });
    await api.query(`${name}.open`, `SELECT source, COUNT(*) AS n FROM "${stream}" GROUP BY source WINDOW 1d`);
    const rules = { lasting: { when: "n > 0", for: "1d" }, absent: { when: "n = 0" } };
    for (const [key, rule] of Object.entries(rules))
      await api.alert(`${name}.${key}`, { query: `${name}.open`, ...rule });
    await api.send(stream, [
      ...hourly(at[0], at[2], { source: "a" }),
      ...[0, 3].map((day) => ({ source: "b", time: at[day] })),
    ]);
    await api.seal(stream, at[4]);
    const told = {
      lasting: [
        ["firing", "a", at[2]],
        ["resolved", "a", at[3]],
      ],
      absent: [
        ["firing", "b", at[2]],
        ["firing", "a", at[3]],
        ["resolved", "b", at[4]],
      ],
    };
    const summaryOf = ({ changes }) => changes.map(({ state, group, time }) => [state, group.source, time]);
    for (const key of Object.keys(rules)) {
      const path = `/v1/alerts/${name}.${key}`;
      await eventually(async () =>
        expect(summaryOf(await api.ok("GET", `${path}/history`)).reverse()).toEqual(told[key]),
      );
      expect(summaryOf(await api.ok("POST", `${path}/preview`, {}))).toEqual(told[key]);
    }
  });
});

describe("a stream's time zone", () => {
  const sql = "SELECT COUNT(*) AS n FROM flats WINDOW 1d -- a day";

  test("is fixed when a query is saved, and taken anew when it is saved again", async () => {
    await api.stream("flats", { clock: "manual", replicas: 0 });
    expect(await api.query("use", sql)).toMatchObject({ sql, version: 1, timezone: "UTC" });
    const { warnings } = await api.stream("flats", { timezone: "asia/kathmandu" });
    expect(warnings).toEqual(["A saved query keeps its time zone. For Asia/Kathmandu, save these again: use."]);
    expect(await api.ok("GET", "/v1/queries/use")).toMatchObject({ sql, version: 1, timezone: "UTC" });
    for (const _ of ["changes it", "changes nothing"])
      expect(await api.query("use", sql)).toMatchObject({ sql, version: 2, timezone: "Asia/Kathmandu" });

    await api.stream("flats", { timezone: null });
    await api.send("flats", { time: "2025-01-01T20:00Z" });
    await api.seal("flats", "2025-01-04T00:00Z");
    expect(spansOf(await api.results("use"))).toEqual([[iso("2025-01-01T18:15Z"), iso("2025-01-02T18:15Z"), 1]]);
  });

  test("passes to a query's readers, which then need it kept", async () => {
    expect(await api.query("billed", "SELECT SUM(n) AS n FROM use WINDOW 1mo")).toMatchObject({
      timezone: "Asia/Kathmandu",
    });
    const { status, body } = await api.request("PUT", "/v1/queries/use", { sql });
    expect([status, body.message]).toEqual([409, expect.stringContaining("TIME ZONE 'Asia/Kathmandu'")]);
  });

  test("holds under a token's fence", async () => {
    await api.stream("fenced", { clock: "manual", timezone: "America/New_York", replicas: 0 });
    await api.send(
      "fenced",
      ["a", "b"].map((source) => ({ source, time: "2025-01-02T03:00Z" })),
    );
    await api.seal("fenced", "2025-01-03T00:00Z");
    const { token } = await api.ok("POST", "/v1/tokens", { history: ["fenced"], where: "source = 'a'" });
    const socket = await api.subscribe({
      token,
      sql: "SELECT COUNT(*) AS n FROM fenced WINDOW 1d",
      from: iso("2025-01-01"),
    });
    await eventually(() =>
      expect(spansOf(socket.results())).toEqual([[iso("2025-01-01T05:00Z"), iso("2025-01-02T05:00Z"), 1]]),
    );
  });

  test("is that of a filter's time functions, over stored readings and live ones", async () => {
    await api.stream("shifts", { clock: "manual", timezone: "Asia/Tokyo", replicas: 0 });
    await api.send("shifts", hourly("2025-01-01", "2025-01-02"));
    const sql = "SELECT * FROM shifts WHERE EXTRACT(hour FROM time) = 10";
    const socket = await api.subscribe({ sql, from: iso("2025-01-01") });
    await eventually(() => expect(socket.frames.map(({ type }) => type)).toContain("live"));
    await api.send("shifts", hourly("2025-01-02", "2025-01-03"));
    const times = ["2025-01-01T01:00Z", "2025-01-02T01:00Z"].map(iso);
    await eventually(() => expect(socket.readings().map(({ time }) => time)).toEqual(times));
  });

  test("must exist", async () => {
    const { status, body } = await api.request("PUT", "/v1/streams/nowhere", { timezone: "Europe/Olso" });
    expect([status, body.message]).toEqual([400, expect.stringContaining("Did you mean 'Europe/Oslo'?")]);
  });
});
