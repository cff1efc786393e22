import { parentPort } from "node:worker_threads";
import type { ScenarioOptions } from "../../scenario/options.ts";
import { runScenario } from "../../scenario/scenario.ts";

export interface SeedRequest {
  seed: number;
  options?: ScenarioOptions | undefined;
}

export interface Outcome {
  seed: number;
  notes: Map<string, number>;
  failure?: string;
}

parentPort!.on("message", async ({ seed, options }: SeedRequest) => {
  const outcome = await runScenario(seed, options).then(
    ({ notes }): Outcome => ({ seed, notes }),
    (error: Error): Outcome => ({ seed, notes: new Map(), failure: error.message }),
  );
  parentPort!.postMessage(outcome);
});
