import { expect, test } from "vitest";
import { estimateMs, origin, updateCoordinate } from "../../../core/cost-space/coordinates/vivaldi.ts";
import { medianError, survey } from "../../../sim/experiments/placement/survey.ts";
import { Random } from "../../../sim/platform/random.ts";
import { roundTripsOf, scatter } from "./support.ts";

test.each([1, 2, 3])("nodes that all start at the origin learn their network (seed %i)", (seed) => {
  const roundTrips = roundTripsOf(scatter(60, seed));
  expect(medianError(roundTrips, survey(roundTrips, seed))).toBeLessThan(0.02);
});

test("a sample moves the estimate towards itself, and an uncertain node further", () => {
  const [own, other] = scatter(2, 1);
  const beforeMs = estimateMs(own!, other!);
  const after = (error: number, ms: number) =>
    estimateMs(
      updateCoordinate({ ...own!, error }, other!, ms, () => 0.3),
      other!,
    );
  expect(after(0.1, beforeMs / 2)).toBeLessThan(beforeMs);
  expect(after(0.1, 2 * beforeMs)).toBeGreaterThan(beforeMs);
  expect(after(1, 2 * beforeMs)).toBeGreaterThan(after(0.1, 2 * beforeMs));
  expect(after(1, 2 * beforeMs)).toBeLessThan(2 * beforeMs);
});

test("no run of samples gives an unsound coordinate", () => {
  const random = new Random(1);
  const samples = [0, 0, 0, Number.MIN_VALUE, 1, 100, Number.MAX_VALUE, -1, Infinity, NaN];
  const nodes = [origin, origin, { ...origin, error: 0 }, { ...origin, error: 0 }];
  for (let step = 0; step < 5000; step++) {
    const at = random.between(0, nodes.length - 1);
    nodes[at] = updateCoordinate(nodes[at]!, random.pick(nodes), random.pick(samples), () => random.pick([0, 0.5]));
    const { point, height, error } = nodes[at];
    expect([...point, height].every(Number.isFinite) && height > 0 && error >= 0 && error <= 1).toBe(true);
  }
});

test("two nodes that have long measured zero can still part", () => {
  const random = new Random(1);
  let [left, right] = scatter(2, 1);
  const settleAt = (ms: number) => {
    for (let step = 0; step < 500; step++)
      [left, right] = [right, updateCoordinate(left!, right!, ms, () => random.next())];
    return estimateMs(left!, right!);
  };
  expect(settleAt(0)).toBeLessThan(1);
  expect(settleAt(80)).toBeCloseTo(80, 0);
});
