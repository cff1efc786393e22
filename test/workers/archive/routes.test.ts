import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { limits } from "../../../core/protocol/limits.ts";
import { examplesOf } from "../../docs/markdown.ts";
import { openDuckDb } from "../../support/duckdb.ts";
import { directoryWith } from "../../support/fixtures.ts";
import { token as admin, eventually, useServer } from "../../support/server.ts";
import { variantOf } from "../../support/variant.ts";

const api = useServer({ worker: variantOf("test/workers/variants/small-files-worker.ts") });
const duckDb = await openDuckDb();
afterAll(() => duckDb.close());

const at = (clock) => `2025-03-01T${clock}:00.000Z`;
const air = [
  { source: "a", time: at("00:10"), site: "oslo", v: 1 },
  { source: "b", time: at("00:10"), site: "rome", v: 10, secret: "x" },
  { source: "a", time: at("00:50"), site: "oslo", v: 2 },
  { source: "c", time: at("01:10"), site: "oslo", v: 4, note: "=1+1" },
  { source: "b", time: at("02:10"), site: "rome", v: "err", secret: "y" },
];
const hourly = "SELECT site, SUM(v) AS total FROM air GROUP BY site WINDOW 1h";

const urlOf = (path, parameters) => `${path}?${new URLSearchParams(parameters)}`;
const readingsOf = (stream, parameters = {}) => urlOf(`/v1/streams/${stream}/readings`, parameters);
const bearing = (token) => ({ authorization: `Bearer ${token}` });
const get = (path, token = admin, headers = {}) =>
  fetch(api.url + path, { headers: { ...bearing(token), connection: "close", ...headers } });
const text = async (path, token?) => (await get(path, token)).text();
const read = (parameters, token = admin) => api.ok("GET", readingsOf("air", parameters), undefined, bearing(token));
const ask = (sql, more = {}, token = admin) => api.ok("POST", "/v1/sql", { sql, ...more }, bearing(token));
const refusal = async (...request) => {
  const { status, body } = await api.request(...request);
  return { status, ...body };
};

async function parquetRows(path, token?, select = "* EXCLUDE (time)") {
  const file = join(directoryWith({}), "export.parquet");
  writeFileSync(file, await (await get(path, token)).bytes());
  return duckDb.query(`SELECT ${select} FROM '${file}'`);
}

/** Sends readings to a new stream, and lists its files once they are all Parquet. */
async function compacted(stream, readings) {
  await api.stream(stream, { clock: "manual" });
  await api.send(stream, readings);
  // A seal makes them stable at once, and only stable readings go to the bucket.
  await api.seal(stream, 0);
  return eventually(async () => {
    const { files } = await api.ok("GET", `/v1/streams/${stream}/files`);
    expect([...new Set(files.map(({ form }) => form))]).toEqual(["parquet"]);
    return files;
  });
}

beforeAll(async () => {
  await api.stream("air", { clock: "manual" });
  await api.query("hourly", hourly);
  await api.query("counts", "SELECT COUNT(*) AS n FROM air WHERE site = 'oslo' WINDOW 1h");
  await api.send("air", air.toReversed());
  await api.seal("air", at("03:00"));
});

describe("reading back", () => {
  test("pages go by time and then source, in either order", async () => {
    expect(await read({})).toEqual({ readings: air, next: null, complete: true, warnings: [] });
    for (const [order, expected] of Object.entries({ asc: air, desc: air.toReversed() })) {
      const pages = [await read({ order, limit: 1, fields: "v" })];
      while (pages.at(-1).next) pages.push(await read({ order, limit: 2, fields: "v", after: pages.at(-1).next }));
      expect(pages.map(({ readings }) => readings.length)).toEqual([1, 2, 2]);
      expect(pages.flatMap(({ readings }) => readings)).toEqual(
        expected.map(({ source, time, v }) => ({ source, time, v })),
      );
    }
  });

  test("from, to, source, where and fields pick readings", async () => {
    const picked = async (parameters) => (await read(parameters)).readings;
    expect(await picked({ from: at("00:50"), to: at("02:10") })).toEqual(air.slice(2, 4));
    expect(await picked("source=c&source=b")).toEqual([air[1], air[3], air[4]]);
    expect(await picked({ where: "v >= 4 -- high" })).toEqual([air[1], air[3]]);
    expect(await picked({ source: "c", fields: "time, NOTE,nothing" })).toEqual([
      { source: "c", time: at("01:10"), note: "=1+1" },
    ]);
    expect((await read({ where: "sites = 'oslo'" })).warnings).toEqual([expect.stringContaining("Did you mean site?")]);
  });

  test.each([
    [{ where: "v > 1) OR (TRUE" }, "sql_syntax"],
    [{ where: "SUM(v) > 1" }, "sql_invalid"],
    [{ after: "nonsense" }, "invalid_parameter"],
    [{ from: 2, to: 1 }, "invalid_parameter"],
    [{ format: "csv", limit: 1 }, "invalid_parameter"],
  ])("%o is refused", async (parameters, code) => {
    expect(await refusal("GET", readingsOf("air", parameters))).toMatchObject({ status: 400, code });
  });
});

describe("exporting", () => {
  test("CSV has a column for each field, keeps text from running, and is the same with or without gzip", async () => {
    const lines = ["source,time,note,secret,site,v", `c,${at("01:10")},'=1+1,,oslo,4`, `b,${at("02:10")},,y,rome,err`];
    for (const encoding of ["gzip", "identity"]) {
      const response = await get(readingsOf("air", { format: "csv", from: at("01:00") }), admin, {
        "accept-encoding": encoding,
      });
      expect(response.headers.get("content-encoding") ?? "identity").toBe(encoding);
      expect(response.headers.get("access-control-allow-origin")).toBe("*");
      expect(await response.text()).toBe(`${lines.join("\r\n")}\r\n`);
    }
    expect(await text(readingsOf("air", { format: "csv", fields: "V,nothing", to: 0 }))).toBe(
      "source,time,v,nothing\r\n",
    );
    expect(await text(readingsOf("air", { format: "ndjson", to: 0 }))).toBe("");
  });

  test("DuckDB reads the Parquet", async () => {
    const rows = await parquetRows(
      readingsOf("air", { format: "parquet", source: "a" }),
      admin,
      "* REPLACE (epoch_ms(time) AS time)",
    );
    expect(rows).toEqual([air[0], air[2]].map((reading) => ({ ...reading, time: Date.parse(reading.time) })));
  });

  test("the manual's SQL for DuckDB reads an export, and the bucket's files", async () => {
    const reading = (_, temp) => ({ source: "c1", time: Date.parse(at("08:00")) + temp, temp, [`f${temp >> 3}`]: 1 });
    const files = await compacted("cellar", Array.from({ length: 30 }, reading));
    const directory = directoryWith({ "files.json": await text("/v1/streams/cellar/files") });
    const save = async (name, path) => {
      mkdirSync(dirname(join(directory, name)), { recursive: true });
      writeFileSync(join(directory, name), await (await get(path)).bytes());
    };
    await save("cellar.parquet", readingsOf("cellar", { format: "parquet" }));
    for (const { key } of files) await save(key, `/bucket/${key}`);
    await duckDb.query(`SET file_search_path = '${directory}'`);
    const examples = examplesOf("docs/archive.md").filter(({ language }) => language === "duckdb");
    expect([examples.length, files.length]).toEqual([2, 3]);
    for (const { text } of examples) {
      const local = text.replace(/^CREATE SECRET.*/, "").replace("r2://bridgenet", directory);
      expect(await duckDb.query(local)).toMatchObject([{ source: "c1", 'max("temp")': 29 }]);
    }
  });

  test.each(["ndjson", "csv"])("%s that is sent to a new stream gives the same readings", async (format) => {
    const sent = [
      { source: "a", time: "2025-03-01T00:00:00.000000001Z", v: 0.1, "gps.lat": -1e-7, ok: true },
      { source: "a", time: "2025-03-01T00:00:00.123456Z", v: 2, note: 'é, "so"\nthen' },
      { source: "a", time: "2025-03-01T00:00:00.123456Z", v: 2, note: 'é, "so"\nthen' },
    ];
    await api.send(`first-${format}`, sent);
    await api.send(`second-${format}`, await text(readingsOf(`first-${format}`, { format })));
    expect((await api.ok("GET", readingsOf(`second-${format}`))).readings).toEqual(sent);
  });

  test("a field that the stream has no room to list has its column", async () => {
    const fields = (prefix, length) => Object.fromEntries(Array.from({ length }, (_, index) => [prefix + index, 1]));
    await api.send("wide", [fields("a", limits.fieldsListedMax - 10), fields("b", 20)]);
    const [header] = (await text(readingsOf("wide", { format: "csv" }))).split("\r\n");
    expect(header.split(",").length).toBe(2 + limits.fieldsListedMax + 10);
  });

  test("one that fails has an error status if it can, and otherwise cannot be taken for whole", async () => {
    const noise = () => Buffer.from(crypto.getRandomValues(new Uint8Array(45_000))).toString("base64");
    const reading = (_, index) => ({
      source: "a",
      time: at(`0${Math.floor(index / 10)}:0${index % 10}`),
      ...(index < 10 && { noise: noise() }),
    });
    const files = await compacted("lossy", Array.from({ length: 70 }, reading));
    const lost = files.find(({ to }) => to > at("06:09"));
    await api.ok("DELETE", `/bucket/${lost.key}`);

    const named = expect.stringContaining(`from ${lost.from} to ${lost.to}`);
    for (const format of ["csv", "ndjson", "parquet"]) {
      const early = await refusal("GET", readingsOf("lossy", { format, from: at("01:00") }));
      expect(early).toMatchObject({ status: 500, code: "archive_damaged", message: named });
    }
    for (const format of ["csv", "ndjson"]) {
      const response = await get(readingsOf("lossy", { format }));
      expect(response.status).toBe(200);
      await expect(response.text()).rejects.toThrow();
      const plain = await (await get(readingsOf("lossy", { format }), admin, { "accept-encoding": "identity" })).text();
      expect(plain.split("\n").at(-2)).toMatch(/^"This export is incomplete\. [^"]*T06:00[^"]*$/);
    }
  });
});

describe("asking once", () => {
  const shape = ({ query, revision, ...result }) => result;

  test("with a WINDOW it gives what a query has, for the windows that start in the range", async () => {
    const answer = await ask(hourly);
    expect(answer).toMatchObject({ complete: true, scanned: { readings: 5 } });
    expect(answer.results.map(shape)).toEqual((await api.results("hourly")).map(shape));
    const { results } = await ask("SELECT COUNT(*) AS n FROM air WINDOW 2h EVERY 1h", {
      from: at("00:01"),
      to: at("02:01"),
    });
    expect(results).toMatchObject([
      { start: at("01:00"), closed: true, rows: [{ n: 2 }] },
      { start: at("02:00"), closed: false, revision: 0, rows: [{ n: 1 }] },
    ]);
  });

  test("without one it aggregates the whole range, or lists readings, though a live query still may not", async () => {
    const grouped =
      "SELECT source, SUM(v) AS total FROM air GROUP BY source HAVING total > 3 ORDER BY total DESC LIMIT 1";
    const listed = "SELECT v * 2 AS twice FROM air WHERE site = 'oslo' ORDER BY twice DESC LIMIT 1";
    expect((await ask(grouped)).rows).toEqual([{ source: "b", total: 10 }]);
    expect((await ask(listed)).rows).toEqual([{ source: "c", time: at("01:10"), twice: 8 }]);
    expect((await ask("SELECT COUNT(*) AS n, MAX(v) AS most FROM air", { to: 0 })).rows).toEqual([
      { n: 0, most: null },
    ]);
    for (const sql of [grouped, listed])
      expect(await refusal("PUT", "/v1/queries/live", { sql })).toMatchObject({
        status: 400,
        message: expect.stringContaining("window"),
      });
  });

  test("format=rows and csv give one table, with warnings in a header", async () => {
    expect((await ask(hourly, { format: "rows" }))[0]).toEqual({
      start: at("00:00"),
      end: at("01:00"),
      site: "oslo",
      total: 3,
    });
    const response = await get(
      urlOf("/v1/sql", { sql: 'SELECT COUNT("nö") AS n, site FROM air GROUP BY site', format: "csv" }),
    );
    expect(await response.text()).toBe("n,site\r\n0,oslo\r\n0,rome\r\n");
    expect(response.headers.get("warning")).toContain("No reading has had a field");
    const all = await text(urlOf("/v1/sql", { sql: "SELECT * FROM air LIMIT 2", format: "csv" }));
    expect(all.split("\r\n")[0].split(",").sort()).toEqual(["secret", "site", "source", "time", "v"]);
  });

  test("FROM may name queries", async () => {
    const rows = async (sql, range?) => (await ask(sql, range)).rows;
    expect(await rows("SELECT site, MAX(total) AS peak FROM hourly GROUP BY site")).toEqual([
      { site: "oslo", peak: 4 },
      { site: "rome", peak: 10 },
    ]);
    expect(await rows("SELECT * FROM hourly LIMIT 1", { from: at("01:00") })).toEqual([
      { start: at("01:00"), end: at("02:00"), site: "oslo", total: 4 },
    ]);
    expect(await rows("SELECT total FROM hourly ORDER BY 1 DESC LIMIT 2")).toMatchObject([{ total: 10 }, { total: 4 }]);
    // `counts` has no result for the last hour, which stands for a count of 0.
    const joined = await rows("SELECT site, n FROM hourly CROSS JOIN counts");
    expect(joined.map(({ site, n }) => `${site} ${n}`)).toEqual(["oslo 2", "rome 2", "oslo 1", "rome 0"]);
    const { results } = await ask("SELECT SUM(total) AS total FROM hourly WINDOW 2h EVERY 1h", { from: at("00:00") });
    expect(results.map(({ start, closed, rows }) => [start, closed, rows[0].total])).toEqual([
      [at("00:00"), true, 17],
      [at("01:00"), true, 4],
      [at("02:00"), false, null],
    ]);
  });

  test("it creates nothing, and says where a mistake is", async () => {
    const sql = "SELECT COUNT(*) FROM nowhere WINDOW 1m";
    expect(await refusal("POST", "/v1/sql", { sql })).toMatchObject({ status: 404, code: "stream_not_found" });
    expect(await refusal("GET", readingsOf("nowhere"))).toMatchObject({ status: 404 });
    expect(await refusal("GET", "/v1/streams/nowhere")).toMatchObject({ status: 404 });
    const mistake = await refusal("POST", "/v1/sql", { sql: "SELECT site,\n  v FROM air GROUP BY site" });
    expect(mistake).toMatchObject({ status: 400, line: 2, column: 3 });
  });
});

test("deleting takes out what a dry run counts, and revises windows", async () => {
  await api.stream("bin", { clock: "manual" });
  await api.query("binned", "SELECT COUNT(*) AS n FROM bin WINDOW 1d");
  await api.send("bin", [...air, { source: "o'x", time: at("00:20"), v: 3 }]);
  await api.seal("bin", "2025-03-02");
  for (const unsafe of ["", "dryRun=true", "to=now&where=", "where=v=1&where=v=2", "to=now&dryRun="])
    expect(await refusal("DELETE", readingsOf("bin", unsafe)), unsafe).toMatchObject({ status: 400 });
  for (const slip of ["from=2026", "from=20260101", "from=1767225600", "where=vv IS NULL"])
    expect(await refusal("DELETE", readingsOf("bin", slip)), slip).toMatchObject({ code: "invalid_parameter" });
  expect(await refusal("DELETE", readingsOf("bin", "source=a"), { dryRun: true })).toMatchObject({ status: 400 });
  const choice = `source=a&source=o'x&where=v>1&to=${at("01:00")}`;
  expect(await api.ok("DELETE", readingsOf("bin", `${choice}&dryRun=true`))).toEqual({ deleted: 2 });
  expect(await api.ok("DELETE", readingsOf("bin", choice))).toEqual({ deleted: 2 });
  expect((await api.ok("GET", readingsOf("bin"))).readings).toEqual(air.toSpliced(2, 1));
  await eventually(async () => expect((await api.results("binned"))[0].rows).toEqual([{ n: 4 }]));
});

test("a deleted reading is no longer its source's last, until it is sent again", async () => {
  const reading = (source, clock, v) => ({ source, time: at(clock), v });
  const sent = [reading("a", "00:10", 85), reading("b", "00:10", 20), reading("c", "00:30", 85)];
  await api.send("probes", sent);
  const lastReadings = async () =>
    (await api.ok("GET", "/v1/streams/probes/sources")).sources.map(({ lastReading }) => lastReading);
  expect(await api.ok("DELETE", readingsOf("probes", { where: "v = 85", to: at("00:20") }))).toEqual({ deleted: 1 });
  expect(await lastReadings()).toEqual([null, sent[1], sent[2]]);
  await api.ok("DELETE", readingsOf("probes", { source: "b" }));
  await api.send("probes", [sent[0]]);
  expect(await lastReadings()).toEqual([sent[0], null, sent[2]]);
  await api.send("probes", [{ ...reading("c", "00:40", 1), note: "x".repeat(5000) }]);
  await api.ok("DELETE", readingsOf("probes", { where: "note LIKE 'x%'" }));
  expect(await lastReadings()).toEqual([sent[0], null, null]);
});

describe("under a fence", () => {
  const oslo = air.filter(({ site }) => site === "oslo");
  let token;
  beforeAll(async () => {
    const issued = await api.ok("POST", "/v1/tokens", { history: ["air", "hourly", "oslo"], where: "site = 'oslo'" });
    expect(issued.history).toEqual(["air", "hourly", "oslo"]);
    token = issued.token;
    await api.stream("oslo", { clock: "manual" });
    await api.send("oslo", oslo);
    await api.seal("oslo", at("03:00"));
  });

  const pages = [
    {},
    { limit: 3 },
    { limit: 1, order: "desc" },
    { source: "b" },
    { after: "x" },
    { fields: "secret,v" },
  ];
  const conditions = ["TRUE OR TRUE", "secret = 'x'", "secrets > 1", "v + 1 > 0", "TRUE) OR (TRUE", "TRUE --"];
  const exports = ["csv", "ndjson", "parquet"].flatMap((format) => [{ format }, { format, fields: "SECRET,v" }]);
  const questions = [
    "SELECT * FROM NAME",
    "SELECT secrets, secret FROM NAME WHERE FALSE OR TRUE ORDER BY v DESC LIMIT 2",
    "SELECT site, COUNT(*), SUM(v), MAX(secret) FROM NAME GROUP BY site",
    "SELECT COUNT(*) FROM NAME WINDOW 2h EVERY 1h WHERE TRUE -- and so on",
  ];

  test("every reply is the same as if the stream had no other readings", async () => {
    const paths = (name) => [
      ...[...pages, ...conditions.map((where) => ({ where })), ...exports].map((each) => readingsOf(name, each)),
      ...questions.flatMap((sql) =>
        ["json", "csv"].map((format) => urlOf("/v1/sql", { sql: sql.replace("NAME", name), format })),
      ),
    ];
    const seen = async (path) => {
      const response = await get(path, token);
      return [response.status, response.headers.get("warning"), Buffer.from(await response.bytes()).toString("latin1")];
    };
    for (const [index, path] of paths("air").entries())
      expect(await seen(path), path).toEqual(await seen(paths("oslo")[index]));
    expect((await read({}, token)).readings).toEqual(oslo);
    expect(await ask("SELECT SUM(v) AS v FROM air", {}, token)).toMatchObject({ rows: [{ v: 7 }], scanned: null });
  });

  test.each(["hourly", "air JOIN air b USING (site)", "air UNION ALL SELECT typo FROM air"])(
    "FROM %s is the admin's",
    async (from) => {
      const reply = await refusal("POST", "/v1/sql", { sql: `SELECT typo FROM ${from}` }, bearing(token));
      expect(reply).toEqual({ status: 403, code: "forbidden", message: "SQL over queries needs the admin token." });
    },
  );
});
