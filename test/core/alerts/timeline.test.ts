import fc from "fast-check";
import { expect, test } from "vitest";
import { gapsIn, runAt, shortened, withRun } from "../../../core/alerts/timeline.ts";

const ends = Array.from({ length: 30 }, (_, index) => 10 * index);

test("runs hold what a map from each window to its verdict does, in as few as can be", () => {
  const run = fc.record({ first: fc.nat(25), length: fc.nat(4), verdict: fc.constantFrom("true", "false") });
  fc.assert(
    fc.property(fc.array(run), (written) => {
      const twin = new Map();
      let runs = [];
      for (const { first, length, verdict } of written) {
        runs = withRun(runs, { from: 10 * first, to: 10 * (first + length), verdict }, { lengthMs: 10, everyMs: 10 });
        for (const end of ends.slice(first, first + length + 1)) twin.set(end, verdict);
      }
      const gaps = gapsIn(runs, { from: 0, to: 290 }, { lengthMs: 10, everyMs: 10 });
      expect(ends.map((end) => runAt(runs, end)?.verdict)).toEqual(ends.map((end) => twin.get(end)));
      expect(ends.filter((end) => runAt(gaps, end))).toEqual(ends.filter((end) => !twin.has(end)));
      expect(runs).toHaveLength(ends.filter((end) => twin.has(end) && twin.get(end) !== twin.get(end - 10)).length);
    }),
  );
});

test("a timeline that is too long keeps its large recent gap, and drops its oldest runs last of all", () => {
  const at = (verdict) => (end) => ({ from: end, to: end, verdict });
  expect(shortened([0, 5, 10, 400, 405].map(at("false")), 3)).toEqual({
    runs: [{ from: 0, to: 10, verdict: "false" }, at("false")(400), at("false")(405)],
  });
  const flapping = [at("true")(1), at("false")(2), at("true")(3)];
  expect(shortened(flapping, 2)).toEqual({ runs: flapping.slice(1), forgotten: 1 });
});
