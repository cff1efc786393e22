import { afterEach, expect, test, vi } from "vitest";
import { GroupJudge } from "../../core/alerts/group-judge.ts";
import { runAlertScenario } from "../../sim/alerts/scenario.ts";
import { alter } from "../support/planted.ts";

afterEach(() => vi.restoreAllMocks());

async function runSeeds() {
  let fired = 0;
  for (let seed = 1; seed <= 6; seed++) fired += (await runAlertScenario(seed)).notes.get("told: firing") ?? 0;
  return fired;
}

test("random rules over late, repeated and missing readings tell what their twins do, under faults", async () => {
  expect(await runSeeds()).toBeGreaterThan(10);
});

test("the twin notices an alert that ignores revisions", async () => {
  alter(GroupJudge, "take", (take, observation) => observation.isRevision || take(observation));
  await expect(runSeeds()).rejects.toThrow(/deep-equal/);
});
