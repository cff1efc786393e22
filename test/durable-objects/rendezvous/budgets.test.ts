import { describe, expect, onTestFinished, test } from "vitest";
import { medians, noteColumns, textColumns, textCondition } from "../../../bench/neighbours/sql.ts";
import { adminAllowance } from "../../../core/sql/allowance.ts";
import { alerting } from "../../support/alerting.ts";
import { connect, issue } from "../../support/tokens.ts";
import { closed, minute, second, T, World } from "../../support/world.ts";

const bySource = "SELECT source, COUNT(*) AS n, MAX(v) AS most FROM s GROUP BY source WINDOW 1m";
const fleet = (size, v = 1) => Array.from({ length: size }, (_, index) => ({ source: `s${index}`, v }));
const overNotes = noteColumns("s");
const longNotes = fleet(100).map((reading) => ({ ...reading, note: "x".repeat(30_000) }));
const errorsOf = (socket) => socket.frames.filter(({ type }) => type === "error");
const refusal = (message) => ({ code: "too_expensive", message: expect.stringMatching(message) });

/** Changes one of the admin's limits, until the test ends or the returned function is called. */
function allow(limit, value) {
  const before = adminAllowance[limit];
  const restore = () => void Object.assign(adminAllowance, { [limit]: before });
  Object.assign(adminAllowance, { [limit]: value });
  onTestFinished(restore);
  return restore;
}

async function subscribeAll(world, socket, interests) {
  for (const [index, interest] of interests.entries())
    world.worker.sendFrame(socket, { type: "subscribe", id: `${index}`, ...interest });
  await world.pass(5 * second);
}

describe("SQL that costs too much whatever the readings", () => {
  test("is refused from a token, with the part that costs, and nothing is installed", async () => {
    const world = await World.start({ sql: bySource });
    const socket = await connect(world, await issue(world, { read: ["s"], queries: ["q"] }));
    const cases = [
      [{ sql: textColumns("s", "1m") }, /for each row.* the column "u\d+".*ask the admin/],
      [{ sql: medians("s", "1m", 250) }, /its 250 aggregates/],
      [{ sql: `SELECT * FROM s WHERE ${textCondition(100)}` }, /for each reading.* WHERE/],
      [{ query: "q", where: textCondition(100) }, /This condition/],
    ];
    await subscribeAll(
      world,
      socket,
      cases.map(([interest]) => interest),
    );
    const byId = errorsOf(socket).sort((left, right) => left.id - right.id);
    expect(byId).toMatchObject(cases.map(([, message]) => refusal(message)));
    expect((await world.run(world.worker.directory("s"))).queries).toHaveLength(1);
  });

  test("is refused from the admin too, as a query, a query over queries or an alert, and makes no stream", async () => {
    const world = await World.start({ sql: bySource });
    const costly = textCondition(30, { copies: 100 });
    await expect(world.query("a", textColumns("new", "1m"))).rejects.toMatchObject(refusal(/column/));
    await expect(world.query("b", `SELECT * FROM q WHERE ${costly}`)).rejects.toMatchObject(refusal(/WHERE/));
    const alert = world.run(world.worker.putAlert("c", { query: "q", when: costly }));
    await expect(alert).rejects.toMatchObject(refusal(/condition/));
    await expect(world.run(world.worker.directory("new"))).rejects.toMatchObject({ status: 404 });
  });

  test("is refused when its aggregates are spread over a token's subscriptions", async () => {
    const world = await World.start();
    const socket = await connect(world, await issue(world, { read: ["s"] }));
    const aggregates = [0, 1, 2].map((seed) => ({ sql: medians("s", "1m", 18, seed) }));
    await subscribeAll(world, socket, [...aggregates, { sql: bySource }]);
    expect(errorsOf(socket)).toMatchObject([refusal(/the token's aggregates on the stream/)]);
  });

  test("is refused when its condition is spread over a token's subscriptions", async () => {
    const world = await World.start();
    const socket = await connect(world, await issue(world, { read: ["s"] }));
    const filters = [0, 1, 2].map((seed) => ({ sql: `SELECT * FROM s WHERE ${textCondition(12, { seed })}` }));
    await subscribeAll(world, socket, [...filters, { sql: "SELECT * FROM s WHERE v > 1" }]);
    expect(errorsOf(socket)).toMatchObject([refusal(/all of this token's subscriptions/)]);
  });
});

describe("work that proves too costly as it runs", () => {
  test("a reader's medians change neither the admin's rows nor the alert", async () => {
    const world = await alerting({ query: "q", when: "most > 5" }, { sql: bySource });
    const reader = await connect(world, await issue(world, { read: ["s"] }), { sql: medians("s", "1m", 60) });
    const admin = await world.subscribe({ sql: medians("s", "1m", 60, 1) });
    await world.until(T + minute);
    await world.send([...fleet(2999), { source: "zz-hot", v: 9 }]);
    await world.until(T + 3 * minute);
    const [result] = await world.results();
    expect(result).toMatchObject({ flags: [], complete: true });
    expect(result.rows).toHaveLength(3000);
    expect(world.story()).toEqual(["firing zz-hot"]);
    expect(errorsOf(reader)).toMatchObject([refusal(/aggregates/)]);
    // The admin may afford them, and they fill only their own panes.
    expect(closed(admin).at(-1)).toMatchObject({ readingCount: 3000, flags: ["overflow"] });
  });

  test("a token's aggregate is ended and removed, while its cheap one and the admin's same SQL go on", async () => {
    const world = await World.start({ sql: "" });
    const credential = await issue(world, { read: ["s"] });
    const sql = textColumns("s", "1m", { doublings: 2, columns: 8 });
    const cheap = await connect(world, credential, { sql: bySource });
    const costly = await connect(world, credential, { sql });
    const admin = await world.subscribe({ sql });
    await world.send(fleet(1000));
    await world.until(T + 80 * second);
    expect(errorsOf(costly)).toMatchObject([refusal(/the column "u\d+"/)]);
    for (const socket of [cheap, admin]) expect(closed(socket).map(({ rows }) => rows.length)).toEqual([1000]);
    expect((await world.run(world.worker.directory("s"))).queries).toHaveLength(2);
  });

  test("a token's conditions on results are ended once they are too many, the newest first", async () => {
    const world = await World.start({ sql: bySource });
    const socket = await connect(world, await issue(world, { queries: ["q"] }));
    const other = await connect(world, await issue(world, { queries: ["q"] }), { query: "q", where: "source = 's8'" });
    const costly = Array.from({ length: 40 }, (_, seed) => ({ query: "q", where: textCondition(20, { seed }) }));
    await subscribeAll(world, socket, [{ query: "q", where: "source = 's7'" }]);
    for (const [seed, interest] of costly.entries())
      world.worker.sendFrame(socket, { type: "subscribe", id: `costly ${seed}`, ...interest });
    await world.pass(5 * second);
    await world.send(fleet(3000));
    await world.until(T + 80 * second);
    expect(errorsOf(socket).length).toBeGreaterThan(15);
    for (const error of errorsOf(socket)) expect(error).toMatchObject(refusal(/its "where"/));
    const own = socket.frames.filter(({ id, result }) => id === "0" && result?.closed);
    expect(own.map(({ result }) => result.rows)).toEqual([[{ source: "s7", n: 1, most: 1 }]]);
    expect(closed(other)).toMatchObject([{ rows: [{ source: "s8" }] }]);
  });

  test("a token's select list is ended by long text, and not by the same readings with short", async () => {
    const world = await World.start();
    const columns = Array.from({ length: 20 }, (_, index) => `LENGTH(UPPER(note)) + ${index} AS c${index}`);
    const credential = await issue(world, { read: ["s"] });
    const costly = await connect(world, credential, { sql: `SELECT ${columns} FROM s` });
    const plain = await connect(world, credential, { sql: "SELECT v FROM s" });
    for (const [v, note] of ["short", "long ".repeat(1000)].entries()) {
      await world.send(fleet(100, v).map((reading) => ({ ...reading, note })));
      await world.pass(second);
    }
    expect(costly.readings).toHaveLength(100);
    expect(errorsOf(costly)).toMatchObject([refusal(/long text/)]);
    expect(plain.readings).toHaveLength(200);
  });

  test("long text ends a token's aggregate and filter before they are run on it, and others count it", async () => {
    const world = await World.start({ sql: "SELECT COUNT(*) AS n FROM s WHERE UPPER(note) LIKE 'LONG%' WINDOW 1m" });
    const credential = await issue(world, { read: ["s"] });
    const where = textCondition(20).replaceAll("source", "note");
    const sockets = [];
    for (const sql of [
      `SELECT COUNT(*) AS n FROM s WHERE ${where} WINDOW 1m`,
      `SELECT v FROM s WHERE ${where}`,
      `SELECT COUNT(*) AS n FROM s WHERE NOT (${textCondition(5)}) WINDOW 1m`,
      "SELECT v FROM s WHERE note LIKE 'long%' AND v > 0",
    ])
      sockets.push(await connect(world, credential, { sql }));
    const [aggregate, filter, ofOtherField, plain] = sockets;
    const readings = fleet(100).map((reading, index) => ({
      ...reading,
      note: `${index % 2 ? "long" : "lung"} `.repeat(1000),
    }));
    await world.send(readings);
    await world.until(T + 80 * second);
    for (const socket of [aggregate, filter])
      expect(errorsOf(socket)).toMatchObject([refusal(/WHERE.*long text|long text.*WHERE/)]);
    expect(closed(ofOtherField)).toMatchObject([{ complete: true, rows: [{ n: 100 }] }]);
    expect(plain.readings).toHaveLength(50);
    expect(await world.results()).toMatchObject([{ complete: true, rows: [{ n: 50 }] }]);
  });

  test("a window whose revision was waiting keeps its rows, and is marked as incomplete for all that read it", async () => {
    const world = await World.start({ sql: overNotes, lateness: "1d" });
    await world.query("over", "SELECT source, c0 FROM q");
    await world.send({ source: "a", note: "x" });
    await world.until(T + 60 * minute);
    await world.send(longNotes);
    await world.until(T + 61 * minute + 12 * second);
    await world.send({ source: "b", note: "y", time: T });
    await world.pass(minute);
    for (const query of ["q", "over"])
      expect(await world.results(query)).toMatchObject([
        { revision: 2, complete: false, rows: [{ source: "a" }] },
        { flags: ["stopped"] },
      ]);
  });

  test("a named query is stopped, says so to every reader, stays so over a restart, and starts when saved again", async () => {
    const sql = overNotes;
    const world = await alerting({ query: "q", when: "c0 > 0" }, { sql });
    await world.query("plain", bySource);
    await world.query("over", "SELECT source, c0 FROM q");
    const socket = await world.subscribe();
    await world.send(longNotes);
    await world.until(T + 80 * second);
    for (const object of world.cluster.objects) object.restart();

    const marked = { complete: false, flags: ["stopped"], rows: [] };
    const { stopped, warnings } = await world.run(world.worker.query("q"));
    expect(stopped).toMatch(/What costs most is the column "c\d+"/);
    expect(warnings[0]).toContain(stopped);
    for (const results of [closed(socket), await world.results(), await world.results("over")])
      expect(results).toMatchObject([marked]);
    expect(await world.run(world.worker.latest("q"))).toMatchObject(marked);
    expect(await world.status()).toMatchObject({ stopped: true });
    expect(await world.rows("plain")).toHaveLength(100);

    expect((await world.query("q", sql, "none")).entry.version).toBe(2);
    await world.until(T + 2 * minute);
    await world.send({ source: "a", note: "short" });
    await world.until(T + 4 * minute);
    expect((await world.results()).at(-1)).toMatchObject({ complete: true, rows: [{ c0: 5 }] });
    expect((await world.run(world.worker.query("q"))).stopped).toBeUndefined();
    expect(await world.status()).toMatchObject({ stopped: false, firingCount: 1 });
    expect((await world.query("q", sql)).entry.version).toBe(2);
  });
});

describe("stored work", () => {
  test("that was admitted under a higher limit is stopped before it runs", async () => {
    const world = await World.start({ sql: bySource });
    const restore = allow("rowStepsMax", Number.POSITIVE_INFINITY);
    await world.query("costly", textColumns("s", "1m"));
    restore();
    for (const object of world.cluster.objects) object.restart();
    await world.send(fleet(1000));
    await world.until(T + 80 * second);
    expect((await world.run(world.worker.query("costly"))).stopped).toMatch(/for each row/);
    expect(await world.results("costly")).toMatchObject([{ complete: false, flags: ["stopped"], rows: [] }]);
    expect(await world.rows()).toHaveLength(1000);
  });

  test("is stopped when its panes pass their limit in bytes, which frees them", async () => {
    allow("paneBytesMax", 200_000);
    const world = await World.start({ sql: "SELECT COUNT(*) AS n FROM s WINDOW 1m", clock: "manual" });
    await world.query("large", bySource);
    for (let count = 0; count < 10; count++)
      await world.send(fleet(2000).map((reading) => ({ ...reading, time: T + count * minute })));
    await world.seal(T);
    await world.pass(5 * second);
    expect((await world.run(world.worker.query("large"))).stopped).toMatch(/more storage than is allowed/);
    expect(world.object("rendezvous").store.bytes).toBeLessThan(50_000);
    await world.seal(T + 10 * minute);
    expect(await world.rows()).toEqual(Array(10).fill({ n: 2000 }));
  });
});

describe("an alert on many groups", () => {
  test("fires for all that it should of 30,000 sources", async () => {
    const world = await alerting({ query: "q", when: "most > 5", webhook: undefined }, { sql: bySource });
    await world.send(fleet(30_000).map((reading, index) => ({ ...reading, v: index % 100 === 0 ? 9 : 1 })));
    await world.until(T + 90 * second);
    expect(await world.status()).toMatchObject({ firingCount: 300, overflow: false });
  });

  test("says so while its query has no room for them all", async () => {
    const world = await alerting({ query: "q", when: "most > 5" }, { sql: bySource, maxGroups: 10 });
    await world.send(fleet(11));
    await world.until(T + 90 * second);
    expect(await world.status()).toMatchObject({ overflow: true });
    await world.send(fleet(10));
    await world.until(T + 150 * second);
    expect(await world.status()).toMatchObject({ overflow: false });
  });
});
