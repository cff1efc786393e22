/** Early matching and destination lists, on the production roles, beside the rivals that MEDYM was compared with. */
import type { Recording } from "./medym/tap.ts";
import type { Totals, Traffic } from "./medym/traffic.ts";
import { batchReadings, type Comparison, type Outcome, type Plan, runTrial } from "./medym/trial.ts";
import { type Line, none, percent, report } from "./support/report.ts";

/** Four squares, each of a four-hundredth of the event space, make a gateway want 1% of the readings. */
const plan: Plan = {
  gateways: 1000,
  subscriptionsPerGateway: 4,
  subscriptionSide: 10,
  newcomers: 30,
  cellCapacity: 5,
  readingsPerSecond: 25,
  warmUpSeconds: 200,
  singles: 2000,
  batches: 30,
  groups: [16, 64],
};

const whole = (amount: number) => Math.round(amount).toLocaleString("en");
const roleOf = (server: string) => /\/([a-z]+)/.exec(server)?.[1] ?? "";
const schemesOf = ({ ours, rivals }: Comparison) => [{ name: "bridgenet", traffic: ours.traffic }, ...rivals];

export function checksOf({ misserved, strays, missedByRivals, depthPeak, bugs }: Outcome): Line[] {
  return [
    none("subscriptions that did not get exactly their matches", misserved),
    none("readings seen by a gateway with no match", strays),
    none("matches that a rival missed", missedByRivals),
    { cells: ["deepest call", whole(depthPeak), "≤ 16"], met: depthPeak <= 16 },
    none("errors", bugs.length),
  ];
}

function reportReadings(title: string, comparison: Outcome["singles"]): void {
  const { subjects, matches, ours } = comparison;
  const figures = ({ touches, calls, bytes, serverBytes, backboneStress, accessStress }: Traffic) => [
    (touches / subjects).toFixed(1),
    percent(touches / subjects / plan.gateways),
    (calls / subjects).toFixed(1),
    whole(bytes / subjects),
    `${whole(serverBytes.peak().amount / subjects)} (${roleOf(serverBytes.peak().name)})`,
    (backboneStress.sum / subjects).toFixed(1),
    (backboneStress.peak().amount / subjects).toFixed(2),
    (accessStress.peak().amount / subjects).toFixed(2),
  ];
  report(
    `${title}, per reading: ${whole(subjects)} readings, each with a match at ${(matches / subjects).toFixed(1)} gateways`,
    [
      "",
      "servers",
      "÷ gateways",
      "calls",
      "bytes",
      "peak server bytes",
      "host crossings",
      "peak stress: hosts",
      "access",
    ],
    schemesOf(comparison).map(({ name, traffic }) => ({ cells: [name, ...figures(traffic)] })),
  );
  const { serverBytes, accessStress } = ours.traffic;
  report(
    "The busiest server of each role, per reading. A host's Workers of one kind count as one server",
    ["", "bytes", "access stress"],
    ["entry", "cell", "matcher", "multicast", "gateway"].map((role) => {
      const peakOf = (totals: Totals) => totals.peak((server) => roleOf(server) === role).amount / subjects;
      return { cells: [role, whole(peakOf(serverBytes)), peakOf(accessStress).toFixed(2)] };
    }),
  );
  console.log(`Destination lists are ${whole(ours.listBytes / subjects)} of bridgenet's bytes per reading.\n`);
  reportCalls("Every call of the roles meanwhile, per reading", ours, subjects);
}

function reportUpkeep(title: string, comparison: Comparison): void {
  const { subjects, ours } = comparison;
  report(
    `${title}: the mean of ${subjects}`,
    ["", "servers", "calls", "bytes", "peak server bytes"],
    schemesOf(comparison).map(({ name, traffic: { touches, calls, bytes, serverBytes } }) => ({
      cells: [
        name,
        ...[touches, calls].map((count) => (count / subjects).toFixed(1)),
        ...[bytes, serverBytes.peak().amount].map((amount) => whole(amount / subjects)),
      ],
    })),
  );
  reportCalls("Every call of the roles meanwhile, per change", ours, subjects);
}

function reportCalls(title: string, { calls, bytes }: Recording, subjects: number): void {
  const lines = [...bytes]
    .sort(([, left], [, right]) => right - left)
    .map(([kind, amount]) => ({ cells: [kind, (calls.get(kind)! / subjects).toFixed(2), whole(amount / subjects)] }));
  report(title, ["", "calls", "bytes"], lines);
}

export async function run(): Promise<boolean> {
  const outcome = await runTrial(plan);
  const { before, after } = outcome.shape;
  report(
    `${whole(plan.gateways)} gateways, ${plan.readingsPerSecond} readings a second, cellCapacity ${plan.cellCapacity}`,
    ["", "after warming up", "at the end"],
    (["leaves", "partitions", "matchers"] as const).map((what) => ({
      cells: [what, whole(before[what]), whole(after[what])],
    })),
  );
  reportCalls("Warming up, in all", outcome.warmUp, 1);
  reportReadings("Single readings", outcome.singles);
  reportReadings(`Batches of ${batchReadings}`, outcome.batches);
  reportUpkeep("A gateway's first subscription", outcome.first);
  reportUpkeep("A further subscription", outcome.further);
  reportUpkeep("An unsubscription", outcome.ended);
  for (const bug of outcome.bugs.slice(0, 3)) console.error(bug);
  return report("Checks", ["", "measured", "target"], checksOf(outcome));
}
