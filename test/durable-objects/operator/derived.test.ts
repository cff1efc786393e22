import { describe, expect, test } from "vitest";
import { limits } from "../../../core/protocol/limits.ts";
import { methodNamed } from "../../../sim/platform/methods.ts";
import { operators } from "../../support/operators.ts";
import { bySite, joinSql, twoStreams } from "../../support/two-streams.ts";
import { archivedMs, hour, iso, minute, second, T, World } from "../../support/world.ts";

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

  test("with no backfill leaves out an earlier window, even when that is revised", async () => {
    const world = await twoStreams();
    await world.send({ site: "oslo", v: 1, time: T });
    await world.until(T + 80 * second);
    await world.query("copy", "SELECT * FROM q", "none");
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

    await world.pass(archivedMs);
    const { requests } = world.cluster;
    await world.pass(24 * hour);
    expect(world.cluster.requests).toBe(requests);
  });

  test("replaces an input window with its revision", async () => {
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
    await world.query("five", sql, "none");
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
    await world.query("q", bySite("s"), "none");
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
    const bufferedCount = () =>
      operators(world).flatMap(({ store }) => store.keys({ from: "sheet/", to: "sheet0" })).length;
    for (let count = 0; count < 600; count++, await world.pass(minute)) await world.send({ site: "oslo", v: 1 });
    expect(bufferedCount()).toBeLessThan(140);
    await world.pass(8 * hour);
    expect(bufferedCount()).toBe(0);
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

  test("treats an idle input as one with no readings", async () => {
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

  test("is shared by queries that word it differently, and is removed with the last of them", async () => {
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
    world.cluster.taps.push(
      ({ envelope }) => envelope.method === methodNamed("feed") && sent.push(...envelope.request.sheets),
    );
    const readings = Array.from({ length: 100 }, (_, v) => ({ site: `s${v}`, v, time: T }));
    for (const stream of ["s", "t"]) await world.sendTo(stream, readings);
    await world.until(T + 80 * second);
    expect(await world.rows("j")).toEqual([{ site: "s99", both: 198 }]);
    expect(sent.map(({ json }) => JSON.parse(json).length).sort()).toEqual([1, 1, 100]);
  });
});
