import { expect, test } from "vitest";
import { chooseCut } from "../../../core/matching/partition/choose-cut.ts";
import { type KdTree, overlapping, partsOf, replacePart } from "../../../core/matching/partition/kd-tree.ts";
import { Random } from "../../../sim/platform/random.ts";
import { filterWhere, numbered, several } from "./support.ts";

const whole = { part: 0 };
const filtersOf = (count: number, whereOf: (n: number) => string) => several(count, (n) => filterWhere(whereOf(n)));
const forFilters = (filters: ReturnType<typeof filtersOf>) => chooseCut(whole, 0, filters, [], "filters");

test("readings are halved along the field that most filters constrain", () => {
  const filters = [...filtersOf(3, (n) => `u = ${n}`), ...filtersOf(5, (n) => `t > ${n}`)];
  const samples = [0, 50].map((first) => numbered(several(50, (n) => ({ t: first + n, u: n, v: n }))));
  expect(chooseCut(whole, 0, filters, samples, "readings")).toEqual({ field: "t", at: 50 });
  expect(chooseCut(whole, 0, filters, [], "readings")).toBeUndefined();
});

test("a field on which the load does not divide gives way to the next", () => {
  const filters = [filterWhere("kind = 'air'"), ...filtersOf(10, (n) => `kind = 'air' AND source = 's${n}'`)];
  const samples = [numbered(several(10, (n) => ({ kind: "air", source: `s${n}` })))];
  for (const relieve of ["readings", "filters"] as const) {
    expect(chooseCut(whole, 0, filters, samples, relieve)).toEqual({ field: "source", at: "s5" });
  }
});

test("the heavier half must shed a quarter", () => {
  const cutFor = (missing: number) => {
    const samples = [numbered(several(100, (n) => (n < missing ? {} : { t: 1 })))];
    return chooseCut(whole, 0, [filterWhere("t = 1")], samples, "readings");
  };
  expect(cutFor(25)).toEqual({ field: "t", at: null });
  expect(cutFor(24)).toBeUndefined();
  // A filter that leaves the field free loads both halves.
  const withFree = (free: number) => forFilters(filtersOf(100, (n) => (n < free ? `ABS(u) = ${n}` : `t = ${n}`)));
  expect(withFree(50)).toEqual({ field: "t", at: 75 });
  expect(withFree(51)).toBeUndefined();
  expect(forFilters(filtersOf(100, (n) => `t > ${n}`))).toBeUndefined();
});

test("there is no cut along time, nor where no filter constrains anything", () => {
  const samples = [numbered(several(10, (n) => ({ time: n, t: n })))];
  for (const filters of [[], [filterWhere()], filtersOf(10, (n) => `time = ${n}`)]) {
    expect(chooseCut(whole, 0, filters, samples, "readings")).toBeUndefined();
    expect(forFilters(filters)).toBeUndefined();
  }
});

test("a space takes no third field", () => {
  const space: KdTree<number> = {
    cut: { field: "a", at: 0 },
    below: { cut: { field: "b", at: 0 }, below: { part: 0 }, above: { part: 1 } },
    above: { part: 2 },
  };
  const onThird = filtersOf(4, (n) => `c = ${n}`);
  expect(chooseCut(space, 2, onThird, [], "filters")).toBeUndefined();
  const onBoth = filtersOf(8, (n) => `c = ${n} AND b = ${Math.min(n, 3)}`);
  expect(chooseCut(space, 2, onBoth, [], "filters")).toEqual({ field: "b", at: 3 });
});

test("only what lies of a filter inside the part counts", () => {
  const space = { cut: { field: "t", at: 0 }, below: { part: 0 }, above: { part: 1 } };
  const filters = filtersOf(10, (n) => `t IN (-1, ${n})`);
  expect(chooseCut(space, 1, filters, [], "filters")).toEqual({ field: "t", at: 5 });
  expect(chooseCut(space, 0, filters, [], "filters")).toBeUndefined();
});

test("cut after cut spreads selective filters evenly, each over few parts", () => {
  const random = new Random(1);
  const near = (field: string, at = random.between(0, 1000)) => `${field} BETWEEN ${at} AND ${at + 10}`;
  const filters = filtersOf(800, () => `${near("x")} AND ${near("y")}`);
  let space: KdTree<number> = whole;
  const heldBy = (part: number) => filters.filter(({ cover }) => overlapping(space, cover).includes(part));
  for (let count = 1; count < 16; count *= 2) {
    for (const part of partsOf(space)) {
      const cut = chooseCut(space, part, heldBy(part), [], "filters")!;
      space = replacePart(space, part, { cut, below: { part }, above: { part: part + count } });
    }
  }
  for (const part of partsOf(space)) expect(heldBy(part).length).toBeLessThan((1.15 * 800) / 16);
});
