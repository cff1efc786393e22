import { expect, test } from "vitest";
import { limits } from "../../core/protocol/limits.ts";
import { eventually, useServer } from "../support/server.ts";

const api = useServer();
const T = Date.UTC(2020, 0, 1);

test("the clock closes a window, a straggler revises it, and a late reading reaches only raw subscribers", async () => {
  await api.stream("live", { wait: "100ms", epoch: "100ms" });
  await api.query("live.q", "SELECT COUNT(*) AS n, SUM(v) AS total FROM live WINDOW 1s");
  const results = await api.subscribe({ query: "live.q" });
  const raw = await api.subscribe({ sql: "SELECT * FROM live" });
  const withData = () => results.results().filter((result) => result.closed && result.readingCount > 0);

  await api.send("live", { v: 7 });
  await eventually(() => expect(withData()).toMatchObject([{ complete: true, rows: [{ n: 1, total: 7 }] }]));
  const [{ start, revision }] = withData();
  expect(
    await api.send("live", [
      { time: start, v: 1 },
      { time: T, v: 100 },
    ]),
  ).toMatchObject({ accepted: 1, late: 1 });

  const revised = { start, revision: revision + 1, rows: [{ n: 2, total: 8 }] };
  await eventually(async () => expect(await api.results("live.q")).toMatchObject([revised]));
  await eventually(() => expect(withData().slice(1)).toMatchObject([revised]));
  await eventually(() => expect(raw.readings().map(({ v }) => v)).toEqual([7, 1, 100]));
});

test("an ad-hoc aggregate over a long window gives an open result at once", async () => {
  const socket = await api.subscribe({ sql: "SELECT COUNT(*) AS n FROM unborn WINDOW 20m" });
  expect(socket.frames).toEqual([
    {
      type: "subscribed",
      id: "default",
      cursor: expect.any(String),
      warnings: [expect.stringContaining("did not exist")],
    },
  ]);
  await api.send("unborn", { v: 1 });
  await eventually(() =>
    expect(socket.results()).toContainEqual(expect.objectContaining({ closed: false, rows: [{ n: 1 }] })),
  );
});

test("filters follow three-valued logic, project, and share a socket", async () => {
  await api.stream("logic", { clock: "manual" });
  const socket = await api.subscribe();
  socket.send({ type: "subscribe", id: "cool", sql: "SELECT * FROM logic WHERE NOT (t > 30)" });
  socket.send({ type: "subscribe", id: "unknown", sql: "SELECT n FROM logic WHERE t IS NULL" });
  await eventually(() => expect(socket.frames).toHaveLength(2));
  const readings = [
    { n: 1, t: 5 },
    { n: 2, t: null },
    { n: 3, other: 1 },
  ].map((reading) => ({ source: "a", time: T, ...reading }));
  const heard = (id) => socket.frames.filter((frame) => frame.id === id).flatMap((frame) => frame.readings ?? []);
  const stamp = { source: "a", time: "2020-01-01T00:00:00.000Z" };

  await api.send("logic", readings);
  await api.send("logic", readings);
  await eventually(() => expect(socket.readings()).toHaveLength(3));
  socket.send({ type: "unsubscribe", id: "unknown" });
  socket.send("not JSON");
  await eventually(() => expect(socket.frames.at(-1).type).toBe("error"));
  await api.send("logic", [
    { ...stamp, n: 4 },
    { ...stamp, n: 5, t: 0 },
  ]);
  await eventually(() =>
    expect(heard("cool")).toEqual([
      { ...stamp, n: 1, t: 5 },
      { ...stamp, n: 5, t: 0 },
    ]),
  );
  expect(heard("unknown")).toEqual([
    { ...stamp, n: 2 },
    { ...stamp, n: 3 },
  ]);
});

test("a query's latest result follows `subscribed`, and `where` picks its rows", async () => {
  await api.stream("sites", { clock: "manual" });
  await api.query("sites.q", "SELECT site, COUNT(*) AS n FROM sites GROUP BY site WINDOW 1m");
  await api.send("sites", [
    { time: T, site: "oslo" },
    { time: T, site: "lima" },
  ]);
  await api.seal("sites", T + 60_000);
  const socket = await api.subscribe({ query: "sites.q", where: "site = 'oslo'" });
  await eventually(() => expect(socket.results()).toMatchObject([{ closed: true, rows: [{ site: "oslo", n: 1 }] }]));

  await api.ok("DELETE", "/v1/queries/sites.q");
  await eventually(() => expect(socket.frames.at(-1)).toMatchObject({ type: "error", code: "query_deleted" }));
});

test("a bad frame gets an error, and the socket lives", async () => {
  const socket = await api.subscribe({ sql: "SELECT * FROM errors" });
  const cases = [
    ["[", "bad_frame"],
    ["null", "bad_frame"],
    [{ type: "dance", id: "a" }, "bad_frame"],
    [{ type: "subscribe", id: "a" }, "bad_frame"],
    [{ type: "subscribe", id: "a", sql: 5 }, "bad_frame"],
    [{ type: "subscribe", id: "a", sql: "SELEC" }, "sql_syntax"],
    [{ type: "subscribe", id: "a", query: "missing" }, "query_not_found"],
    [{ type: "subscribe", id: "a", query: "né" }, "query_not_found"],
    [{ type: "subscribe", id: "default", query: "q" }, "duplicate_id"],
    [{ type: "unsubscribe", id: "a" }, "unknown_id"],
    [{ type: "ack", id: "default", cursor: "made up" }, "bad_cursor"],
    ["x".repeat(limits.frameBytesMax + 1), "frame_too_large"],
  ];
  for (const [index, [frame, code]] of cases.entries()) {
    socket.send(frame);
    await eventually(() => expect(socket.frames[index + 1]?.type).toBe("error"));
    expect(socket.frames[index + 1].code).toBe(code);
  }
  socket.send("ping");
  await eventually(() => expect(socket.frames.at(-1)).toBe("pong"));
});

test("a cursor that cannot be resumed gets a gap, never silence", async () => {
  const { frames } = await api.subscribe({ sql: "SELECT * FROM resumed" });
  for (const cursor of [frames[0].cursor, "made up"]) {
    const other = await api.subscribe({ sql: "SELECT v FROM resumed", cursor });
    await eventually(() => expect(other.frames.map(({ type }) => type)).toEqual(["subscribed", "gap"]));
  }
});

test("a client that never acks is disconnected in the end, and one that does is not", async () => {
  const [silent, acking] = [
    await api.subscribe({ sql: "SELECT * FROM heavy" }),
    await api.subscribe({ sql: "SELECT * FROM heavy" }),
  ];
  const closed = new Promise((resolve) => silent.socket.once("close", resolve));
  const megabyte = Array(20).fill({ note: "x".repeat(53_000) });
  for (let count = 1; count <= 20; count++) {
    await api.send("heavy", megabyte);
    await eventually(() => expect(acking.readings().length).toBe(20 * count));
    acking.send({ type: "ack", id: "default", cursor: acking.frames.at(-1).cursor });
  }
  expect(await closed).toBe(4008);
});
