import { describe, expect, onTestFinished, test, vi } from "vitest";
import { digest } from "../../../core/protocol/hash.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { copyName, tokensName } from "../../../core/protocol/names.ts";
import { requireQueryAllowance } from "../../../durable-objects/gateway/auth/token-limits.ts";
import { noFaults } from "../../../sim/platform/faults.ts";
import { SimulatedWorker } from "../../../sim/platform/worker.ts";
import { planOf } from "../../core/sql/engine.ts";
import { connect, issue, revoke, statusOf } from "../../support/tokens.ts";
import { closed, hour, minute, second, World } from "../../support/world.ts";

const all = "SELECT * FROM s";
const bySite = "SELECT site, SUM(v) AS total FROM s GROUP BY site WINDOW 1m";
const errors = (socket) => socket.frames.filter(({ type }) => type === "error").map(({ code }) => code);

async function subscribeTo(world, socket, interests) {
  for (const interest of interests)
    world.worker.sendFrame(socket, { type: "subscribe", id: JSON.stringify(interest), ...interest });
  await world.pass(10 * second);
}

function cutCatalog(world) {
  const copies = [0, 1, 2].map((copy) => copyName(tokensName, copy));
  for (const name of copies) world.cluster.unreachable.add(name);
  return () => world.cluster.unreachable.clear();
}

describe("a Worker", () => {
  test("takes a steady sender's readings with one call to the catalog in twenty seconds at most", async () => {
    const world = await World.start();
    const credential = await issue(world, { write: ["s"] });
    let calls = 0;
    world.cluster.taps.push(({ from, role }) => (calls += from === "worker" && role === "catalog"));
    await world.send({ v: 0 });
    calls = 0;
    const startedAt = world.now;
    for (let v = 1; v <= 1000; v++) {
      expect(await statusOf(world, credential)).toBe(200);
      await world.send({ v });
      await world.pass(100);
    }
    expect(calls).toBeLessThanOrEqual(1 + (world.now - startedAt) / (20 * second));
  });

  test("takes a token that another has just issued, and refuses it in time once that has revoked it", async () => {
    const world = await World.start();
    const other = new SimulatedWorker(world.cluster);
    expect(await statusOf(world, await issue(world, {}), other)).toBe(200);
    const credential = await issue(world, {});
    expect(await statusOf(world, credential, other)).toBe(200);
    await revoke(world, credential);
    await world.pass(limits.revocationMs);
    expect(await statusOf(world, credential, other)).toBe(401);
  });

  test("goes on for a while without the catalog, and then answers 503 until it is back", async () => {
    const world = await World.start();
    const credential = await issue(world, {});
    await statusOf(world, credential);
    const heal = cutCatalog(world);
    await world.pass(limits.keyringStaleMsMax - minute);
    expect(await statusOf(world, credential)).toBe(200);
    await world.pass(minute);
    expect(await statusOf(world, credential)).toBe(503);
    heal();
    await world.pass(10 * second);
    expect(await statusOf(world, credential)).toBe(200);
  });

  test("without the catalog, judges by its copy tokens that it has never met", async () => {
    const world = await World.start();
    const credentials = [];
    for (let count = 0; count < 40; count++) credentials.push(await issue(world, {}));
    for (const credential of credentials.slice(20)) await revoke(world, credential);
    const other = new SimulatedWorker(world.cluster);
    await statusOf(world, credentials[0], other);
    cutCatalog(world);
    await world.pass(minute);
    for (const [index, credential] of credentials.entries())
      expect(await statusOf(world, credential, other)).toBe(index < 20 ? 200 : 401);
  });

  test("issues no token past the limit, towards which expired ones do not count", async () => {
    const world = await World.start();
    const limit = vi.spyOn(limits, "tokensMax", "get").mockReturnValue(1);
    onTestFinished(() => limit.mockRestore());
    await issue(world, { lifetimeMs: minute });
    await expect(issue(world, {})).rejects.toMatchObject({ status: 409, code: "too_many" });
    await world.pass(minute);
    const { id } = await issue(world, {});
    expect(await world.run(world.worker.tokens())).toMatchObject([{ id }]);
  });

  test("issues, lists and revokes tokens through lost messages, and with a host cut off", async () => {
    const world = await World.start();
    world.cluster.faults = { ...noFaults, replyLoss: 0.05, duplication: 0.1 };
    world.cluster.unreachable.add("wnam");
    const credentials = await world.run(Promise.all([1, 2, 3, 4, 5, 6].map(() => world.worker.issueToken({}))));
    const brief = await issue(world, { lifetimeMs: minute });
    await revoke(world, credentials.pop());
    await world.pass(minute);
    const ids = (tokens) => tokens.map(({ id }) => id).sort();
    expect(ids(await world.run(world.worker.tokens()))).toEqual(ids(credentials));
    expect(await statusOf(world, brief)).toBe(401);
  });
});

describe("a gateway", () => {
  test.each([0, 7, 15, 22, 23, 24, 3600])(
    "closes hibernating sockets whose token is revoked after %i s",
    async (afterS) => {
      const world = await World.start();
      const [credential, kept] = [await issue(world, { read: ["s"] }), await issue(world, { read: ["s"] })];
      const sockets = [
        await connect(world, credential, { sql: all }),
        await connect(world, credential, { region: "oc" }),
      ];
      const staying = [await connect(world, kept, { sql: all }), await world.subscribe({ sql: all })];
      await world.pass(afterS * second);
      await revoke(world, credential);
      await world.pass(limits.revocationMs);
      expect(sockets.map((socket) => [socket.closeCode, errors(socket)])).toEqual(
        Array(2).fill([4001, ["unauthorized"]]),
      );
      await world.send({ v: 1 });
      await world.pass(second);
      expect(staying.map(({ readings }) => readings.length)).toEqual([1, 1]);
    },
  );

  test("closes in time a socket that a Worker let in after the revocation", async () => {
    const world = await World.start();
    const credential = await issue(world, { read: ["s"] });
    await statusOf(world, credential);
    await revoke(world, credential);
    const revokedAt = world.now;
    await world.pass(20 * second);
    const socket = await connect(world, credential, { sql: all });
    expect(socket.frames).toMatchObject([{ type: "subscribed" }]);
    await world.until(revokedAt + limits.revocationMs);
    expect(socket.closeCode).toBe(4001);
  });

  test("closes a socket when its token expires", async () => {
    const world = await World.start();
    const credential = await issue(world, { queries: ["q"], lifetimeMs: hour });
    const socket = await connect(world, credential, { query: "q" });
    await world.until(credential.expiresAt - second);
    expect(socket.open).toBe(true);
    await world.pass(2 * second);
    expect([socket.closeCode, socket.frames.at(-1).message]).toEqual([4001, expect.stringContaining("expired")]);
  });

  test.each(["revoked", "expired"])("sends nothing for a token long %s, though its alarms are late", async (end) => {
    const world = await World.start();
    world.cluster.faults = { ...noFaults, lateAlarm: 1 };
    for (let round = 0; round < 10; round++) {
      const credential = await issue(world, { read: ["s"], lifetimeMs: end === "expired" ? 10 * second : hour });
      const socket = await connect(world, credential, { sql: all });
      if (end === "revoked") await revoke(world, credential);
      await world.pass(end === "revoked" ? limits.revocationMs : 10 * second);
      await world.send({ v: round });
      await world.pass(2 * minute);
      expect([socket.closeCode, socket.readings]).toEqual([4001, []]);
    }
  });

  test("delivers while the catalog is away, then closes with 1013, and the client resumes", async () => {
    const world = await World.start();
    const credential = await issue(world, { read: ["s"] });
    const socket = await connect(world, credential, { sql: all });
    const heal = cutCatalog(world);
    await world.pass(limits.keyringStaleMsMax - minute);
    await world.send({ v: 1 });
    await world.pass(minute + 20 * second);
    expect([socket.closeCode, errors(socket), socket.readings.length]).toEqual([1013, ["unavailable"], 1]);
    await world.send({ v: 2 });
    heal();
    const again = await connect(world, credential, { sql: all, cursor: socket.frames.at(-2).cursor });
    expect(again.readings).toMatchObject([{ v: 2 }]);
  });

  test("keeps a socket that waits an hour to subscribe within its scope, and keeps nothing once it has gone", async () => {
    const world = await World.start();
    const socket = await connect(world, await issue(world, { queries: ["q"] }));
    await world.pass(hour);
    await subscribeTo(world, socket, [{ sql: all }, { query: "q" }]);
    expect(socket.frames).toMatchObject([{ code: "forbidden" }, { type: "subscribed" }]);
    world.worker.disconnect(socket);
    await world.pass(3 * hour);
    expect(world.object("gateway")).toBeUndefined();
    const { requests } = world.cluster;
    await world.pass(24 * hour);
    expect(world.cluster.requests).toBe(requests);
  });

  test("follows new SQL that a token's `where` fits, and ends the subscription at SQL that it does not", async () => {
    const world = await World.start({ sql: bySite });
    const socket = await connect(world, await issue(world, { queries: ["q"], where: "site = 'oslo'" }), { query: "q" });
    const window = async () => {
      await world.send([
        { site: "oslo", v: 1 },
        { site: "bergen", v: 100 },
      ]);
      await world.pass(2 * minute);
    };
    await window();
    await world.query("q", "SELECT site AS place, MAX(v) AS site FROM s GROUP BY site WINDOW 1m");
    await window();
    expect(closed(socket).flatMap(({ rows }) => rows)).toEqual([
      { site: "oslo", total: 1 },
      { place: "oslo", site: 1 },
    ]);
    await world.query("q", "SELECT 'oslo' AS place, MAX(v) AS site FROM s WINDOW 1m");
    expect(errors(socket)).toEqual(["forbidden"]);
  });

  test("that has not heard of new SQL sends a gap in place of its results", async () => {
    const world = await World.start({ sql: bySite });
    const socket = await connect(world, await issue(world, { queries: ["q"], where: "site = 'oslo'" }), { query: "q" });
    await world.pass(minute);
    world.lose("request", "recheck");
    await world.query("q", "SELECT 'oslo' AS site, SUM(v) AS total FROM s WINDOW 1m");
    await world.send({ site: "bergen", v: 100 });
    await world.pass(10 * minute);
    expect(socket.results.flatMap(({ rows }) => rows)).toEqual([]);
    expect([socket.frames.some(({ type }) => type === "gap"), errors(socket)]).toEqual([true, ["forbidden"]]);
  });
});

describe("a token that reads", () => {
  const sums = (count, from = 0) =>
    Array.from({ length: count }, (_, index) => ({ sql: `SELECT SUM(v + ${from + index}) FROM s WINDOW 1m` }));

  test("starts only so many aggregates, in all regions together, and may start more once those have ended", async () => {
    const world = await World.start();
    const credential = await issue(world, { read: ["s"] });
    const [near, far] = [await connect(world, credential), await connect(world, credential, { region: "oc" })];
    await subscribeTo(world, near, sums(limits.queriesPerTokenMax + 3));
    await subscribeTo(world, far, sums(1, 100));
    await world.pass(minute);
    expect([errors(near), errors(far)]).toEqual([Array(3).fill("too_many"), ["too_many"]]);
    expect((await world.run(world.worker.directory("s"))).queries.length).toBe(1 + limits.queriesPerTokenMax);

    world.worker.disconnect(near);
    await world.pass(limits.resumeMs + 2 * minute);
    const later = await connect(world, credential, sums(1, 100)[0]);
    expect(later.frames[0].type).toBe("subscribed");
  });

  test("leaves room for named queries, and cannot pass its SQL off as another's", () => {
    const query = (index, sql = sums(1, index)[0].sql) => ({
      id: `adhoc-${digest(planOf(sql).canonical)}`,
      sql,
      startedBy: `${index}`,
    });
    const queries = Array.from({ length: limits.queriesOfTokensMax }, (_, index) => query(index));
    const directory = { stream: "s", queries };
    expect(() => requireQueryAllowance(directory, query(-1))).toThrow("Issued tokens already have");
    expect(() => requireQueryAllowance(directory, { ...queries[0], startedBy: "another" })).not.toThrow();
    expect(() => requireQueryAllowance(directory, { ...query(-1), id: queries[0].id })).toThrow("digest of another");
  });

  test("has only so many distinct filters, which leaves a page's plain subscription and other tokens alone", async () => {
    const world = await World.start();
    const credential = await issue(world, { queries: ["q"] });
    const each = limits.subscriptionsPerSocketMax;
    for (let from = 0; from < limits.filtersPerTokenMax; from += each) {
      const socket = await connect(world, credential);
      await subscribeTo(
        world,
        socket,
        Array.from({ length: each }, (_, index) => ({ query: "q", where: `n > ${from + index}` })),
      );
      expect(errors(socket)).toEqual([]);
    }
    const first = async (bearer, where?) =>
      (await connect(world, bearer, { query: "q", ...(where && { where }) })).frames[0];
    expect(await first(credential, "n < 0")).toMatchObject({ code: "too_many" });
    const others = [
      await first(credential),
      await first(credential, "n > 1"),
      await first(await issue(world, { queries: ["q"] }), "n < 0"),
    ];
    expect(others).toMatchObject(Array(3).fill({ type: "subscribed" }));
  });

  test("cannot ask for a window every millisecond", async () => {
    const world = await World.start();
    const socket = await connect(world, await issue(world, { read: ["s"] }), {
      sql: "SELECT COUNT(*) FROM s WINDOW 1ms",
    });
    expect(errors(socket)).toEqual(["forbidden"]);
  });
});
