import type { ScenarioOptions } from "../scenario/options.ts";
import { runScenario } from "../scenario/scenario.ts";
import { reportSeeds } from "./support/report.ts";
import type { Outcome } from "./support/seed-runner.ts";
import { runInThreads } from "./support/seed-threads.ts";

/**
 * Runs seeds in order on every core, until `count` have begun or `forMs` has passed. Prints each failure as it happens,
 * and at the end how often each fault struck and each rare branch was taken.
 */
export async function run(
  first: number,
  count: number,
  forMs = Number.POSITIVE_INFINITY,
  options?: ScenarioOptions,
): Promise<boolean> {
  const endAt = performance.now() + forMs;
  const totals = new Map<string, number>();
  const running = new Set<number>();
  let [begun, failed] = [0, 0];
  const next = () => {
    if (begun === count || (begun > 0 && performance.now() >= endAt)) return undefined;
    if (begun > 0 && begun % 500 === 0) console.error(`${begun} seeds begun`);
    const seed = first + begun++;
    running.add(seed);
    return { seed, options };
  };
  const add = ({ seed, notes, failure }: Outcome) => {
    running.delete(seed);
    for (const [what, times] of notes) totals.set(what, (totals.get(what) ?? 0) + times);
    if (failure === undefined) return;
    failed++;
    console.error(`${failure}\n`);
  };
  const report = () => {
    const unfinished = running.size > 0 ? ` (${[...running].join(", ")} unfinished)` : "";
    const range = begun > 0 ? ` ${first} to ${first + begun - 1}${unfinished}` : "";
    return reportSeeds(`seeds${range}`, totals, begun - running.size, failed);
  };

  // A single seed runs in this thread, so that a failure's stack trace points at the source.
  if (count === 1) {
    const { seed } = next()!;
    add({ seed, notes: (await runScenario(seed, options)).notes });
    return report();
  }
  // An interruption does not wait for the seeds under way, since one of them may never end.
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(report() ? 0 : 1));
  await runInThreads(next, add).catch((error) => {
    report();
    throw error;
  });
  return report();
}
