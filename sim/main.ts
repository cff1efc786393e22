import { parseArgs } from "node:util";
import { runScenario } from "./scenario.ts";

const { values } = parseArgs({ options: { seed: { type: "string" }, seeds: { type: "string" } } });
const first = Number(values.seed ?? 1);
const count = Number(values.seeds ?? (values.seed === undefined ? 1000 : 1));
if (!Number.isInteger(first) || !Number.isInteger(count) || count < 1) {
  console.error("Usage: npm run sim -- [--seed FIRST] [--seeds COUNT]");
  process.exit(2);
}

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
process.exitCode = failed > 0 ? 1 : 0;
