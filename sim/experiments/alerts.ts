import { runAlertScenario } from "../alerts/scenario.ts";
import { runTrials } from "./support/trials.ts";

/** Runs random alerts beside their twins, and prints the counts of faults and messages. */
export const run = (first: number, count: number) => runTrials("alerts", runAlertScenario, first, count);
