import { describe, expect, test } from "vitest";
import { operators } from "../../support/operators.ts";
import { joinSql, twoStreams } from "../../support/two-streams.ts";
import { archivedMs, closed, hour, iso, minute, second, T } from "../../support/world.ts";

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

  test("get each empty window, or a gap where there are too many", async () => {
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
    await world.pass(archivedMs);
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

  test("get a gap if new SQL with no backfill drops a window that was waiting for an input", async () => {
    const world = await twoStreams({ wait: "1s" }, { wait: "40s" });
    await world.query("j", joinSql);
    const socket = await world.subscribe({ query: "j" });
    const gaps = () => socket.frames.filter(({ type }) => type === "gap");
    await world.until(T + 110 * second);
    await world.query("j", joinSql.replace("+", "*"), "none");
    await world.until(T + 170 * second);
    for (const stream of ["s", "t"]) await world.sendTo(stream, { site: "oslo", v: 1 });
    await world.until(T + 190 * second);
    expect(gaps()).toEqual([]);
    await world.query("j", joinSql, "none");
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
