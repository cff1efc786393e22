import { expect, test } from "vitest";
import { judgeLevels } from "../../bench/soak/levels.ts";
import { compare } from "../../bench/soak/listeners.ts";

const verdictsOn = (megabytesAt) => {
  const samples = Array.from({ length: 15 }, (_, minute) => {
    const bytes = 1e6 * megabytesAt(minute);
    const byRole = { cell: bytes, gateway: bytes, matcher: bytes, rest: bytes };
    return { atMs: (minute + 1) * 60_000, heap: byRole, stored: byRole };
  });
  return judgeLevels(samples, 180_000).map(({ met }) => met);
};

test("the soak takes a sawtooth for level, and not a leak or a measure that finds nothing", () => {
  expect(verdictsOn((minute) => 4 + (minute % 2))).not.toContain(false);
  expect(verdictsOn((minute) => 4 + (minute % 2) + minute)).not.toContain(true);
  expect(verdictsOn(() => 0)).not.toContain(true);
});

test("the soak counts what is missed, repeated and stray", () => {
  expect(compare([1, 2, 3], [1, 1, 3, 9])).toEqual({ due: 3, missed: 1, extra: 2 });
});
