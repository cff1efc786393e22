import { describe, expect, test } from "vitest";
import { bySite, joinSql, twoStreams } from "../../support/two-streams.ts";
import { closed, hour, iso, minute, second, T } from "../../support/world.ts";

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
      await world.query("r", sql, "none");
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
