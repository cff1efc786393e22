import { expect, test } from "vitest";
import {
  distribute,
  type KdTree,
  mergeParts,
  overlapping,
  partsOf,
  replacePart,
  siblingOf,
} from "../../../core/matching/partition/kd-tree.ts";
import type { Value } from "../../../core/protocol/data/reading.ts";
import { Random } from "../../../sim/platform/random.ts";
import {
  coverWhere,
  everyRow,
  fields,
  numbered,
  randomBatch,
  randomCondition,
  randomValue,
  scan,
  several,
  subscriptionOf,
} from "./support.ts";

function split<Part>(field: string, at: Value, below: KdTree<Part>, above: KdTree<Part>): KdTree<Part> {
  return { cut: { field, at }, below, above };
}

function randomSpace(random: Random): KdTree<number> {
  const axes = several(2, () => random.pick(fields));
  let space: KdTree<number> = { part: 0 };
  for (let part = 1, count = random.between(1, 12); part <= count; part++) {
    const old = random.between(0, part - 1);
    space = replacePart(space, old, split(random.pick(axes), randomValue(random), { part: old }, { part }));
  }
  return space;
}

test("every reading falls in one part, and every filter that it matches overlaps that part", () => {
  const random = new Random(1);
  const subscriptions = several(300, () => subscriptionOf(randomCondition(random)));
  for (let round = 0; round < 100; round++) {
    const space = randomSpace(random);
    const batch = randomBatch(random, 60);
    const shares = [...distribute(space, batch, everyRow(batch))];
    const partOf = new Map(shares.flatMap(([part, rows]) => [...rows].map((row) => [row, part])));
    expect(Uint16Array.from(shares.flatMap(([, rows]) => [...rows])).sort()).toEqual(everyRow(batch));
    for (const [, rows] of shares) expect(rows).toEqual(rows.toSorted());

    for (const subscription of several(30, () => random.pick(subscriptions))) {
      const parts = overlapping(space, subscription.filter.cover);
      const missed = scan(subscription, batch).filter((row) => !parts.includes(partOf.get(row)!));
      expect(missed, `${subscription.filter.sql} in ${JSON.stringify(space)}`).toEqual([]);
    }
  }
});

const grid = split(
  "t",
  10,
  split("site", "m", { part: "cold a-l" }, { part: "cold m-z" }),
  split("t", 20, { part: "mild" }, { part: "hot" }),
);

test.each([
  ["t = 10", ["mild"]],
  ["t >= 10 AND t < 20", ["mild"]],
  ["t BETWEEN 10 AND 20", ["mild", "hot"]],
  ["t < 10 AND site = 'oslo'", ["cold m-z"]],
  ["t IN (5, 25) AND site LIKE 'b%'", ["cold a-l", "hot"]],
  ["t IS NULL", ["hot"]],
  ["site = 'oslo'", ["cold m-z", "mild", "hot"]],
  ["T = 10", partsOf(grid)],
  ["FALSE", []],
])("%s overlaps only the parts that it must", (where, parts) => {
  expect(overlapping(grid, coverWhere(where))).toEqual(parts);
});

test("a filter does not overlap a part that lies between its values", () => {
  const space = split("t", 10, { part: 0 }, split("t", 20, { part: 1 }, { part: 2 }));
  expect(overlapping(space, coverWhere("t < 5 OR t > 25"))).toEqual([0, 2]);
});

test("only the given rows are distributed, and a missing or mistyped value lies above", () => {
  const batch = numbered([{ t: 1 }, { t: 10 }, {}, { t: "err" }, { T: 15 }]);
  expect(distribute(grid, batch, Uint16Array.of(1, 2, 3, 4))).toEqual(
    new Map([
      ["mild", Uint16Array.of(1, 4)],
      ["hot", Uint16Array.of(2, 3)],
    ]),
  );
  const rows = everyRow(batch);
  expect(distribute({ part: "all" }, batch, rows).get("all")).toBe(rows);
  expect(distribute({ part: "all" }, batch, new Uint16Array()).size).toBe(0);
});

test("a number in quotes goes to the part of that number", () => {
  const batch = numbered([{ t: "15" }, { t: "100.5" }]);
  expect(distribute(grid, batch, everyRow(batch)).get("mild")).toEqual(Uint16Array.of(0));
  expect(overlapping(grid, coverWhere("t = '15'"))).toContain("mild");
});

test("a part splits, and merges again with its sibling, leaving the old space as it was", () => {
  const before = structuredClone(grid);
  const finer = replacePart(grid, "hot", split("t", 30, { part: "warm" }, { part: "boiling" }));
  expect(partsOf(finer)).toEqual(["cold a-l", "cold m-z", "mild", "warm", "boiling"]);
  const siblings = partsOf(finer).map((part) => siblingOf(finer, part));
  expect(siblings).toEqual(["cold m-z", "cold a-l", undefined, "boiling", "warm"]);
  expect(siblingOf({ part: "all" }, "all")).toBeUndefined();
  for (const part of ["warm", "boiling"]) expect(mergeParts(finer, part, "hot")).toEqual(grid);
  expect(mergeParts(finer, "mild", "other")).toEqual(finer);
  expect(grid).toEqual(before);
});
