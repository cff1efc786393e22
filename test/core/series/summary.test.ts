import { describe, expect, onTestFinished, test } from "vitest";
import { builtInAggregates } from "../../../core/aggregates/registry.ts";
import { PartialAggregate } from "../../../core/folds/partial-aggregate.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { outlinePlanOf, unshortenedPlanOf } from "../../../core/series/forms.ts";
import { Outline, seriesIn } from "../../../core/series/outline.ts";
import { expectClose } from "../../support/duckdb.ts";
import { Dice } from "../sql/dice.ts";
import { aggregateOf, merged, mergedAtRandom, partialOf, planOf, run, shipped } from "../sql/engine.ts";
import { randomFleet } from "./fleet.ts";

const plan = planOf(`
  SELECT INCREASE(kwh), RATE(kwh), DELTA(level), CHANGES(state), TIME_AVG(level), INTEGRAL(level), DURATION(state = 'on'),
    INCREASE(kwh) FILTER (WHERE time % 3 > 0)
  FROM s WINDOW 1d MAX GAP 1m`);
const unshortened = unshortenedPlanOf(plan);
const fleets = Array.from({ length: 40 }, (_, seed) => {
  const dice = new Dice(seed);
  return { dice, readings: randomFleet(dice, 0, 3_600_000, 700).sort((left, right) => left.time - right.time) };
});
const exact = (readings) => plan.finish(partialOf(unshortened, readings));
const ends = (partial) =>
  [...seriesIn(new Outline(plan).addPane(partial).groups)].map(({ series }) => series.encode(0));
const sorted = (series) => series.map((each) => JSON.stringify(each)).sort();

function cut(dice, readings, count) {
  const edges = [0, ...dice.several(count, count, () => dice.integer(0, readings.length)).sort((a, b) => a - b)];
  return edges.map((edge, index) => readings.slice(edge, edges[index + 1]));
}

test("the query here calls every aggregate of series", () => {
  const missing = builtInAggregates.filter(({ name, summary }) => summary.series && !plan.canonical.includes(name));
  expect(missing).toEqual([]);
});

describe("a shortened series", () => {
  test("gives what all its readings give, if they come in order and however they are cut", () => {
    for (const { dice, readings } of fleets) {
      const whole = merged(
        plan,
        cut(dice, readings, 30).map((part) => shipped(partialOf(plan, part))),
      );
      expect(whole.isTangled).toBe(false);
      expectClose(plan.finish(whole), exact(readings));
    }
  });

  test("in any other order is either exact or tangled, and has the right ends either way", () => {
    const outcomes = fleets.flatMap(({ dice, readings }) =>
      [cut(dice, readings, 3), dice.deal(readings, 3)].map((parts) => {
        const partials = parts.map((part) => partialOf(plan, part));
        const whole = mergedAtRandom(dice, plan, partials);
        if (!whole.isTangled) expectClose(plan.finish(whole), exact(readings));
        expect(sorted(ends(whole))).toEqual(sorted(ends(partialOf(outlinePlanOf(plan), readings))));
        return whole.isTangled;
      }),
    );
    expect(new Set(outcomes)).toEqual(new Set([true, false]));
  });

  const steady = Array.from({ length: 3000 }, (_, index) => ({
    time: 1000 * index,
    kwh: index,
    level: 1,
    state: "on",
  }));

  test("takes a reading that is a few places late, and the backlog of an outage", () => {
    const [late, backlog] = [[steady[2997]], steady.slice(1000, 1600)];
    const first = steady.filter((reading) => !late.includes(reading) && !backlog.includes(reading));
    const whole = merged(
      plan,
      [first, late, ...cut(new Dice(1), backlog, 5)].map((part) => partialOf(plan, part)),
    );
    expect(whole.isTangled).toBe(false);
    expectClose(plan.finish(whole), exact(steady));
  });

  test("does not grow with its readings", () => {
    expect(partialOf(plan, steady).encode().length).toBeLessThan(
      1.2 * partialOf(plan, steady.slice(0, 30)).encode().length,
    );
  });
});

test("with all its readings, a series merges exactly in any order", () => {
  for (const { dice, readings } of fleets) {
    const parts = dice.deal(readings, 5).map((part) => partialOf(unshortened, part.reverse()));
    expectClose(plan.finish(mergedAtRandom(dice, unshortened, parts)), exact(readings));
  }
});

test.each([
  ["a reset steps by the new value", [100, 104, 3, 5], 9],
  ["a fall of just a tenth is a negative step", [100, 90, 91], -9],
  ["one low value is skipped", [100, 0, 101], 1],
  ["two low values are a reset", [100, 0, 1, 101], 101],
  ["a low value is a reset if the next is far above where it was", [100, 0, 111], 111],
  ["mistakes may come in turn", [100, 0, 100, 0, 102], 2],
  ["NULL and text are no values", [100, null, "err", "103"], 3],
  ["one reading makes no step", [100], null],
])("INCREASE: %s", (_, values, increase) => {
  expect(aggregateOf("INCREASE(x)", values)).toBe(increase);
});

test("CHANGES takes any type, and DURATION only conditions", () => {
  expect(aggregateOf("CHANGES(x)", ["on", "on", null, "off", true, 1])).toBe(3);
  expect(aggregateOf("DURATION(x)", [1, 0])).toBeNull();
});

test("the groups past the limit follow no series, since theirs would be mixed", () => {
  const grouped = planOf("SELECT k, COUNT(*) AS n, INCREASE(x) AS used FROM s GROUP BY k WINDOW 1m");
  const readings = ["a", "b", "c"].flatMap((k, at) =>
    [0, 1].map((step) => ({ k, time: 2 * at + step, x: 9 * at + step })),
  );
  expect(grouped.finish(shipped(partialOf(grouped, readings, 1)))).toMatchObject({
    rows: [{ k: "a", n: 2, used: 1 }],
    other: { k: null, n: 4, used: null },
  });
});

describe("stored forms", () => {
  const rate = planOf("SELECT RATE(v) AS rate FROM s WINDOW 1m");
  const stored = (aggregates, ...summaries) =>
    JSON.stringify({ version: 1, groupsMax: 10_000, readingCount: 14, aggregates, groups: [[[], ...summaries]] });

  test("of each kind", () => {
    const sql = "SELECT INCREASE(v), DELTA(v), CHANGES(v), TIME_AVG(v), DURATION(v > 0) FROM s WINDOW 1m MAX GAP 5s";
    const readings = Array.from({ length: 14 }, (_, time) => ({ time, v: time }));
    const text = partialOf(planOf(sql), readings).encode();
    expect(text).toMatchInlineSnapshot(
      `"{"version":1,"groupsMax":10000,"readingCount":14,"aggregates":[["rate(\\"v\\")","rate",0],["delta(\\"v\\")","delta",0],["changes(\\"v\\")","changes",0],["held(\\"v\\", 5000)","held",5000],["held condition(>(\\"v\\", 0), 5000)","held condition",5000]],"groups":[[[],[0,null,13,["s",[-13,0,0,1,1,0,1,2,2,1,3,6,5,8,6,1,9,6,1,10,2,1,11,0,1,12,0,1,13,0],4,[7,7,7,7,0]]],[0,null,13,["s",[-13,0,0,1,1,0,9,10,6,1,11,0,1,12,0,1,13,0],8,[9,9]]],[0,null,13,["s",[-13,0,0,1,1,0,9,10,6,1,11,0,1,12,0,1,13,0],8,[9,9]]],[0,null,13,["s",[-13,0,0,1,1,4,9,10,2,1,11,0,1,12,0,1,13,0],8,[9,9,45]]],[0,null,13,["s",[-13,false,0,1,true,4,9,true,2,1,true,0,1,true,0,1,true,0],8,[9,9,9]]]]]}"`,
    );
    expect(planOf(sql).finish(PartialAggregate.decode(text)).rows).toEqual(run(sql, readings));
  });

  test("RATE's of format 6 opens as a pane to be made again, with its old result until then", () => {
    const old = PartialAggregate.decode(stored([['rate("v")', "rate", 0]], [[0, "s", 1], [2000, "s", 7], 1, 7]));
    expect([old.isTangled, rate.finish(old).rows]).toEqual([true, [{ rate: 3 }]]);
    const blank = PartialAggregate.decode(stored([['rate("v")', "rate", 0]], [null, null, "Infinity", "-Infinity"]));
    expect([blank.isTangled, rate.finish(blank).rows]).toEqual([false, [{ rate: null }]]);
  });
});

describe("many meters that report together", () => {
  const each = planOf("SELECT source, INCREASE(kwh) FROM s GROUP BY source WINDOW 1d");
  const all = planOf("SELECT INCREASE(kwh) FROM s WINDOW 1d");
  const readings = Array.from({ length: 100 * 50 }, (_, index) => ({
    source: `meter-${100_000 + (index % 100)}`,
    time: 1000 * Math.floor(index / 100),
    kwh: index,
  }));

  test.each([
    { plan: each, inWindow: 55_000, remembered: 75_000 },
    { plan: all, inWindow: 90_000, remembered: 170_000 },
  ])("fit as the manual says: $inWindow in a window, and $remembered remembered", ({ plan, inWindow, remembered }) => {
    const partial = shipped(partialOf(plan, readings));
    const fitting = ({ weight }) => (100 * limits.groupBytesMax) / weight;
    expect(fitting(partial)).toBeGreaterThan(inWindow);
    expect(fitting(new Outline(plan).addPane(partial))).toBeGreaterThan(remembered);
  });

  test("are not all forgotten when there is no room for one more", () => {
    const partial = shipped(partialOf(all, readings));
    const { groupBytesMax } = limits;
    onTestFinished(() => void Object.assign(limits, { groupBytesMax }));
    Object.assign(limits, { groupBytesMax: 0.95 * new Outline(all).addPane(partial).weight });
    const outline = new Outline(all).addPane(partial);
    expect([[...seriesIn(outline.groups)].length, outline.lostThrough()]).toEqual([74, 49_000]);
  });
});
