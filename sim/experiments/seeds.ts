import { runScenario } from "../scenario.ts";

/** Runs a range of seeds, and prints how often each fault struck and each rare branch was taken. */
export async function run(first: number, count: number): Promise<boolean> {
  const totals = new Map<string, number>();
  let failed = 0;
  for (let seed = first; seed < first + count; seed++) {
    try {
      const { notes } = await runScenario(seed);
      for (const [what, times] of notes) totals.set(what, (totals.get(what) ?? 0) + times);
    } catch (error) {
      failed++;
      console.error(count === 1 ? error : `${(error as Error).message}\n`);
    }
  }
  for (const what of [...totals.keys()].sort())
    console.log(`${totals.get(what)!.toLocaleString("en").padStart(12)}  ${what}`);
  console.log(`seeds: ${count - failed} passed, ${failed} failed`);
  return failed === 0;
}
