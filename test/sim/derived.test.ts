import { describe, expect, test } from "vitest";
import { limits } from "../../core/protocol/limits.ts";
import { closed, hour, iso, minute, second, T, World } from "../support/world.ts";

const bySite = (stream) => `SELECT site, SUM(v) AS total FROM ${stream} GROUP BY site WINDOW 1m`;

/** Queries `q` over stream `s` and `r` over stream `t`, each with a total for each site. */
async function twoStreams(settings = {}, other = settings) {
  const world = await World.start({ sql: bySite("s"), ...settings });
  await world.run(world.worker.putStream("t", other));
  await world.query("r", bySite("t"));
  const sendTo = (stream, readings) => world.run(world.worker.send(stream, [readings].flat()));
  return Object.assign(world, { sendTo, latest: (name) => world.run(world.worker.latest(name)) });
}

const joinSql = "SELECT site, q.total + r.total AS both FROM q JOIN r USING (site)";
const operators = (world) => world.cluster.objects.filter(({ role, store }) => role === "operator" && store.size > 0);

describe("a query over a query", () => {
  test("runs once for each result, and is revised with it", async () => {
    const world = await twoStreams();
    await world.query("big", "SELECT COUNT(*) AS n FROM q WHERE total > 5");
    await world.send([
      { site: "oslo", v: 9, time: T },
      { site: "rome", v: 4, time: T },
    ]);
    await world.until(T + 76 * second);
    const first = { start: iso(T), end: iso(T + minute), closed: true, complete: true, flags: [] };
    expect(await world.results("big")).toMatchObject([{ ...first, revision: 1, rows: [{ n: 1 }] }]);
    await world.send({ site: "rome", v: 3, time: T });
    await world.pass(3 * second);
    expect(await world.results("big")).toMatchObject([{ ...first, revision: 2, readingCount: 2, rows: [{ n: 2 }] }]);
  });

  test("keeps a result in which nothing passed, since its input had readings", async () => {
    const world = await twoStreams();
    await world.query("big", "SELECT COUNT(*) AS n FROM q WHERE total > 5");
    await world.send({ site: "oslo", v: 1, time: T });
    await world.until(T + 5 * minute);
    expect(await world.rows("big")).toEqual([{ n: 0 }]);
  });

  test("backfills nothing, not even when an earlier window is revised", async () => {
    const world = await twoStreams();
    await world.send({ site: "oslo", v: 1, time: T });
    await world.until(T + 80 * second);
    await world.query("copy", "SELECT * FROM q");
    await world.send([
      { site: "oslo", v: 2, time: T },
      { site: "oslo", v: 4, time: T + minute },
    ]);
    await world.until(T + 3 * minute);
    expect(await world.results("copy")).toMatchObject([{ start: iso(T + minute), rows: [{ site: "oslo", total: 4 }] }]);
  });

  test("a chain as long as the limit stays within the platform's call depth", async () => {
    const world = await twoStreams();
    let name = "q";
    for (let level = 1; level <= limits.queryLevelsMax; level++) {
      await world.query(`c${level}`, `SELECT site, a.total + 1 AS total FROM ${name} a JOIN r b USING (site)`);
      name = `c${level}`;
    }
    await expect(world.query("more", `SELECT * FROM ${name}`)).rejects.toMatchObject({ code: "sql_limit" });
    for (const stream of ["s", "t"]) await world.sendTo(stream, { site: "oslo", v: 1, time: T });
    await world.until(T + 80 * second);
    expect(await world.rows(name)).toEqual([{ site: "oslo", total: 1 + limits.queryLevelsMax }]);
  });
});

describe("a roll-up", () => {
  const sql = "SELECT site, SUM(total) AS total, COUNT(*) AS minutes FROM q GROUP BY site WINDOW 5m";

  test("closes on time though its input has gone idle, and then makes no calls", async () => {
    const world = await twoStreams();
    await world.query("five", sql);
    await world.send([
      { site: "oslo", v: 1, time: T },
      { site: "oslo", v: 2, time: T + minute },
    ]);
    await world.until(T + 5 * minute + 14 * second);
    expect(await world.results("five")).toEqual([]);
    expect(await world.latest("five")).toMatchObject({ closed: false, rows: [{ total: 3 }] });
    await world.pass(4 * second);
    expect(await world.results("five")).toMatchObject([
      { revision: 1, rows: [{ site: "oslo", total: 3, minutes: 2 }] },
    ]);

    await world.pass(2 * hour);
    const { requests } = world.cluster;
    await world.pass(24 * hour);
    expect(world.cluster.requests).toBe(requests);
  });

  test("takes a revision in the place of what it revises", async () => {
    const world = await twoStreams();
    await world.query("five", sql);
    await world.send({ site: "oslo", v: 1, time: T });
    await world.until(T + 6 * minute);
    await world.send({ site: "oslo", v: 10, time: T });
    await world.pass(3 * second);
    expect(await world.results("five")).toMatchObject([{ revision: 2, rows: [{ total: 11, minutes: 1 }] }]);
  });

  test("says so if it began in the middle of a window", async () => {
    const world = await twoStreams();
    await world.send({ site: "oslo", v: 1, time: T });
    await world.until(T + 2 * minute);
    await world.query("five", sql);
    await world.send([
      { site: "oslo", v: 2 },
      { site: "oslo", v: 4, time: T + 5 * minute },
    ]);
    await world.until(T + 11 * minute);
    expect(await world.results("five")).toMatchObject([
      { flags: ["started_midway"], rows: [{ total: 2 }] },
      { flags: [], rows: [{ total: 4 }] },
    ]);
  });

  test.each(["q", "copy"])("of %s says so if that began after readings of the window", async (input) => {
    const world = await World.start({ sql: "" });
    await world.send({ site: "oslo", v: 1 });
    await world.until(T + 2 * minute);
    await world.query("q", bySite("s"));
    await world.query("copy", "SELECT * FROM q");
    await world.query("five", sql.replace("FROM q", `FROM ${input}`));
    await world.send([2, 5].map((v) => ({ site: "oslo", v, time: T + v * minute })));
    await world.until(T + 11 * minute);
    expect(await world.results("five")).toMatchObject([
      { flags: ["started_midway"], rows: [{ total: 2 }] },
      { flags: [], rows: [{ total: 5 }] },
    ]);
  });

  test.each([
    ["`wait` is shortened", { wait: "1h" }, { wait: "1s" }],
    ["the wall clock takes over", { clock: "manual" }, { clock: "wall" }],
  ])("closes over an idle input when %s", async (_, before, after) => {
    const world = await twoStreams(before);
    await world.query("five", sql);
    await world.send({ site: "oslo", v: 1 });
    if (before.clock) await world.seal(T + minute);
    await world.until(T + (before.clock ? 2 : 62) * minute);
    await world.settings(after);
    await world.pass(before.clock ? 4 * minute : 10 * second);
    expect(await world.rows("five")).toHaveLength(1);
  });

  test("frees its inputs' rows once they are final, and all that it holds in the end", async () => {
    const world = await twoStreams({ retention: "3h" });
    await world.query("five", sql);
    const sheets = () => operators(world).flatMap(({ store }) => store.keys({ from: "sheet/", to: "sheet0" })).length;
    for (let count = 0; count < 600; count++, await world.pass(minute)) await world.send({ site: "oslo", v: 1 });
    expect(sheets()).toBeLessThan(140);
    await world.pass(8 * hour);
    expect(sheets()).toBe(0);
  });
});

describe("a join", () => {
  test("waits for its slower input", async () => {
    const world = await twoStreams({ wait: "1s" }, { wait: "40s" });
    await world.query("j", joinSql);
    await world.sendTo("s", { site: "oslo", v: 1, time: T });
    await world.until(T + 90 * second);
    await world.sendTo("t", { site: "oslo", v: 2, time: T });
    expect(await world.results("j")).toEqual([]);
    await world.until(T + 103 * second);
    expect(await world.results("j")).toMatchObject([{ revision: 1, rows: [{ site: "oslo", both: 3 }] }]);
  });

  test("takes an idle input for one with no readings", async () => {
    const world = await twoStreams();
    await world.query("errors", "SELECT COUNT(*) AS n FROM t WINDOW 1m");
    await world.query("j", "SELECT site, total, n FROM q CROSS JOIN errors");
    await world.query("u", "SELECT site, total FROM q UNION ALL SELECT 'none', n FROM errors");
    await world.sendTo("s", { site: "oslo", v: 1, time: T });
    await world.until(T + 80 * second);
    expect(await world.rows("j")).toEqual([{ site: "oslo", total: 1, n: 0 }]);
    expect(await world.rows("u")).toHaveLength(2);
  });

  test("is readable when the last of its streams is sealed", async () => {
    const world = await twoStreams({ clock: "manual" });
    await world.query("j", joinSql);
    await world.query("sum", "SELECT SUM(both) AS sum FROM j WINDOW 1h");
    for (const stream of ["s", "t"])
      await world.sendTo(
        stream,
        [0, 1].map((n) => ({ site: "oslo", v: 1, time: iso(n * minute) })),
      );
    await world.seal(hour);
    expect(await world.results("sum")).toEqual([]);
    await world.run(world.worker.seal("t", hour));
    expect(await world.rows("sum")).toEqual([{ sum: 4 }]);
  });

  test("shows its open window to whoever asks", async () => {
    const world = await twoStreams();
    await world.query("j", joinSql);
    expect(await world.latest("j")).toBeNull();
    for (const stream of ["s", "t"]) await world.sendTo(stream, { site: "oslo", v: 2 });
    await world.pass(2 * second);
    expect(await world.latest("j")).toMatchObject({ closed: false, revision: 0, rows: [{ both: 4 }] });
  });

  test("is shared by queries that word it differently, and goes with the last of them", async () => {
    const world = await twoStreams();
    await world.query("j", joinSql);
    await world.query("k", "SELECT MAX(b.total) AS most FROM r b JOIN q a ON a.site = b.site");
    expect(operators(world)).toHaveLength(5);
    expect((await world.run(world.worker.explain("k"))).shared).toEqual([
      { kind: "join", of: expect.arrayContaining(["q", "r"]), readers: 2 },
    ]);
    await world.run(world.worker.deleteQuery("j"));
    for (const stream of ["s", "t"]) await world.sendTo(stream, { site: "oslo", v: 2, time: T });
    await world.until(T + 80 * second);
    expect(await world.rows("k")).toEqual([{ most: 2 }]);
    await world.run(world.worker.deleteQuery("k"));
    await world.pass(second);
    expect(operators(world)).toHaveLength(2);
  });

  test("has a filter applied before the rows are sent", async () => {
    const world = await twoStreams({ region: "weur" }, { region: "oc" });
    await world.query("j", `${joinSql} WHERE q.total > 98`);
    const sent = [];
    world.cluster.taps.push(({ envelope }) => envelope.method === "feed" && sent.push(...envelope.request.sheets));
    const readings = Array.from({ length: 100 }, (_, v) => ({ site: `s${v}`, v, time: T }));
    for (const stream of ["s", "t"]) await world.sendTo(stream, readings);
    await world.until(T + 80 * second);
    expect(await world.rows("j")).toEqual([{ site: "s99", both: 198 }]);
    expect(sent.map(({ json }) => JSON.parse(json).length).sort()).toEqual([1, 1, 100]);
  });
});

describe("changes", () => {
  test("that would make a cycle are refused", async () => {
    const world = await twoStreams();
    await world.query("a", "SELECT * FROM q");
    await world.query("b", "SELECT * FROM a");
    for (const [name, input] of [
      ["a", "b"],
      ["q", "b"],
      ["a", "a"],
    ])
      await expect(world.query(name, `SELECT * FROM ${input}`)).rejects.toMatchObject({ status: 400, code: "cycle" });
  });

  test("that make a cycle together do not both stand", async () => {
    const world = await twoStreams();
    for (const name of ["a", "b"]) await world.query(name, "SELECT * FROM q");
    const put = (name, input) => world.worker.putQuery(name, `SELECT * FROM ${input}`);
    const outcomes = await world.run(Promise.allSettled([put("a", "b"), put("b", "a")]));
    expect(outcomes.map(({ reason }) => reason?.code)).toContain("cycle");
    await world.send({ site: "oslo", v: 1, time: T });
    await world.until(T + 80 * second);
    for (const name of ["a", "b"]) expect(await world.rows(name)).toEqual([{ site: "oslo", total: 1 }]);
  });

  test("that would break a reader are refused, and others reach it", async () => {
    const world = await twoStreams();
    await world.query("j", joinSql);
    for (const breaking of [
      () => world.run(world.worker.deleteQuery("q")),
      () => world.run(world.worker.deleteStream("s")),
      () => world.query("q", "SELECT site, SUM(v) AS other FROM s GROUP BY site WINDOW 1m"),
      () => world.query("q", "SELECT site, SUM(v) AS total FROM s GROUP BY site WINDOW 2m"),
    ])
      await expect(breaking()).rejects.toMatchObject({ status: 409, message: expect.stringMatching(/\bj\b/) });
    await world.query("q", "SELECT site, 10 * SUM(v) AS total, COUNT(*) FROM s GROUP BY site WINDOW 1m");
    for (const stream of ["s", "t"]) await world.sendTo(stream, { site: "oslo", v: 1, time: T });
    await world.until(T + 80 * second);
    expect(await world.rows("j")).toEqual([{ site: "oslo", both: 11 }]);
  });

  test("take a query from a stream to queries and back, with its history, readers and subscribers", async () => {
    const world = await twoStreams();
    await world.query("top", "SELECT * FROM r");
    const socket = await world.subscribe({ query: "r" });
    for (const [index, sql] of [bySite("t"), "SELECT site, 10 * total AS total FROM q", bySite("t")].entries()) {
      await world.query("r", sql);
      await world.until(T + (2 * index + 1) * minute);
      for (const stream of ["s", "t"]) await world.sendTo(stream, { site: "oslo", v: index + 1 });
      await world.until(T + (2 * index + 2) * minute + 20 * second);
    }
    const totals = (results) => results.flatMap(({ rows }) => rows).map(({ total }) => total);
    for (const name of ["r", "top"]) expect(totals(await world.results(name))).toEqual([1, 20, 3]);
    expect([...new Set(totals(closed(socket)))]).toEqual([1, 20, 3]);
  });

  test("leave its history readable while a new input is out of reach", async () => {
    const world = await twoStreams();
    await world.query("copy", "SELECT * FROM q");
    await world.send({ site: "oslo", v: 1 });
    await world.until(T + 80 * second);
    world.lose("request", "feed");
    await world.query("copy", "SELECT * FROM r");
    expect(await world.rows("copy")).toEqual([{ site: "oslo", total: 1 }]);
    expect(await world.latest("copy")).toMatchObject({ version: 1 });
  });

  test("take the readers of a query back in time, if it turns to a backtest", async () => {
    const world = await twoStreams({}, { clock: "manual" });
    await world.query("two", "SELECT SUM(total) AS total FROM q WINDOW 2m");
    for (let count = 0; count < 3; count++, await world.pass(2 * hour)) await world.send({ site: "oslo", v: 1 });
    await world.query("q", bySite("t"));
    for (const index of [0, 1]) {
      await world.sendTo("t", { site: "oslo", v: 10, time: iso(index * minute) });
      await world.run(world.worker.seal("t", (index + 1) * minute));
    }
    expect((await world.rows("two")).map(({ total }) => total)).toEqual([20, 1, 1, 1]);
  });

  test("of two streams to manual clocks, or of SQL to their queries, make a join wait for both", async () => {
    const world = await twoStreams();
    await world.query("w", bySite("wall"));
    for (const [name, sql] of Object.entries({ j: joinSql, k: "SELECT site, total AS both FROM w" })) {
      await world.query(name, sql);
      await world.query(`${name}2`, `SELECT SUM(both) AS sum FROM ${name} WINDOW 2m`);
      await world.subscribe({ query: `${name}2` });
    }
    await world.pass(5 * minute);
    for (const stream of ["s", "t"]) await world.run(world.worker.putStream(stream, { clock: "manual" }));
    await world.query("k", joinSql);
    for (const index of [0, 1]) {
      for (const stream of ["s", "t"]) {
        await world.sendTo(stream, { site: "oslo", v: 1, time: iso(index * minute) });
        await world.run(world.worker.seal(stream, (index + 1) * minute));
      }
    }
    for (const name of ["j2", "k2"])
      expect(await world.results(name)).toMatchObject([{ revision: 1, rows: [{ sum: 4 }] }]);
  });

  test("share no join that only the SQL before them read", async () => {
    const world = await twoStreams();
    const planOf = async (sql) => {
      await world.query("j", sql);
      return (await world.run(world.worker.explain("j"))).plan;
    };
    await planOf(joinSql);
    expect(await planOf(joinSql.replace("+", "-"))).not.toContain("shared");
    await world.query("k", joinSql);
    expect(await planOf(joinSql)).toContain("shared");
  });

  test("deleting a stream takes the queries over its queries, and leaves nothing", async () => {
    const world = await twoStreams();
    await world.query("self", "SELECT a.site FROM q a JOIN q b ON a.total = b.total");
    await world.query("count", "SELECT COUNT(*) FROM self");
    await world.send({ site: "oslo", v: 1, time: T });
    await world.until(T + 80 * second);
    for (const stream of ["s", "t"]) await world.run(world.worker.deleteStream(stream));
    await world.pass(hour);
    expect(world.cluster.objects.filter(({ role, store }) => role !== "region" && store.size > 0)).toEqual([]);
  });
});

describe("subscribers to a query over queries", () => {
  test("get open results as either input changes, then closed ones, empty ones too", async () => {
    const world = await twoStreams();
    await world.query("j", joinSql);
    await world.sendTo("t", { site: "oslo", v: 1 });
    await world.pass(20 * second);
    const socket = await world.subscribe({ query: "j" });
    for (const stream of ["s", "t"]) {
      await world.sendTo(stream, { site: "oslo", v: 10 });
      await world.pass(15 * second);
    }
    await world.until(T + 140 * second);
    expect(socket.results.map(({ revision, rows }) => [revision, rows[0]?.both])).toEqual([
      [0, undefined],
      [0, 11],
      [0, 21],
      [1, 21],
      [1, undefined],
    ]);
  });

  test("hear of each empty window, or of a gap where there are too many", async () => {
    const world = await twoStreams({ clock: "manual" });
    await world.query("copy", "SELECT * FROM q");
    await world.query("days", "SELECT COUNT(*) AS n FROM q WINDOW 2d");
    const sockets = [await world.subscribe({ query: "copy" }), await world.subscribe({ query: "days" })];
    const later = 8 * 24 * hour - minute;
    await world.send([0, later].map((time) => ({ site: "oslo", v: 1, time: iso(time) })));
    await world.seal(later + minute);
    await world.pass(second);
    const [copy, days] = sockets.map(({ frames }) =>
      frames.slice(1).flatMap(({ type, result }) => (!result ? type : result.closed ? result.readingCount : [])),
    );
    expect(copy).toEqual([1, "gap", 1]);
    expect(days).toEqual([1, 0, 0, 1]);
  });

  test("may give SQL, which is run once for all of them and for as long as they watch", async () => {
    const world = await twoStreams();
    const sockets = [await world.subscribe({ sql: joinSql }), await world.subscribe({ sql: joinSql, region: "oc" })];
    expect(operators(world)).toHaveLength(4);
    for (const stream of ["s", "t"]) await world.sendTo(stream, { site: "oslo", v: 1, time: T });
    await world.until(T + 80 * second);
    for (const socket of sockets) expect(closed(socket)).toMatchObject([{ rows: [{ both: 2 }] }]);
    await world.pass(hour);
    expect(sockets.flatMap(({ frames }) => frames).filter(({ type }) => type === "gap")).toEqual([]);
    for (const socket of sockets) world.worker.disconnect(socket);
    await world.pass(hour);
    expect(operators(world)).toHaveLength(2);
    const { requests } = world.cluster;
    await world.pass(24 * hour);
    expect(world.cluster.requests).toBe(requests);
  });

  test.each([{ query: "j" }, { sql: joinSql }])("resume %j across a restart of everything", async (interest) => {
    const world = await twoStreams();
    await world.query("j", joinSql);
    const before = await world.subscribe(interest);
    const sendBoth = async (v) => {
      for (const stream of ["s", "t"]) await world.sendTo(stream, { site: "oslo", v });
      await world.pass(minute);
    };
    for (const v of [1, 2]) await sendBoth(v);
    for (const object of world.cluster.objects) object.restart();
    for (const v of [3, 4]) await sendBoth(v);
    const after = await world.subscribe({ ...interest, cursor: before.frames.at(-1).cursor });
    await world.pass(20 * second);
    expect([before, after].flatMap(closed).map(({ rows }) => rows[0].both)).toEqual([2, 4, 6, 8]);
    expect(after.frames.filter(({ type }) => type === "gap")).toEqual([]);
  });

  test("hear of a gap if new SQL drops a window that was waiting for an input", async () => {
    const world = await twoStreams({ wait: "1s" }, { wait: "40s" });
    await world.query("j", joinSql);
    const socket = await world.subscribe({ query: "j" });
    const gaps = () => socket.frames.filter(({ type }) => type === "gap");
    await world.until(T + 110 * second);
    await world.query("j", joinSql.replace("+", "*"));
    await world.until(T + 170 * second);
    for (const stream of ["s", "t"]) await world.sendTo(stream, { site: "oslo", v: 1 });
    await world.until(T + 190 * second);
    expect(gaps()).toEqual([]);
    await world.query("j", joinSql);
    await world.until(T + 5 * minute);
    expect(closed(socket).map(({ start }) => (Date.parse(start) - T) / minute)).toEqual([0, 1, 3]);
    expect(gaps()).toHaveLength(1);
  });

  test.each([
    ["it is deleted", { query: "j" }, (world) => world.run(world.worker.deleteQuery("j"))],
    [
      "an input of their SQL is deleted",
      { sql: "SELECT * FROM j" },
      (world) => world.run(world.worker.deleteQuery("j")),
    ],
    ["an input of their SQL is changed", { sql: "SELECT * FROM j" }, (world) => world.query("j", "SELECT * FROM q")],
  ])("are told when %s", async (_, interest, change) => {
    const world = await twoStreams();
    await world.query("j", joinSql);
    const socket = await world.subscribe(interest);
    await change(world);
    await world.pass(second);
    expect(socket.frames.at(-1)).toMatchObject({ type: "error", code: expect.stringMatching(/^query_/) });
  });
});

describe("an operator", () => {
  const sites = (count) => Array.from({ length: count }, (_, index) => ({ site: `site-${index}`, v: 1 }));

  test("moves to where the rows come from when the rates change, and its history with it", async () => {
    const world = await twoStreams({ region: "weur", wait: "1s" }, { region: "oc", wait: "1s" });
    await world.query("u", "SELECT COUNT(*) AS n FROM q UNION ALL SELECT COUNT(*) FROM r");
    await world.query("top", "SELECT SUM(n) AS n FROM u");
    const socket = await world.subscribe({ query: "u", region: "enam" });
    const regions = [];
    for (const [heavy, light] of [
      ["s", "t"],
      ["t", "s"],
    ]) {
      for (let count = 0; count < 40; count++, await world.pass(minute)) {
        await world.sendTo(heavy, sites(200));
        await world.sendTo(light, sites(1));
      }
      regions.push((await world.run(world.worker.explain("u"))).placement.region);
    }
    await world.pass(minute);
    expect(regions).toEqual(["weur", "oc"]);
    const { moves } = (await world.run(world.worker.explain("u"))).placement;
    expect(moves.at(-1)).toMatchObject({ from: "weur", to: "oc", reason: expect.stringContaining("would save") });
    expect(await world.rows("top")).toEqual(Array(80).fill({ n: 201 }));
    const history = await world.results("u");
    expect(history).toHaveLength(80);
    expect(closed(socket).slice(0, 80)).toEqual(history);
    expect(operators(world)).toHaveLength(4);
  });

  test("stays where it is under steady rates", async () => {
    const world = await twoStreams({ region: "weur" }, { region: "oc" });
    await world.query("j", joinSql);
    let pieces = 0;
    world.cluster.taps.push(({ envelope }) => (pieces += Number(envelope.method === "inherit")));
    const run = async () => {
      for (let count = 0; count < 60; count++, await world.pass(minute)) {
        await world.sendTo("s", sites(100 + (count % 7)));
        await world.sendTo("t", sites(100 + (count % 5)));
      }
    };
    await run();
    pieces = 0;
    await run();
    expect(pieces).toBe(0);
  });
});
