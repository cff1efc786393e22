import fc from "fast-check";
import { expect, test } from "vitest";
import { RevisionRuns } from "../../cluster/revision-runs.ts";
import { startAfter } from "../../core/windows/bounds.ts";
import { Records } from "../../runtime/storage/records.ts";
import { MemoryStore } from "../../sim/platform/memory-store.ts";

const starts = fc.integer({ min: -12, max: 12 });

test("runs answer as a map of every window does", () => {
  const change = fc.tuple(starts, fc.constantFrom(1, 1, 1, 2, -1, "drop"));
  fc.assert(
    fc.property(fc.array(change, { size: "large" }), starts, starts, (changes, from, to) => {
      const [runs, plain] = [new RevisionRuns(new Records(new MemoryStore()), "r/"), new Map()];
      for (const [start, value] of changes) {
        if (value === "drop") {
          const dropped = [...plain.keys()].filter((each) => each < start);
          expect(runs.dropBefore(start)).toBe(dropped.length > 0);
          for (const each of dropped) plain.delete(each);
        } else {
          runs.set(start, value);
          plain.set(start, value);
        }
      }
      for (let start = -12; start <= 12; start++) expect(runs.get(start)).toBe(plain.get(start));
      const wanted = [...plain].filter(([start, value]) => value > 0 && from <= start && start < to && start % 2 === 0);
      expect(runs.lastPositive({ from, to }, (start) => start % 2 === 0) ?? -Infinity).toBe(
        Math.max(...wanted.map(([start]) => start)),
      );
    }),
  );
});

test.each([1, -1])("a steady query takes one row, in direction %i", (direction) => {
  const store = new MemoryStore();
  const runs = new RevisionRuns(new Records(store), "r/");
  for (let index = 0; index < 1000; index++) runs.set(direction * index * 60_000, 1);
  expect(store.size).toBe(1);
});

test("ten years of local days take a few rows a year", () => {
  const store = new MemoryStore();
  const runs = new RevisionRuns(new Records(store), "r/");
  const days = { lengthMs: 86_400_000, everyMs: 86_400_000, calendar: { zone: "Europe/Oslo" } };
  const starts = Array.from({ length: 3653 }, (_, count) => startAfter(days, Date.UTC(2019, 11, 31, 23), count));
  for (const start of starts) runs.set(start, 1);
  expect(starts.filter((start) => runs.get(start) !== 1)).toEqual([]);
  expect(store.size).toBe(21);
});
