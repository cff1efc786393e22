import { runTrial } from "./register/trial.ts";
import { reportSeeds } from "./support/report.ts";

/** Checks the registers for linearizability over a range of seeds, and prints the counts of faults and operations. */
export async function run(first: number, count: number): Promise<boolean> {
  const totals = new Map<string, number>();
  let failed = 0;
  for (let seed = first; seed < first + count; seed++) {
    try {
      const { notes } = await runTrial(seed);
      for (const [what, times] of notes) totals.set(what, (totals.get(what) ?? 0) + times);
    } catch (error) {
      failed++;
      console.error(count === 1 ? error : `${(error as Error).message}\n`);
    }
  }
  return reportSeeds("register", totals, count, failed);
}
