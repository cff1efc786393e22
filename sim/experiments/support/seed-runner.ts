import { parentPort } from "node:worker_threads";
import { runScenario } from "../../scenario/scenario.ts";

export interface Outcome {
  notes: Map<string, number>;
  failure?: string;
}

parentPort!.on("message", async (seed: number) => {
  const outcome = await runScenario(seed).then(
    ({ notes }): Outcome => ({ notes }),
    (error: Error): Outcome => ({ notes: new Map(), failure: error.message }),
  );
  parentPort!.postMessage(outcome);
});
