/** What the planner's plans really cost, beside the optimum and planning first; what sharing saves; how long it takes. */

import { cloudflareGeography } from "../../core/cost-space/cloudflare-geography.ts";
import type { NetworkMap } from "../../core/cost-space/network-map.ts";
import { reuseRadiusMs } from "../../core/planner/planner.ts";
import { hasPlanetLab, loadPlanetLab, planetLabAbsent } from "../platform/planetlab.ts";
import { networkMapOf, survey } from "./placement/survey.ts";
import { drawQueries, type Outcome, planAll } from "./planner/overlap.ts";
import { type Case, timeCase } from "./planner/times.ts";
import { type Method, runTrials, type Trial } from "./planner/trials.ts";
import { report } from "./support/report.ts";
import { meanOf, quantile, worstOf } from "./support/statistics.ts";

export const targets = { optimum: 1.15, sixWayMs: 100 } as const;

const names: Record<Method, string> = {
  first: "plan first, then the solver",
  firstBest: "plan first, then the best hosts",
  planner: "the planner",
  unpruned: "the solver on every order",
  firstCoordinates: "plan first, with coordinates only",
  plannerCoordinates: "the planner, with coordinates only",
};

function reportCosts(title: string, trials: Trial[], target?: number): boolean {
  const lines = (Object.keys(names) as Method[]).map((method) => {
    const ratios = trials.map((trial) => trial[method]);
    const figures = [meanOf(trials, method), quantile(ratios, 0.95), worstOf(trials, method)];
    const bound = method === "planner" ? target : undefined;
    return {
      cells: [names[method], ...figures.map((figure) => figure.toFixed(3)), bound ? `mean ≤ ${bound}` : ""],
      met: bound === undefined ? undefined : figures[0]! <= bound,
    };
  });
  return report(
    `${title}, ${trials.length} trials`,
    ["cost ÷ optimum", "mean", "95th percentile", "worst", "target"],
    lines,
  );
}

function reportSharing(title: string, networkMap: NetworkMap): boolean {
  const queryCount = 200;
  const workloads = [1, 2, 3].map((seed) => drawQueries(networkMap, queryCount, seed));
  const radiiMs = [undefined, 0, 25, 100, 200, reuseRadiusMs, Infinity];
  // Each workload goes through all radii in turn, so that none of them has the warming up to itself.
  const outcomes = workloads.map((queries) => radiiMs.map((radiusMs) => planAll(queries, radiusMs)));
  const lines = radiiMs.map((radiusMs, index) => {
    const mean = (figure: (outcome: Outcome, alone: Outcome) => number) =>
      outcomes.reduce((total, row) => total + figure(row[index]!, row[0]!), 0) / outcomes.length;
    return {
      cells: [
        radiusMs === undefined ? "no sharing" : radiusMs === Infinity ? "unbounded" : String(radiusMs),
        mean(({ cost }, alone) => cost / alone.cost).toFixed(3),
        mean(({ traffic }, alone) => traffic / alone.traffic).toFixed(3),
        mean(({ joins }) => joins).toFixed(0),
        mean(({ considered }) => considered / queryCount).toFixed(1),
        mean(({ processorMs }) => processorMs / queryCount).toFixed(2),
      ],
    };
  });
  const headings = ["R in ms", "Σ rate × latency", "Σ rate", "joins", "plans a query", "processor ms a query"];
  return report(`${queryCount} overlapping queries ${title}, mean of ${workloads.length} workloads`, headings, lines);
}

function reportTimes(): boolean {
  const cases: [string, Case][] = [
    ["up to 1,000 rows an input", { keyCount: 1000, branchCount: 1, crowded: false }],
    ["up to 100,000 rows", { keyCount: 100_000, branchCount: 1, crowded: false }],
    ["up to 100,000 rows, every join running", { keyCount: 100_000, branchCount: 1, crowded: true }],
    ["a union of 16, up to 100,000 rows", { keyCount: 100_000, branchCount: 16, crowded: false }],
    ["a union of 16, every join running", { keyCount: 100_000, branchCount: 16, crowded: true }],
  ];
  const lines = cases.map(([name, each]) => {
    const { firstMs, medianMs, considered } = timeCase(each, each.branchCount === 1 ? 41 : 3);
    const bound = each.branchCount === 1 && !each.crowded ? targets.sixWayMs : undefined;
    return {
      cells: [name, String(considered), firstMs.toFixed(0), medianMs.toFixed(0), bound ? `median ≤ ${bound}` : ""],
      met: bound === undefined ? undefined : medianMs <= bound,
    };
  });
  const title = "Processor ms to plan a six-way join on the six regions; the very first is cold";
  return report(title, ["", "plans", "first", "median", "target"], lines);
}

export function run(): boolean {
  if (!hasPlanetLab) {
    console.error(planetLabAbsent);
    return false;
  }
  const inTime = reportTimes();
  const roundTrips = loadPlanetLab();
  const planetLab = networkMapOf(survey(roundTrips, 1), roundTrips);
  const regions = cloudflareGeography.seed;
  return [
    inTime,
    reportCosts("Four-way joins on PlanetLab", runTrials(planetLab, 4, 200, 1), targets.optimum),
    reportCosts("Six-way joins on PlanetLab", runTrials(planetLab, 6, 20, 2)),
    reportCosts("Four-way joins on the six regions", runTrials(regions, 4, 200, 3)),
    reportSharing("on PlanetLab", planetLab),
    reportSharing("on the six regions", regions),
  ].every((met) => met);
}
