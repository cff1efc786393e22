import { describe, expect, test } from "vitest";
import { connect, issue } from "../../support/tokens.ts";
import { closed, second, T, World } from "../../support/world.ts";

const bySource = (window) => `SELECT source, COUNT(*) AS n FROM s GROUP BY source WINDOW ${window}`;
const upTo = (count, item) => Array.from({ length: count }, (_, index) => item(index));
const fleet = (size, fields) => upTo(size, (index) => ({ source: `s${index}`, ...fields }));
const errorsOf = (...sockets) => sockets.flatMap(({ frames }) => frames.filter(({ type }) => type === "error"));

/** A socket for each interest, all with one token. */
async function crowd(world, credential, interests) {
  const admission = await world.run(world.worker.admit(credential));
  const sockets = interests.map((interest) => world.worker.connect({ ...interest, ...admission }));
  await world.pass(5 * second);
  return sockets;
}

describe("a public page stays within its token's budget", () => {
  test("with a viewer for each of 250 sources among 3,000", async () => {
    const world = await World.start({ sql: bySource("1m") });
    const credential = await issue(world, { queries: ["q"] });
    const viewers = await crowd(
      world,
      credential,
      upTo(250, (index) => ({ query: "q", where: `source = 's${index}' AND n > 0` })),
    );
    for (let v = 0; v < 3; v++, await world.pass(second)) await world.send(fleet(3000, { v }));
    await world.until(T + 80 * second);
    expect(viewers.map((viewer) => closed(viewer)[0].rows)).toEqual(
      upTo(250, (index) => [{ source: `s${index}`, n: 3 }]),
    );
  });

  test("with 200 viewers of a map, under a condition of the token's own", async () => {
    const world = await World.start();
    const credential = await issue(world, {
      read: ["s"],
      where: "public = true OR site IN ('a', 'b') OR UPPER(site) = 'C'",
    });
    const box = (lat) => ({ sql: `SELECT * FROM s WHERE lat BETWEEN ${lat} AND ${lat + 1} AND lon BETWEEN 3 AND 4` });
    expect(errorsOf(...(await crowd(world, credential, upTo(200, box))))).toEqual([]);
  });

  test("when 25 viewers all get a large batch", async () => {
    const world = await World.start();
    const credential = await issue(world, { read: ["s"] });
    const viewers = await crowd(
      world,
      credential,
      upTo(25, (index) => ({ sql: `SELECT * FROM s WHERE v > ${-index}` })),
    );
    await world.send(fleet(2000, { v: 1, note: "x".repeat(100) }));
    await world.pass(2 * second);
    expect(viewers.map(({ readings }) => readings.length)).toEqual(Array(25).fill(2000));
  });
});

test("a `where` on one value finds what a scan of the rows finds, whatever their types", async () => {
  const world = await World.start({ sql: "SELECT id, source FROM s GROUP BY id, source WINDOW 1m" });
  const conditions = ["id = 7", "'7' = id", "id = '07'", "id = 'x'", "id = TRUE", "id = NULL", "id = 0", "source = 7"];
  const pairs = [];
  for (const where of conditions)
    pairs.push([
      await world.subscribe({ query: "q", where }),
      await world.subscribe({ query: "q", where: `${where} OR FALSE` }),
    ]);
  const ids = [7, "7", "07", "7.0", 8, "x", true, "true", null, 0, "-0"];
  await world.send(ids.flatMap((id) => ["7", "07"].map((source) => ({ id, source }))));
  await world.until(T + 80 * second);
  for (const [indexed, scanned] of pairs) expect(closed(indexed)).toEqual(closed(scanned));
  expect(pairs.map(([indexed]) => closed(indexed)[0].rows.length)).toEqual([8, 4, 4, 2, 2, 0, 4, 11]);
});

describe("a token that overspends", () => {
  test("loses its newest subscriptions, and not its oldest or one that others have too", async () => {
    const world = await World.start();
    const credential = await issue(world, { read: ["s"] });
    const oldest = await connect(world, credential, { sql: "SELECT v FROM s WHERE source = 's1' OR v > 0" });
    const greedy = await crowd(
      world,
      credential,
      upTo(100, (index) => ({ sql: `SELECT v, v + ${index} AS w FROM s` })),
    );
    const [ofAdmin, ofOther] = ["SELECT v * 2 AS w FROM s", "SELECT v * 3 AS w FROM s"].map((sql) => ({ sql }));
    await crowd(world, credential, [ofAdmin, ofOther]);
    const others = [await world.subscribe(ofAdmin), await connect(world, await issue(world, { read: ["s"] }), ofOther)];
    for (let v = 1; v <= 2; v++, await world.pass(second)) await world.send(fleet(2000, { v }));
    expect(errorsOf(...greedy).length).toBeGreaterThan(50);
    expect([oldest, ...others].map(({ readings }) => readings.length)).toEqual([4000, 4000, 4000]);
  });

  test("does not end another token's aggregate of the same SQL", async () => {
    const world = await World.start({ sql: "" });
    const greedy = await issue(world, { read: ["s"] });
    const sum = (index) => ({ sql: `SELECT source, SUM(v + ${index}) AS x FROM s GROUP BY source WINDOW 1s` });
    await crowd(world, greedy, upTo(12, sum));
    const own = await connect(world, greedy, { sql: bySource("1s") });
    const other = await connect(world, await issue(world, { read: ["s"] }), { sql: bySource("1s") });
    for (let v = 0; v < 12; v++, await world.pass(second)) await world.send(fleet(1000, { v }));
    await world.pass(20 * second);
    expect(errorsOf(own)).toMatchObject([{ code: "too_expensive" }]);
    expect(closed(other).reduce((sum, { readingCount }) => sum + readingCount, 0)).toBe(12_000);
  });
});
