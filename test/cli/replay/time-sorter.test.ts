import fc from "fast-check";
import { expect, test } from "vitest";
import { TimeSorter } from "../../../cli/replay/time-sorter.ts";

test("sorting through files agrees with sorting in memory", () => {
  const property = fc.asyncProperty(fc.array(fc.nat(20), { size: "medium" }), async (times) => {
    const items = times.map((timeMs, index) => ({ timeMs, index }));
    const sorter = new TimeSorter(200);
    for (const item of items) sorter.add(item);
    const sorted = [];
    for await (const item of sorter.sorted()) sorted.push(item);
    sorter.discard();
    expect(sorted).toEqual(items.toSorted((left, right) => left.timeMs - right.timeMs));
  });
  return fc.assert(property, { seed: 1, numRuns: 30 });
});
