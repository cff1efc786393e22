import { reportSeeds } from "./report.ts";

type Trial = (seed: number) => Promise<{ notes: Map<string, number> }>;

/** Runs a range of seeds in this thread. Prints each failure, and then the totals of what the trials noted. */
export async function runTrials(name: string, trial: Trial, first: number, count: number): Promise<boolean> {
  const totals = new Map<string, number>();
  let failed = 0;
  for (let seed = first; seed < first + count; seed++) {
    try {
      const { notes } = await trial(seed);
      for (const [what, times] of notes) totals.set(what, (totals.get(what) ?? 0) + times);
    } catch (error) {
      failed++;
      console.error(count === 1 ? error : `${(error as Error).message}\n`);
    }
  }
  return reportSeeds(name, totals, count, failed);
}
