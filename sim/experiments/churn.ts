import type { Outage } from "./churn/outages.ts";
import { hostCount, roundMs, rounds, runTrial, type Trial } from "./churn/trial.ts";
import { none, report } from "./support/report.ts";

const shares = [0.1, 0.2, 0.3];
const replicaCounts = [0, 1, 2, 3];

function cellsOf(outages: Outage[]): string[] {
  const times = outages.flatMap(({ recoveryMs }) => recoveryMs ?? []).sort((left, right) => left - right);
  const seconds = (ms: number | undefined) => (ms === undefined ? "-" : (ms / 1000).toFixed(1));
  const unrecovered = outages.filter(({ recoveryMs }) => recoveryMs === undefined);
  const counts = [outages, unrecovered, unrecovered.filter(({ alone }) => alone)].map(({ length }) => `${length}`);
  return [...counts, seconds(times[times.length >> 1]), seconds(times.at(-1))];
}

/**
 * Runs BridgeNet's Figure 13 on the production roles. A failure counts as not recovered if its host returns before a
 * successor takes over.
 */
export async function run(seed: number): Promise<boolean> {
  const trials: (Trial & { label: string })[] = [];
  for (const share of shares) {
    for (const replicas of replicaCounts) {
      const label = `${100 * share}%, ${replicas}`;
      const trial = await runTrial(seed, share, replicas);
      console.error([`${label}: ${trial.lost} lost, ${trial.repeated} counted again`, ...trial.bugs].join("\n"));
      trials.push({ ...trial, label });
    }
  }

  for (const role of ["leaf", "rendezvous"]) {
    report(
      `Failures of a ${role}: ${hostCount} hosts, of which some leave every ${roundMs / 1000} s, ${rounds} times`,
      ["churn, replicas", "failures", "not recovered", "of those, no replica left", "median s", "worst s"],
      trials.map(({ label, outages }) => ({
        cells: [label, ...cellsOf(outages.filter((outage) => outage.role === role))],
      })),
    );
  }
  const total = (count: (trial: Trial) => number) => trials.reduce((sum, trial) => sum + count(trial), 0);
  const [lost, errors] = [total(({ lost }) => lost), total(({ bugs }) => bugs.length)];
  return report(
    "After healing, in all cases together",
    ["", "measured", "target"],
    [
      { cells: ["readings acknowledged", total(({ acknowledged }) => acknowledged).toLocaleString("en"), ""] },
      none(
        "  counted more than once",
        total(({ repeated }) => repeated),
      ),
      none("  lost", lost),
      none("errors", errors),
    ],
  );
}
