import { expect, test } from "vitest";
import { runTrial } from "../../../sim/experiments/medym/trial.ts";
import { checksOf } from "../../../sim/experiments/medym.ts";

test("across partitions, readings reach the gateways with a match and no others", async () => {
  const outcome = await runTrial({
    gateways: 60,
    subscriptionsPerGateway: 2,
    subscriptionSide: 40,
    newcomers: 3,
    cellCapacity: 3,
    readingsPerSecond: 10,
    warmUpSeconds: 60,
    singles: 100,
    batches: 2,
    groups: [4],
  });
  expect(outcome.bugs).toEqual([]);
  expect(checksOf(outcome).filter(({ met }) => !met)).toEqual([]);
  expect(outcome.shape.before.partitions).toBeGreaterThan(1);

  const { subjects, matches, ours, rivals } = outcome.singles;
  expect(matches).toBeGreaterThan(subjects);
  // Besides its gateways, a reading passes a leaf, a matcher and at most two Workers.
  expect(ours.traffic.touches - matches).toBeGreaterThanOrEqual(3 * subjects);
  expect(ours.traffic.touches - matches).toBeLessThanOrEqual(4 * subjects);
  expect(rivals.find(({ name }) => name === "flooding")!.traffic.touches).toBe(60 * subjects);
}, 60_000);
