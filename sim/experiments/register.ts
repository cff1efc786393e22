import { runTrial } from "./register/trial.ts";
import { runTrials } from "./support/trials.ts";

/** Checks the registers for linearizability over a range of seeds, and prints the counts of faults and operations. */
export const run = (first: number, count: number) => runTrials("register", runTrial, first, count);
