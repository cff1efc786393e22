import { describe, expect, test } from "vitest";
import { alerting, bySite, warm } from "../../support/alerting.ts";
import { iso, minute, second, T } from "../../support/world.ts";

const counts = "SELECT site, COUNT(*) AS n, AVG(v) AS mean FROM s GROUP BY site WINDOW 1m";

/** A world whose alert reads the last of these queries, which are called q, d and e. */
async function alertingOn([sql, ...derived], rule) {
  const world = await alerting({ query: "q", when: "FALSE" }, { sql, replicas: 0 });
  for (const [index, each] of derived.entries()) await world.query("de"[index], each);
  await world.put({ query: "qde"[derived.length], ...rule });
  return world;
}

describe("a group that is filtered out resolves, and one with no readings does not:", () => {
  const hot = bySite.replace("GROUP", "WHERE v > 5 GROUP");
  test.each([
    ["HAVING", [`${bySite} HAVING mean > 5`]],
    ["LIMIT", [`${bySite} ORDER BY mean DESC LIMIT 2`]],
    ["WHERE", [hot]],
    ["WHERE, in rolling windows", [hot.replace("1m", "40s EVERY 2s").replace("40s", "1m")]],
    ["a filter over a query", [bySite, "SELECT * FROM q WHERE mean > 5"]],
    ["a map over a WHERE", [hot, "SELECT site AS place, mean + 0 AS mean FROM q"]],
    [
      "a roll-up of a HAVING",
      [
        `${bySite.replace("1m", "30s")} HAVING mean > 5`,
        "SELECT site, MAX(mean) AS mean FROM q GROUP BY site WINDOW 1m",
      ],
    ],
    ["a join with a WHERE", [hot, counts, "SELECT site, q.mean AS mean, n FROM d JOIN q USING (site)"]],
    ["a union", [hot, "SELECT 'a' AS kind, site, mean FROM q UNION ALL SELECT 'b', site, mean FROM q WHERE mean > 99"]],
  ])("%s", async (_, queries) => {
    const world = await alertingOn(queries, { when: "mean > 5" });
    await world.minutes({ oslo: 9, rome: 9 }, { oslo: 1, lima: 2, bern: 2 }, {});
    expect(
      world
        .story()
        .map((line) => line.replace(" a ", " "))
        .sort(),
    ).toEqual(["firing oslo", "firing rome", "resolved oslo"]);
  });

  test("if there are too many such groups to list, the alert says so", async () => {
    const world = await alerting(warm, { sql: hot, maxGroups: 2 });
    await world.minutes({ bern: 1, oslo: 1, rome: 1 });
    expect(await world.status()).toMatchObject({ overflow: true, blind: [expect.stringContaining("no room")] });
  });

  test("a whole query over a filter", async () => {
    const world = await alertingOn([bySite, "SELECT MAX(mean) AS top FROM q WHERE mean > 5"], { when: "top > 5" });
    await world.minutes({ oslo: 9 }, {});
    expect(world.story()).toEqual(["firing"]);
    await world.minutes({ oslo: 1 });
    expect(world.story()).toEqual(["firing", "resolved"]);
  });

  test("a WHERE that new SQL for an input brings", async () => {
    const world = await alertingOn([bySite, "SELECT site, mean FROM q"], { when: "mean > 5" });
    await world.minutes({ oslo: 9, rome: 9 });
    await world.query("q", hot);
    await world.minutes({ oslo: 1 });
    expect(world.story().slice(2)).toEqual(["resolved oslo"]);
  });

  test("a reading that fails another part of WHERE, or lacks the value, is no all-clear", async () => {
    const sql =
      "SELECT site, AVG(v) AS mean, MIN(volts) FROM s WHERE v > 5 AND volts > 3 AND kind = 'a' GROUP BY site WINDOW 1m";
    const world = await alertingOn([sql], { when: "mean > 5" });
    const good = { site: "oslo", v: 9, volts: 4, kind: "a" };
    for (const change of [{}, { volts: 1 }, { kind: "b" }, { v: null }, { v: 1 }]) {
      expect(world.story()).not.toContain("resolved oslo");
      await world.send({ ...good, ...change });
      await world.until(Math.ceil(world.now / minute) * minute + 20 * second);
    }
    expect(world.story()).toEqual(["firing oslo", "resolved oslo"]);
    expect(await world.results()).toMatchObject([{ readingCount: 1 }]);
    expect(Object.keys((await world.results())[0])).not.toContain("presence");
  });
});

describe("a group with no readings", () => {
  test.each([
    ["n = 0", [counts], ["firing rome"]],
    ["per_second = 0", [counts, "SELECT site, n / 60 AS per_second FROM q"], ["firing rome"]],
    [
      "total = 0",
      [counts.replace("1m", "30s"), "SELECT site, SUM(n) AS total FROM q GROUP BY site WINDOW 1m"],
      ["firing rome"],
    ],
    ["n > 0", [counts], ["firing oslo", "firing rome", "resolved rome"]],
    ["n > 0 AND mean > 5", [counts], ["firing oslo", "firing rome"]],
    ["mean IS NULL", [counts], []],
  ])("has counts of 0, and nothing else: %s", async (when, queries, story) => {
    const world = await alertingOn(queries, { when });
    await world.minutes({ oslo: 9, rome: 9 }, { oslo: 9 });
    expect(world.story().sort()).toEqual(story);
  });

  test("goes on towards `for`, so an open door fires on time", async () => {
    const world = await alerting({ ...warm, for: "10m" }, { replicas: 0 });
    await world.minutes({ oslo: 9 });
    await world.until(T + 12 * minute);
    expect(world.story()).toEqual([]);
    await world.pass(20 * second);
    expect(world.changes()).toEqual([
      {
        type: "alert",
        alert: "a",
        state: "firing",
        group: { site: "oslo" },
        row: { site: "oslo", mean: 9 },
        since: iso(T + 2 * minute),
        time: iso(T + 12 * minute),
      },
    ]);
  });

  test("goes on towards a `for` that is changed meanwhile", async () => {
    const world = await alerting({ ...warm, for: "10m" }, { replicas: 0 });
    await world.minutes({ oslo: 9, rome: 9 }, {}, {}, { rome: 1 });
    await world.put({ ...warm, for: "2m" });
    await world.minutes({});
    expect(world.changes()).toMatchObject([{ row: { site: "oslo", mean: 9 }, since: iso(T + 2 * minute) }]);
  });

  test("is not missed in a result that had no room for it", async () => {
    const world = await alerting({ query: "q", when: "n = 0" }, { sql: counts, maxGroups: 2 });
    await world.minutes({ oslo: 1, rome: 1 }, { bern: 1, oslo: 1, rome: 1 });
    expect(world.story()).toEqual([]);
    expect((await world.status()).blind).toEqual([expect.stringContaining("no room for all its groups")]);
  });

  test("resolves if the readings that made it fire are deleted", async () => {
    const world = await alerting(warm);
    await world.minutes({ oslo: 9 });
    await world.run(world.worker.deleteReadings("s", { from: T }));
    await world.pass(20 * second);
    expect(world.story()).toEqual(["firing oslo", "resolved oslo"]);
  });
});
