import { describe, expect, test } from "vitest";
import { HilbertIndex, hilbertKey } from "../../../core/cost-space/coordinates/hilbert.ts";
import { distance, type Point } from "../../../core/cost-space/coordinates/point.ts";
import { scatter } from "./support.ts";

describe("the curve", () => {
  test.each([1, 2, 3, 4])("of %i bits visits every cell once, each beside the last", (bits) => {
    const side = 2 ** bits;
    const cells = Array.from(
      { length: side ** 3 },
      (_, at): Point => [at % side, (at >> bits) % side, at >> (2 * bits)],
    );
    const path = cells.toSorted((left, right) => hilbertKey(left, bits) - hilbertKey(right, bits));
    expect(path.map((cell) => hilbertKey(cell, bits))).toEqual([...cells.keys()]);
    expect(new Set(path.slice(1).map((cell, at) => distance(cell, path[at]!)))).toEqual(new Set([1]));
  });

  test("only refines its order with each further bit", () => {
    for (const { point } of scatter(200, 1)) {
      const cell = point.map((ms) => Math.floor(5 * ms)) as Point;
      expect(hilbertKey(cell, 10) >> 3).toBe(hilbertKey(cell.map((at) => at >> 1) as Point, 9));
    }
  });
});

describe("the index", () => {
  const points = scatter(500, 1).map(({ point }) => point);
  const index = new HilbertIndex(points, (point) => point);

  test("usually has the nearest item within 16 steps, and far less often within one", () => {
    const probes = scatter(300, 2).map(({ point }) => point);
    const nearest = (to: Point, among: Point[]) => Math.min(...among.map((point) => distance(point, to)));
    const shareFound = (reach: number) =>
      probes.filter((to) => nearest(to, index.around(to, reach)) === nearest(to, points)).length / probes.length;
    expect(shareFound(16)).toBeGreaterThan(0.75);
    expect(shareFound(1)).toBeLessThan(0.6);
  });

  test("gives as many items at the curve's ends and outside its cube", () => {
    for (const point of [...points, [-1e9, -1e9, -1e9] as Point, [1e9, 0, 0] as Point]) {
      expect(new Set(index.around(point, 16)).size).toBe(32);
    }
  });

  test("walks past items that are not accepted", () => {
    expect(index.around([0, 0, 0], 1, (point) => point === points[7])).toEqual([points[7]]);
  });

  test("may be empty", () => {
    expect(new HilbertIndex<Point>([], (point) => point).around([0, 0, 0], 16)).toEqual([]);
  });
});
