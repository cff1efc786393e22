import { expect, test, vi } from "vitest";
import { FilterIndex } from "../../../core/matching/index/filter-index.ts";
import { Cursor } from "../../../core/sql/evaluate/cursor.ts";
import { Random } from "../../../sim/platform/random.ts";
import type { PlainReading } from "../../support/batches.ts";
import { filterWhere, numbered, randomBatch, randomCondition, scan, several, subscriptionOf } from "./support.ts";

test.each(several(16, (index) => index + 1))("the index equals a scan through adds and deletes, seed %i", (seed) => {
  const random = new Random(seed);
  const shared = random.pick(["", "", "c = 1 AND ", "source LIKE 'a%' AND ", "a >= 0 AND "]);
  const pool = several(random.pick([3, 12, 200, 200]), () => subscriptionOf(shared + randomCondition(random)));
  const subscriptions = [...new Map([subscriptionOf(), ...pool].map((each) => [each.filter.sql, each])).values()];
  // A holder with a single filter shows a miss that another filter of its own would hide.
  const pairs = subscriptions.flatMap((subscription, index) =>
    [index, -random.between(1, 5)].map((holder) => ({ subscription, holder, held: false })),
  );
  const index = new FilterIndex<number>();

  for (const addShare of [0.9, 0.9, 0.5, 0.5, 0.1, 0, 0.7]) {
    const changedShare = addShare === 0 ? 1 : random.pick([0.1, 0.8]);
    for (const pair of pairs.filter(() => random.chance(changedShare))) {
      pair.held = random.chance(addShare);
      index[pair.held ? "add" : "delete"](structuredClone(pair.subscription.filter), pair.holder);
    }
    const batch = randomBatch(random, random.pick([1, 50, 50]));
    const held = pairs.filter((pair) => pair.held);
    const expected = new Map<number, number[]>();
    for (const { subscription, holder } of held) {
      const rows = [...new Set([...(expected.get(holder) ?? []), ...scan(subscription, batch)])];
      rows.sort((left, right) => left - right);
      if (rows.length > 0) expected.set(holder, rows);
    }
    const matches = index.match(batch);
    for (const { holder, subscription } of pairs) {
      expect(matches.get(holder), subscription.filter.sql).toEqual(expected.get(holder));
    }
    expect(index.size).toBe(new Set(held.map(({ subscription }) => subscription)).size);
  }
});

/** Matches one reading, and counts how often a WHERE is evaluated for it. */
function matchCounting<Holder>(index: FilterIndex<Holder>, reading: PlainReading) {
  const evaluate = vi.spyOn(Cursor.prototype, "value");
  const holders = [...index.match(numbered([reading])).keys()];
  const testCount = evaluate.mock.calls.length;
  evaluate.mockRestore();
  return { holders, testCount };
}

const listOf = (n: number) => several(40, (member) => `'s${n + 300 * member}'`).join(", ");

test.each<[string, (n: number) => string]>([
  ["an equality behind a shared one", (n) => `kind = 'air' AND source = 's${n}'`],
  ["an equality before a shared one", (n) => `zone = 1 AND source = 's${n}'`],
  ["an equality beside a shared range", (n) => `t > 0 AND source = 's${n}'`],
  ["a range behind a shared equality", (n) => `kind = 'air' AND t BETWEEN ${n} AND ${n}.5`],
  ["a range beside shared thresholds", (n) => `lat > 0 AND lon > 0 AND t BETWEEN ${n} AND ${n}.5`],
  ["two lists", (n) => `kind IN ('air', 'soil') AND source IN (${listOf(n)})`],
  ["a prefix", (n) => `topic LIKE 'buildings/north/${n}/%'`],
  ["an OR across fields", (n) => `source = 's${n}' OR t = ${n + 1000}`],
  ["an OR across types", (n) => `t BETWEEN ${n} AND ${n}.5 OR t = 'error ${n}'`],
  ["a circle", (n) => `DISTANCE_KM(lat, lon, 60, ${n / 2}) < 5`],
])("of 300 filters on %s, few are tested", (_name, whereOf) => {
  const index = new FilterIndex<number>();
  for (let n = 0; n < 300; n++) index.add(filterWhere(whereOf(n)), n);
  const reading = { source: "s7", kind: "air", zone: 1, t: 7.25, topic: "buildings/north/7/door", lat: 60, lon: 3.5 };
  expect(matchCounting(index, reading)).toEqual({ holders: [7], testCount: 1 });
  const quoted = { ...reading, zone: "1", t: "7.25", lat: "60.0", lon: "3.5" };
  expect(matchCounting(index, quoted)).toEqual({ holders: [7], testCount: 1 });
  index.delete(filterWhere(whereOf(7)), 7);
  expect(matchCounting(index, reading)).toEqual({ holders: [], testCount: 0 });
});

test("a filter is tested once for all its holders, and each gets rows of its own", () => {
  const index = new FilterIndex<string>();
  for (const holder of ["a", "b", "b"]) index.add(filterWhere("t > 1 OR u > 1"), holder);
  expect(matchCounting(index, { t: 2, u: 2 })).toEqual({ holders: ["a", "b"], testCount: 1 });
  const matches = index.match(numbered([{ t: 2 }]));
  expect(matches.get("a")).not.toBe(matches.get("b"));
  index.delete(filterWhere("t > 1 OR u > 1"), "b");
  expect(matchCounting(index, { t: 2 }).holders).toEqual(["a"]);
});

test("SQL is not read until a reading comes near its filter", () => {
  const index = new FilterIndex<number>();
  for (let n = 0; n < 20; n++) index.add({ ...filterWhere(`t = ${n}`), sql: `unreadable ${n}` }, n);
  expect(index.match(numbered([{ t: 20 }])).size).toBe(0);
});

test("a stored filter whose cover has numbers in quotes among the texts still finds them", () => {
  const index = new FilterIndex<number>();
  for (let n = 0; n < 20; n++)
    index.add({ sql: `SELECT n FROM s WHERE id = '${n}'`, cover: [[{ field: "id", spans: [`${n}`] }]] }, n);
  expect(index.match(numbered([{ id: "7" }, { id: 7 }, { id: "07" }]))).toEqual(new Map([[7, [0, 1]]]));
});

test("a plan projects rows without testing them", () => {
  const batch = numbered([{ t: 1 }, { t: 2 }]);
  expect(subscriptionOf("t > 5").plan.project(batch, [1])).toEqual([
    { source: "s", time: "1970-01-01T00:00:00.000Z", n: 1 },
  ]);
});

test("a stored filter that costs more than the admin is allowed matches nothing, and is not evaluated", () => {
  const upperCases = (count: number) =>
    several(count, () => `UPPER(CONCAT(kind, '${"é".repeat(100)}')) <> ''`).join(" AND ");
  const index = new FilterIndex<string>();
  for (const [holder, count] of Object.entries({ affordable: 40, costly: 80 })) {
    const { sql, cover } = filterWhere(upperCases(count));
    index.add({ sql, cover }, holder);
  }
  expect(matchCounting(index, { kind: "air" })).toEqual({ holders: ["affordable"], testCount: 1 });
});
