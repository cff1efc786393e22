import { describe, expect, test } from "vitest";
import { forgetSource, listSources } from "../../../control/streams/sources.ts";
import { leavesOf } from "../../../core/tree/tree.ts";
import { methodNamed } from "../../../sim/platform/methods.ts";
import { hour, minute, second, T, World } from "../../support/world.ts";

/** Readings with no `v` are only there as load. */
const sql = "SELECT COUNT(v) AS n, SUM(v) AS total FROM s WINDOW 1m HAVING n > 0";
const small = { sql, epoch: "100ms", cellCapacity: 100 };
const fromEach = (count, fields = {}) =>
  Array.from({ length: count }, (_, index) => ({ source: `s${index}`, ...fields }));

const treeOf = async (world) => (await world.run(world.worker.directory("s"))).tree;
const leafCount = async (world) => leavesOf(await treeOf(world)).length;

/** Sends a request every `everyMs` without waiting for answers, and returns each one's outcome or error. */
async function drive(world, readings, everyMs, durationMs) {
  const outcomes = [];
  for (const end = world.now + durationMs; world.now < end; await world.pass(everyMs)) {
    outcomes.push(world.worker.send("s", readings).catch((error) => error));
  }
  return world.run(Promise.all(outcomes));
}

async function splitLeaf(world) {
  const before = await leafCount(world);
  while ((await leafCount(world)) === before || (await treeOf(world)).handovers.length > 0)
    await drive(world, fromEach(40), 100, 100);
}

describe("a resend across a split", () => {
  test("counts once, beside a new reading", async () => {
    const world = await World.start(small);
    const heal = world.lose("reply", "ingest");
    await expect(world.send(fromEach(40, { time: T, v: 5 }))).rejects.toMatchObject({ status: 503 });
    heal();
    await splitLeaf(world);
    const outcome = await world.send([...fromEach(40, { time: T, v: 5 }), ...fromEach(40, { time: T, v: 2 })]);
    expect(outcome).toMatchObject({ duplicate: 40, accepted: 40 });
    await world.until(T + 2 * minute);
    expect(await world.rows()).toEqual([{ n: 40 * 2, total: 40 * 7 }]);
  });

  test("counts once by its Idempotency-Key, and across the merge that follows", async () => {
    const world = await World.start(small);
    await world.send(fromEach(40, { v: 5 }), "key");
    await splitLeaf(world);
    expect(await world.send(fromEach(40, { v: 5 }), "key")).toMatchObject({ duplicate: 40 });
    await world.send(fromEach(40, { v: 2 }), "later");
    await world.pass(minute);
    expect(await leafCount(world)).toBe(1);
    expect(await world.send(fromEach(40, { v: 2 }), "later")).toMatchObject({ duplicate: 40 });
  });

  test("counts once when the identities fill many pieces, and more come while they are copied", async () => {
    const world = await World.start({ sql });
    const bulk = (round) =>
      Array.from({ length: 50_000 }, (_, n) => ({ source: `s${n % 3000}`, time: T + n, v: round }));
    for (let round = 1; round <= 4; round++, await world.pass(second)) await world.send(bulk(round));
    await world.settings({ cellCapacity: 2000 });
    const meanwhile = [];
    world.cluster.tamper = ({ envelope: { request } }) => {
      if (!request.identities || meanwhile.length > 0) return undefined;
      meanwhile.push(world.worker.send("s", bulk(5)));
      return { delayMs: 1000 };
    };
    await world.pass(10 * second);
    expect([meanwhile.length, (await leafCount(world)) > 1]).toEqual([1, true]);
    for (const round of [1, 4, 5]) expect(await world.send(bulk(round))).toMatchObject({ duplicate: 50_000 });
    expect(await world.run(world.worker.sources("s"))).toHaveLength(1000);
  });
});

test("senders see nothing of growth, and an idle tree contracts to one leaf, frees the rest and sleeps", async () => {
  const world = await World.start(small);
  const outcomes = await drive(world, fromEach(40, { v: 1 }), 100, 15 * second);
  expect(outcomes.filter(({ accepted }) => accepted !== 40)).toEqual([]);
  expect(await leafCount(world)).toBeGreaterThanOrEqual(4);
  await world.pass(3 * hour);
  expect(await world.rows()).toEqual([{ n: 40 * outcomes.length, total: 40 * outcomes.length }]);
  expect(world.cluster.objects.filter(({ role, store }) => role === "cell" && store.size > 0)).toHaveLength(1);
  const { requests, rowsWritten } = world.cluster;
  await world.pass(24 * hour);
  expect(world.cluster).toMatchObject({ requests, rowsWritten });
});

test("a leaf that has merged away retires in seconds, though its last readings came alone", async () => {
  const world = await World.start(small);
  await drive(world, fromEach(40), 100, 10 * second);
  await world.pass(second);
  await world.send(fromEach(40));
  expect(await leafCount(world)).toBeGreaterThanOrEqual(4);
  await world.pass(25 * second);
  expect(await leafCount(world)).toBe(1);
});

test("past 32 leaves the tree gains a level, and loses it again", async () => {
  const world = await World.start({ ...small, epoch: "500ms", cellCapacity: 10 });
  const outcomes = await drive(world, fromEach(200, { v: 1 }), 500, 40 * second);
  const grown = await treeOf(world);
  expect(leavesOf(grown).length).toBeGreaterThan(32);
  expect(leavesOf(grown).filter(({ parent }) => parent === 0)).toEqual([]);
  await world.pass(20 * minute);
  expect((await treeOf(world)).cells).toMatchObject([{ parent: 0, level: 0 }]);
  expect(await world.rows()).toEqual([{ n: 200 * outcomes.length, total: 200 * outcomes.length }]);
  expect(world.cluster.objects.filter(({ role, store }) => role === "cell" && store.size > 0)).toHaveLength(1);
});

test("a rendezvous that gets too many partial aggregates puts inner cells below it, which merge away when the load falls", async () => {
  const world = await World.start({
    sql: "SELECT COUNT(*) FROM s GROUP BY k WINDOW 1m",
    epoch: "100ms",
    cellCapacity: 600,
  });
  for (let copy = 0; copy < 50; copy++)
    await world.query(`q${copy}`, `SELECT COUNT(*) FROM s GROUP BY k + ${copy} WINDOW 1m LIMIT 1`);
  await drive(
    world,
    fromEach(300).map((reading, k) => ({ ...reading, k })),
    100,
    5 * second,
  );
  const { cells, events } = await treeOf(world);
  expect(cells.some(({ level }) => level === 1)).toBe(true);
  expect(events).toContainEqual(
    expect.objectContaining({ cell: 0, reason: expect.stringMatching(/^Its load .* stand between/) }),
  );

  // The leaves stay, on readings that no query wants.
  for (let copy = 0; copy < 50; copy++) await world.run(world.worker.deleteQuery(`q${copy}`));
  await drive(world, fromEach(300), 100, 16 * second);
  const after = await treeOf(world);
  expect([after.cells.length > 4, after.cells.filter(({ level }) => level > 0)]).toEqual([true, []]);
});

test("load history survives a restart", async () => {
  const world = await World.start(small);
  await drive(world, fromEach(8), 100, 5 * second);
  world.object("cell").restart();
  const [{ load }] = await world.run(world.worker.cells("s"));
  expect(load).toBeGreaterThan(0.7);
});

describe("overload", () => {
  test("one source over capacity gets 429 and a reason, spares its neighbours, and loses nothing", async () => {
    const world = await World.start(small);
    const outcomes = await drive(world, Array(40).fill({ source: "loud", v: 1 }), 100, 10 * second);
    const refused = outcomes.filter(({ status }) => status === 429);
    expect(refused.length).toBeGreaterThan(40);
    expect(await world.run(world.worker.cells("s"))).toMatchObject([
      { overload: expect.stringContaining("one source") },
    ]);
    expect(await world.send({ source: "quiet", v: 1 })).toMatchObject({ accepted: 1 });
    await world.until(T + 2 * minute);
    expect(await world.rows()).toMatchObject([{ n: 40 * (outcomes.length - refused.length) + 1 }]);
    expect(await world.run(world.worker.cells("s"))).toMatchObject([{ overload: null }]);
    expect(await world.send(Array(40).fill({ source: "loud" }))).toMatchObject({ accepted: 40 });
  });

  test("one large request from one source is no overload", async () => {
    const world = await World.start(small);
    await world.send(Array(5000).fill({ source: "backfill" }));
    await world.pass(500);
    expect(await world.send({ source: "backfill" })).toMatchObject({ accepted: 1 });
  });

  test("a lone burst from many sources splits nothing, since it is over", async () => {
    const world = await World.start(small);
    await world.send(fromEach(5000));
    await world.pass(minute);
    expect((await treeOf(world)).events).toEqual([]);
  });

  test("a request that was accepted in part says so", async () => {
    const world = await World.start(small);
    await splitLeaf(world);
    const outcomes = await drive(world, [...Array(400).fill({ source: "loud" }), ...fromEach(7)], 100, 10 * second);
    expect(outcomes.findLast(({ status }) => status === 429)).toMatchObject({
      message: expect.stringContaining("of its readings were taken"),
      details: { accepted: expect.any(Number) },
    });
  });

  test("many small requests split a leaf, unless each would reach both halves", async () => {
    const wide = await World.start({ sql, epoch: "100ms" });
    await drive(wide, fromEach(20), 1, 3 * second);
    expect(await wide.run(wide.worker.cells("s"))).toMatchObject([
      { overload: expect.stringContaining("fewer, larger") },
    ]);

    const narrow = await World.start({ sql, epoch: "100ms" });
    for (let index = 0; index < 3000; index++, await narrow.pass(1))
      void narrow.worker.send(
        "s",
        [0, 1, 2].map((sensor) => ({ source: `${index % 100}.${sensor}` })),
      );
    expect(await leafCount(narrow)).toBeGreaterThan(1);
  });

  test("a leaf whose split keeps failing refuses nothing", async () => {
    const world = await World.start(small);
    world.lose("request", "take");
    const outcomes = await drive(world, fromEach(40, { v: 1 }), 100, 40 * second);
    expect(outcomes.filter(({ accepted }) => accepted !== 40)).toEqual([]);
    expect((await treeOf(world)).events).toEqual([]);
  });
});

test("deleting a stream in the middle of a split leaves nothing behind", async () => {
  const world = await World.start(small);
  world.lose("reply", "take");
  await drive(world, fromEach(40), 100, 2 * second);
  expect((await treeOf(world)).handovers).toHaveLength(1);
  await world.run(world.worker.deleteStream("s"));
  await world.pass(15 * minute);
  expect(world.cluster.objects.filter(({ role, store }) => role !== "region" && store.size > 0)).toEqual([]);
});

test("frozen slots serve again when the directory becomes unreachable before the commit", async () => {
  const world = await World.start(small);
  let cut = false;
  world.cluster.tamper = ({ role, envelope }) => {
    cut ||= envelope.request.sources !== undefined;
    return cut && role === "directory" ? "request" : undefined;
  };
  await drive(world, fromEach(40), 100, 2 * second);
  await world.pass(minute);
  expect(cut).toBe(true);
  expect(await world.send(fromEach(40))).toMatchObject({ accepted: 40 });
});

test("keys that are used while receipts are being copied move too", async () => {
  const world = await World.start(small);
  await world.send(fromEach(40), "before");
  const meanwhile = [];
  world.cluster.tamper = ({ envelope: { request } }) => {
    if (!request.receipts || meanwhile.length > 0) return undefined;
    meanwhile.push(world.worker.send("s", fromEach(40), "during"));
    return { delayMs: 500 };
  };
  await splitLeaf(world);
  for (const key of ["before", "during"]) expect(await world.send(fromEach(40), key)).toMatchObject({ duplicate: 40 });
});

test("sources are listed and forgotten correctly by a caller whose tree is out of date", async () => {
  const world = await World.start(small);
  const old = await world.run(world.worker.directory("s"));
  await splitLeaf(world);
  const list = () =>
    world.run(listSources(world.cluster.worker(), old, { after: null, limit: 100, wanted: () => true }));
  expect((await list()).sources).toHaveLength(40);
  for (const { source } of fromEach(20)) await world.run(forgetSource(world.cluster.worker(), old, source));
  expect((await list()).sources).toHaveLength(20);
});

describe("a listing of 3,000 sources, 200 to a page", () => {
  /** Returns the ids of each page, and how many records the leaves sent for them. */
  async function listAll(world, wanted) {
    const directory = await world.run(world.worker.directory("s"));
    const listing = { pages: [], sent: 0 };
    world.cluster.observers.push(({ envelope }, reply) => {
      if (envelope.method === methodNamed("sources")) listing.sent += reply.records.length;
    });
    let after = null;
    do {
      const page = await world.run(listSources(world.cluster.worker(), directory, { after, limit: 200, wanted }));
      listing.pages.push(page.sources.map(({ id }) => id));
      after = page.next;
    } while (after !== null);
    return listing;
  }

  const ids = fromEach(3000)
    .map(({ source }) => source)
    .sort();

  test.each([
    [1, 1.2],
    [4, 3.5],
  ])("reads from %d leaves at most %d times what it lists", async (leaves, factor) => {
    const world = await World.start(small);
    while ((await leafCount(world)) < leaves) await drive(world, fromEach(40), 100, 100);
    await world.settings({ cellCapacity: 100_000 });
    await world.send(fromEach(3000));
    expect(await leafCount(world)).toBe(leaves);
    const { pages, sent } = await listAll(world, () => true);
    expect(pages).toHaveLength(15);
    expect(pages.flat()).toEqual(ids);
    expect(sent).toBeLessThan(factor * 3000);
  });

  test("fills its pages under a filter that few pass", async () => {
    const world = await World.start();
    await world.send(fromEach(3000));
    const { pages } = await listAll(world, ({ id }) => id.endsWith("7"));
    expect(pages.map(({ length }) => length)).toEqual([200, 100]);
    expect(pages.flat()).toEqual(ids.filter((id) => id.endsWith("7")));
  });
});
