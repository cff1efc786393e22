import { expect, test } from "vitest";
import { limits, sizes } from "../../../core/protocol/limits.ts";
import { eventually, useServer } from "../../support/server.ts";
import { sendBulk, serialsOf, T } from "../traffic.ts";

const api = useServer();

test("the clock closes a window, a straggler revises it, and a late reading reaches only raw subscribers", async () => {
  await api.stream("live", { wait: "100ms", epoch: "100ms", lateness: "10m" });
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
    expect(socket.readings("cool")).toEqual([
      { ...stamp, n: 1, t: 5 },
      { ...stamp, n: 5, t: 0 },
    ]),
  );
  expect(socket.readings("unknown")).toEqual([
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
  const megabyte = Array(20).fill({ note: "x".repeat(53_000) });
  for (let count = 1; count <= 20; count++) {
    await api.send("heavy", megabyte);
    await eventually(() => expect(acking.readings().length).toBe(20 * count));
    acking.send({ type: "ack", id: "default", cursor: acking.frames.at(-1).cursor });
  }
  expect(await silent.closed).toBe(4008);
});

test("a socket at its limit of subscriptions is refused another until it gives one up", async () => {
  const socket = await api.subscribe();
  const subscribe = (v) => socket.send({ type: "subscribe", id: `v${v}`, sql: `SELECT v FROM many WHERE v = ${v}` });
  const most = limits.subscriptionsPerSocketMax;
  for (let v = 0; v <= most; v++) subscribe(v);
  await eventually(() => expect(socket.frames).toHaveLength(most + 1));
  expect(socket.gapsAndErrors()).toMatchObject([{ type: "error", id: `v${most}`, code: "too_many" }]);

  socket.send({ type: "unsubscribe", id: "v0" });
  subscribe(most);
  await eventually(() => expect(socket.frames[most + 1]).toMatchObject({ type: "subscribed", id: `v${most}` }));
  await api.send(
    "many",
    Array.from({ length: most + 1 }, (_, v) => ({ v })),
  );
  await eventually(() => expect(socket.readings()).toHaveLength(most));
  for (let v = 1; v <= most; v++) expect(socket.readings(`v${v}`)).toMatchObject([{ v }]);
});

test("frames and filters may be as large as their limits, and a larger one costs only an error", async () => {
  const socket = await api.subscribe({ sql: "SELECT v FROM large" });
  const answerTo = async (frame) => {
    const count = socket.frames.length;
    socket.send(frame);
    return eventually(() => socket.frames[count].code ?? socket.frames[count].type);
  };
  const padded = (bytes, letter) => {
    const frame = { type: "unsubscribe", id: "none", padding: "" };
    const room = bytes - JSON.stringify(frame).length;
    const width = Buffer.byteLength(letter);
    return { ...frame, padding: letter.repeat(Math.floor(room / width)) + "x".repeat(room % width) };
  };
  for (const letter of ["x", "é", "冷", "🌡"]) {
    expect(await answerTo(padded(limits.frameBytesMax, letter)), letter).toBe("unknown_id");
    expect(await answerTo(padded(limits.frameBytesMax + 1, letter)), letter).toBe("frame_too_large");
  }
  expect(await answerTo(padded(2_000_000, "x"))).toBe("frame_too_large");

  const filter = (id, condition) => ({ type: "subscribe", id, sql: `SELECT v FROM large WHERE ${condition}` });
  const upTo = (length) => Array.from({ length }, (_, v) => v);
  const depth = limits.sqlNestingMax + 1;
  expect(await answerTo(filter("long", `v IN (${upTo(8000)})`))).toBe("sql_limit");
  expect(await answerTo(filter("deep", `${"(".repeat(depth)}v = 7${")".repeat(depth)}`))).toBe("sql_limit");
  expect(await answerTo(filter("list", `v IN (${upTo(6000)})`))).toBe("subscribed");
  const alternatives = upTo(1000).map((v) => `v = ${v} AND w > ${v}`);
  expect(await answerTo(filter("or", alternatives.join(" OR ")))).toBe("subscribed");

  await api.send("large", [{ v: 7, w: 8 }, { v: 5999 }, { v: 6000 }]);
  const received = (id) => socket.readings(id).map(({ v }) => v);
  await eventually(() => expect(["default", "list", "or"].map(received)).toEqual([[7, 5999, 6000], [7, 5999], [7]]));
});

test("a client that comes back gets the three readings that it missed, once and in order", async () => {
  const sql = "SELECT v FROM away";
  const first = await api.subscribe({ sql });
  await api.send("away", { v: 0 });
  await eventually(() => expect(first.readings()).toHaveLength(1));
  first.socket.close();
  await first.closed;
  for (const v of [1, 2, 3]) await api.send("away", { v });

  const second = await api.subscribe({ sql, cursor: first.cursor() });
  await api.send("away", { v: 4 });
  await eventually(() => expect(second.readings().map(({ v }) => v)).toEqual([1, 2, 3, 4]));
  expect([second.frames[0].type, second.gapsAndErrors()]).toEqual(["subscribed", []]);
});

test("a subscriber that stops reading holds up no other, is sent only so much, and then catches up", async () => {
  const sql = "SELECT * FROM bulk";
  const [healthy, stalled] = [await api.subscribe({ sql, ack: "true" }), await api.subscribe()];
  stalled.send({ type: "subscribe", id: "slow", sql, ack: true });
  await eventually(() => expect(stalled.frames).toHaveLength(1));
  stalled.socket.pause();
  const serials = await sendBulk(api, "bulk");
  await eventually(() => expect(healthy.readings().length).toBe(serials.length));
  expect(serialsOf(healthy)).toEqual(serials);

  stalled.socket.resume();
  stalled.send("behind all that was sent");
  await eventually(() => expect(stalled.frames.at(-1).type).toBe("error"));
  expect(JSON.stringify(stalled.frames).length).toBeLessThan(limits.inFlightBytesMax + 2 * sizes.frameCharacters);
  await eventually(() => {
    stalled.send({ type: "ack", id: "slow", cursor: stalled.cursor() });
    expect(stalled.readings().length).toBe(serials.length);
  });
  expect(serialsOf(stalled)).toEqual(serials);
});
