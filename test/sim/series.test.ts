import { afterEach, test, vi } from "vitest";
import { SetSeries } from "../../durable-objects/rendezvous/series/set-series.ts";
import { runScenario } from "../../sim/scenario/scenario.ts";
import { expectFailure } from "../support/planted.ts";

afterEach(() => vi.restoreAllMocks());

test("counters and held values equal their model under faults, failovers and deletions", async () => {
  await runScenario(2, { series: true, durationMs: 15_000, deletions: 1, cuts: 1 });
});

test("the model notices when a change does not revise the windows next to it", async () => {
  vi.spyOn(SetSeries.prototype, "reviseNeighbours").mockImplementation(function () {
    Object.defineProperty(this, "dueAt", { value: Number.POSITIVE_INFINITY, configurable: true });
  });
  await expectFailure(/The query of series/, 1, { series: true, durationMs: 15_000, settleMs: 120_000 });
});
