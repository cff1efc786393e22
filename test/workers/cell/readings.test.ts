import { request } from "node:http";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { limits } from "../../../core/protocol/limits.ts";
import { eventually, token, useServer } from "../../support/server.ts";
import { T } from "../traffic.ts";

const api = useServer();
let streams = 0;

/** A new stream with one query over it. `close` seals a manual clock and gives the results. */
async function setUp(select = "COUNT(*) AS n, SUM(v) AS total", rest = "WINDOW 1m", settings = { clock: "manual" }) {
  const name = `s${++streams}`;
  await api.stream(name, settings);
  await api.query(`${name}.q`, `SELECT ${select} FROM ${name} ${rest}`);
  const close = async () => {
    await api.seal(name, "2100-01-01");
    return api.results(`${name}.q`);
  };
  return {
    name,
    post: (body, search = "", headers = {}) =>
      api.request("POST", `/v1/streams/${name}/readings${search}`, body, headers),
    send: (body, headers?) => api.send(name, body, headers),
    close,
    rows: async () => (await close()).flatMap((result) => result.rows),
    latest: () => api.ok("GET", `/v1/queries/${name}.q/latest`),
  };
}

describe("bodies", () => {
  const bodies = {
    "a JSON array": `[{"source":"a","time":${T},"v":1.5},{"source":"b","time":${T},"v":2}]`,
    NDJSON: `{"source":"a","time":${T},"v":1.5}\n{"source":"b","time":${T},"v":2}\n`,
    CSV: "source,time,v\na,2020-01-01T00:00:00Z,1.5\nb,2020-01-01T00:00:00Z,2\n",
  };

  test.each(Object.keys(bodies))(
    "%s is known by its content, gzipped or not, and the same in every form",
    async (form) => {
      const stream = await setUp();
      const labelled = { "content-type": "application/x-www-form-urlencoded" };
      expect(await stream.send(bodies[form], labelled)).toEqual({
        accepted: 2,
        duplicate: 0,
        late: 0,
        rejected: 0,
        problems: [],
      });
      expect(await stream.send(gzipSync(bodies[form]), { "content-encoding": "gzip" })).toMatchObject({ duplicate: 2 });
      expect(await stream.send(gzipSync(bodies.NDJSON))).toMatchObject({ duplicate: 2 });
      expect(await stream.rows()).toEqual([{ n: 2, total: 3.5 }]);
    },
  );

  test("a gzipped, chunked body counts; a truncated one is 400; one that inflates past the limit is 413", async () => {
    const stream = await setUp();
    const lines = Array.from({ length: 5000 }, (_, v) => JSON.stringify({ time: T, v }));
    const zipped = gzipSync(lines.join("\n"));
    const headers = { authorization: `Bearer ${token}`, "content-encoding": "gzip" };

    expect(await stream.post(zipped.subarray(0, -20), "", headers)).toMatchObject({
      status: 400,
      body: { code: "invalid_gzip" },
    });
    // Damaged at its very end, so it is 413 and not 400 only if inflating stops at the limit.
    const bomb = gzipSync(Buffer.alloc(10 * limits.bodyBytesMax, " ")).subarray(0, -20);
    expect(await stream.post(bomb, "", headers)).toMatchObject({ status: 413, body: { code: "body_too_large" } });

    const status = await new Promise((resolve, reject) => {
      const chunked = request(
        `${api.url}/v1/streams/${stream.name}/readings`,
        { method: "POST", headers },
        (response) => resolve(response.resume().statusCode),
      );
      for (let from = 0; from < zipped.length; from += 1000) chunked.write(zipped.subarray(from, from + 1000));
      chunked.on("error", reject).end();
    });
    expect(status).toBe(200);
    expect(await stream.rows()).toMatchObject([{ n: 5000 }]);
    const { refused } = await api.ok("GET", `/v1/streams/${stream.name}`);
    expect(refused.map(({ status }) => status)).toEqual([413, 400]);
  });

  test("a plain body past the limit is 413", async () => {
    const stream = await setUp();
    expect(await stream.post(" ".repeat(limits.bodyBytesMax + 1))).toMatchObject({ status: 413 });
  });

  test("60,000 readings in over 5 MB are ordinary, and so is their resend", async () => {
    const stream = await setUp();
    const body = JSON.stringify(
      Array.from({ length: 60_000 }, (_, v) => ({
        source: `s${v % 900}`,
        time: T + v,
        v,
        note: `note ${v}`.padEnd(40),
      })),
    );
    expect(body.length).toBeGreaterThan(5_000_000);
    expect(await stream.send(body)).toMatchObject({ accepted: 60_000 });
    expect(await stream.send(body)).toMatchObject({ duplicate: 60_000 });
    expect(await stream.rows()).toEqual([{ n: 60_000, total: (60_000 * 59_999) / 2 }]);
  });

  test("one bad line costs no other, and is named", async () => {
    const stream = await setUp();
    const { status, body } = await stream.post(
      `{"time":${T},"v":1}\n{"v":\n\n{"time":"soon","source":"c"}\n{"time":${T},"v":2}`,
    );
    expect([status, body.accepted, body.rejected]).toEqual([200, 2, 2]);
    expect(body.problems).toMatchObject([
      { index: 1, line: 2 },
      { index: 2, line: 4, source: "c" },
    ]);
  });

  test("a body that cannot be read is 400, and creates no stream", async () => {
    expect((await api.request("POST", "/v1/streams/unread/readings", new Uint8Array([0, 1, 2, 255]))).status).toBe(400);
    expect((await api.request("GET", "/v1/streams/unread")).status).toBe(404);
  });

  test("parsing settings take effect at once, and URL parameters override them", async () => {
    const stream = await setUp("source, site, MIN(time) AS first", "GROUP BY source, site WINDOW 1d");
    await stream.send({ time: T, id: "x" });
    await api.stream(stream.name, { sourceField: "id", timeField: "at", inputTimezone: "Europe/Oslo" });
    await stream.send({ at: "2020-01-01 02:00:00", id: "a" });
    await stream.post("b|2020-01-01 02:00:00", "?columns=id,at&delimiter=|&inputTimezone=UTC&tag.site=oslo");
    expect(await stream.rows()).toEqual([
      { source: "a", site: null, first: T + 3_600_000 },
      { source: "b", site: "oslo", first: T + 7_200_000 },
      { source: "unknown", site: null, first: T },
    ]);
    expect((await stream.post("{}", "?precision=days")).body.message).toContain("precision");
  });
});

describe("identity", () => {
  test("equal readings in one request all count, and its retry does not", async () => {
    const stream = await setUp();
    const three = Array(3).fill({ time: T, v: 1 });
    expect(await stream.send(three)).toMatchObject({ accepted: 3 });
    expect(await stream.send(three)).toMatchObject({ duplicate: 3 });
  });

  test("readings with no time are the same only under one Idempotency-Key", async () => {
    const stream = await setUp();
    const outcomes = [];
    for (const key of [undefined, undefined, "k", "k", "other"]) {
      outcomes.push((await stream.send({ v: 1 }, key && { "idempotency-key": key })).accepted);
    }
    expect(outcomes).toEqual([1, 1, 1, 0, 1]);
  });

  test("with dedupe off, content is no identity but a key still is", async () => {
    const stream = await setUp(undefined, undefined, { clock: "manual", dedupe: false });
    for (const key of [undefined, undefined, "k", "k"])
      await stream.send({ time: T, v: 1 }, key && { "idempotency-key": key });
    expect(await stream.rows()).toMatchObject([{ n: 3 }]);
  });

  test("ids too long for a double stay apart, and so do times 1 ns apart", async () => {
    const stream = await setUp("source, COUNT(*) AS n", "GROUP BY source WINDOW 1m");
    await stream.send(
      `{"source":9007199254740992,"time":${T}000000,"v":1}\n{"source":9007199254740993,"time":${T}000000,"v":1}`,
    );
    await stream.send(`{"source":9007199254740992,"time":${T}000001,"v":1}`);
    expect(await stream.rows()).toEqual([
      { source: "9007199254740992", n: 2 },
      { source: "9007199254740993", n: 1 },
    ]);
  });
});

describe("time on the wall clock", () => {
  test("a reading from tomorrow is rejected by name, and the others count", async () => {
    const stream = await setUp(undefined, "WINDOW 1d", {});
    const time = Date.now();
    const future = { source: "A", time: time + 86_400_000, v: 99 };
    expect(await stream.send([future, ...[1, 2, 3].map((v) => ({ source: "B", time, v }))])).toMatchObject({
      accepted: 3,
      rejected: 1,
      problems: [{ index: 0, code: "future_time", source: "A" }],
    });
    await eventually(async () => expect((await stream.latest()).rows).toEqual([{ n: 3, total: 6 }]));
  });

  test("seconds, ms, µs and ns share a window, and an unset clock is rejected with a hint", async () => {
    const stream = await setUp("COUNT(DISTINCT source) AS sources, COUNT(DISTINCT time) AS instants", undefined, {});
    const seconds = Math.floor(Date.now() / 1000);
    const stamps = [seconds, `${seconds}000`, `${seconds}000000`, `${seconds}000000000`, 12];
    const outcome = await stream.send(stamps.map((ts, source) => `{"source":${source},"ts":${ts}}`).join("\n"));
    expect(outcome).toMatchObject({ accepted: 4, rejected: 1, problems: [{ code: "unset_clock", source: "4" }] });
    expect(outcome.problems[0].message).toMatch(/clock looks unset/);
    await eventually(async () => expect((await stream.latest()).rows).toEqual([{ sources: 4, instants: 1 }]));
  });
});

describe("values", () => {
  test("NaN, null and overflow are NULL, and the rest of their readings survives", async () => {
    const stream = await setUp("COUNT(*) AS n, COUNT(t) AS known, AVG(t) AS mean, MAX(h) AS h");
    await stream.send(
      ['"t":10', '"t":NaN,"h":40', '"t":null', '"t":20', '"t":1e999'].map((rest) => `{"time":${T},${rest}}`).join("\n"),
    );
    expect(await stream.rows()).toEqual([{ n: 5, known: 2, mean: 15, h: 40 }]);
  });

  test("means and medians of separate parcels are those of the whole", async () => {
    const stream = await setUp("AVG(a) AS mean, MEDIAN(b) AS median");
    await stream.send([
      { time: T, a: 10 },
      { time: T, b: 5 },
    ]);
    await eventually(async () => expect((await stream.latest()).readingCount).toBe(2));
    await stream.send([...Array(3).fill({ time: T, a: 20 }), ...[-20, -19, -18, -17].map((b) => ({ time: T, b }))]);
    expect(await stream.rows()).toEqual([{ mean: 17.5, median: -18 }]);
  });

  test("the top five by a mean are numbers, though half the sources lack the field", async () => {
    const stream = await setUp("source, AVG(P1) AS pm", "GROUP BY source WINDOW 1m ORDER BY pm DESC LIMIT 5");
    await stream.send(
      Array.from({ length: 20 }, (_, n) => ({ source: n, time: T, ...(n % 2 ? { P1: n } : { t: 1 }) })),
    );
    expect((await stream.rows()).map(({ pm }) => pm)).toEqual([19, 17, 15, 13, 11]);
  });

  test("groups past maxGroups become `other`, and harm no other query", async () => {
    const stream = await setUp("k, COUNT(*) AS n", "GROUP BY k WINDOW 1m", { clock: "manual", maxGroups: 100 });
    await api.query("unharmed", `SELECT COUNT(*) AS n FROM ${stream.name} WINDOW 1m`);
    for (const parity of [1, 0])
      await stream.send(Array.from({ length: 75 }, (_, n) => ({ time: T, k: 2 * n + parity })));
    const [result] = await stream.close();
    expect(result).toMatchObject({ flags: ["overflow"], other: { k: null, n: 50 }, readingCount: 150 });
    expect(result.rows).toEqual(Array.from({ length: 100 }, (_, k) => ({ k, n: 1 })));
    expect(await api.results("unharmed")).toMatchObject([{ flags: [], rows: [{ n: 150 }] }]);
  });

  test.each(["__proto__", "constructor", "<img src=x>", "=1+1"])(
    "%s is ordinary as a field, a column, a group key and a source",
    async (word) => {
      const rest = `WHERE source = '${word}' AND k = '${word}' GROUP BY source, k WINDOW 1m`;
      const stream = await setUp(`source, k, SUM("${word}") AS "${word}", COUNT(toString) AS absent`, rest);
      const watcher = await api.subscribe({ sql: `SELECT * FROM ${stream.name} WHERE "${word}" = 1` });
      await stream.send(`{"source":"${word}","time":${T},"k":"${word}","${word}":1}`);
      await stream.send(`source,time,k,${word}\n${word},${T},${word},2`);
      await stream.send({ source: word, time: T, k: word });

      expect(JSON.stringify(await stream.rows())).toBe(`[{"source":"${word}","k":"${word}","${word}":3,"absent":0}]`);
      await eventually(() =>
        expect(watcher.readings().map(Object.entries)).toEqual([expect.arrayContaining([[word, 1]])]),
      );
      const source = await api.ok("GET", `/v1/streams/${stream.name}/sources/${encodeURIComponent(word)}`);
      expect(source).toMatchObject({ id: word, counts: { accepted: 3 } });
      expect((await api.ok("GET", `/v1/streams/${stream.name}`)).fields).toContainEqual({
        name: word,
        types: ["number"],
      });
    },
  );

  test("names such as __proto__ are ordinary text", async () => {
    const stream = await setUp("source, __proto__, SUM(constructor) AS total", "GROUP BY source, __proto__ WINDOW 1m");
    await stream.send(`{"source":"<img src=x>","time":${T},"__proto__":"=1+1","constructor":2}`);
    expect(JSON.stringify(await stream.rows())).toBe('[{"source":"<img src=x>","__proto__":"=1+1","total":2}]');
  });
});
