import { runScenario } from "../scenario/scenario.ts";
import { reportSeeds } from "./support/report.ts";
import type { Outcome } from "./support/seed-runner.ts";
import { runInThreads } from "./support/seed-threads.ts";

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
  let begun = 0;
  const next = () => {
    if (begun > 0 && begun < count && begun % 500 === 0) console.error(`${begun} seeds begun`);
    return begun < count ? { seed: first + begun++ } : undefined;
  };
  // A single seed runs in this thread, so that a failure's stack trace points at the source.
  if (count === 1) add({ notes: (await runScenario(first)).notes });
  else await runInThreads(next, add);
  return reportSeeds("seeds", totals, count, failed);
}
