import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";
import { Worker } from "node:worker_threads";
import { build, type Plugin } from "esbuild";
import type { Outcome, SeedRequest } from "./seed-runner.ts";

/**
 * Runs seeds on every core, until `next` gives none. The threads run one bundle, which is much faster than modules that
 * are compiled as they load. `plugins` may change its source.
 */
export async function runInThreads(
  next: () => SeedRequest | undefined,
  add: (outcome: Outcome) => void,
  plugins: Plugin[] = [],
): Promise<void> {
  const entryPoints = [fileURLToPath(new URL("seed-runner.ts", import.meta.url))];
  const { outputFiles } = await build({
    entryPoints,
    bundle: true,
    write: false,
    platform: "node",
    format: "cjs",
    plugins,
  });
  const lane = () =>
    new Promise<void>((resolve, reject) => {
      const thread = new Worker(outputFiles[0]!.text, {
        eval: true,
        execArgv: [],
        resourceLimits: { maxYoungGenerationSizeMb: 192 },
      });
      const feed = () => {
        const request = next();
        if (request) thread.postMessage(request);
        else void thread.terminate().then(() => resolve());
      };
      thread.on("error", reject).on("message", (outcome: Outcome) => {
        add(outcome);
        feed();
      });
      feed();
    });
  await Promise.all(Array.from({ length: Number(process.env.THREADS ?? availableParallelism()) }, lane));
}
