import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";
import { Worker } from "node:worker_threads";
import { build } from "esbuild";
import { runScenario } from "../scenario/scenario.ts";
import { reportSeeds } from "./support/report.ts";
import type { Outcome } from "./support/seed-runner.ts";

/** Runs a range of seeds on every core, and prints how often each fault struck and each rare branch was taken. */
export async function run(first: number, count: number): Promise<boolean> {
  const totals = new Map<string, number>();
  let failed = 0;
  const add = ({ notes, failure }: Outcome) => {
    for (const [what, times] of notes) totals.set(what, (totals.get(what) ?? 0) + times);
    if (failure === undefined) return;
    failed++;
    console.error(`${failure}\n`);
  };
  // A single seed runs in this thread, so that a failure's stack trace points at the source.
  if (count === 1) add({ notes: (await runScenario(first)).notes });
  else await runInThreads(first, count, add);
  return reportSeeds("seeds", totals, count, failed);
}

/** The threads run one bundle, which is much faster than modules that are compiled as they load. */
async function runInThreads(first: number, count: number, add: (outcome: Outcome) => void): Promise<void> {
  const entryPoints = [fileURLToPath(new URL("support/seed-runner.ts", import.meta.url))];
  const { outputFiles } = await build({ entryPoints, bundle: true, write: false, platform: "node", format: "cjs" });
  let next = first;
  const lane = () =>
    new Promise<void>((resolve, reject) => {
      const thread = new Worker(outputFiles[0]!.text, {
        eval: true,
        execArgv: [],
        resourceLimits: { maxYoungGenerationSizeMb: 192 },
      });
      const feed = () => (next < first + count ? thread.postMessage(next++) : thread.terminate().then(() => resolve()));
      thread.on("error", reject).on("message", (outcome: Outcome) => {
        add(outcome);
        if ((next - first) % 500 === 0 && next < first + count) console.error(`${next - first} seeds begun`);
        feed();
      });
      feed();
    });
  await Promise.all(Array.from({ length: Number(process.env.THREADS ?? availableParallelism()) }, lane));
}
