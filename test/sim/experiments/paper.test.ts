import { expect, test } from "vitest";
import { ResultCounter } from "../../../sim/experiments/paper/measure/result-counter.ts";
import { loadSystems } from "../../../sim/experiments/paper/systems.ts";
import { sessionOf } from "../../../sim/experiments/paper/workload.ts";
import { worldOn } from "../../../sim/experiments/paper/world.ts";
import { syntheticRoundTrips } from "../../../sim/platform/geography.ts";
import { Random } from "../../../sim/platform/random.ts";

test("a leaf that may not split falls behind a load that the whole system splits and carries", async () => {
  const systems = await loadSystems();
  const world = worldOn(syntheticRoundTrips(12, new Random(1)), 12, 1);
  // 240 readings a second, of which one core serves 200.
  const session = sessionOf(world, "fleet", Array(6).fill("enam"), ["enam"], () => Array(40).fill(40));
  const trial = { seed: 1, world, sessions: [session], warmSeconds: 0 };
  const [still, whole] = [await systems.static(trial), await systems.whole(trial)];

  for (const outcome of [still, whole])
    expect(outcome).toMatchObject({ miscounted: { missing: 0, repeated: 0 }, takeovers: 0, bugs: [] });
  expect(still.handovers).toEqual([]);
  expect(whole.handovers.map(({ type }) => type)).toContain("split");
  // In virtual time. The backlog grows by a fifth of a second in every second.
  expect(still.acknowledgementMs.mean(35, 40) - still.acknowledgementMs.mean(5, 10)).toBeGreaterThan(5000);
  expect(whole.acknowledgementMs.mean(35, 40)).toBeLessThan(1000);
  expect(whole.delayMs.mean()).toBeGreaterThan(whole.acknowledgementMs.mean());
});

test("a repeat hides no loss in another window", () => {
  const sent = new Map([0, 60_000, 120_000].map((start) => [start, 10]));
  const counter = new ResultCounter([{ source: { name: "a" }, bursts: [], made: 31, sent }], () => {});
  const add = (start, n) => counter.add({ start: new Date(start).toISOString(), rows: [{ source: "a", n }] });
  add(0, 14);
  add(60_000, 6);
  add(120_000, 12);
  expect(counter.miscounted).toEqual({ missing: 4 + 1, repeated: 4 + 2 });
});
