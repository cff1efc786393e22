/** What the solver's placements really cost, beside the optimum and simpler ways to place. */

import { cloudflareGeography } from "../../core/cost-space/cloudflare-geography.ts";
import type { NetworkMap } from "../../core/cost-space/network-map.ts";
import { place } from "../../core/cost-space/placement/solver.ts";
import { CostSpace } from "../../core/cost-space/space.ts";
import { hasPlanetLab, loadPlanetLab, planetLabAbsent } from "../platform/planetlab.ts";
import { Random } from "../platform/random.ts";
import { drawCircuit, oneOperator, type Shape } from "./placement/circuits.ts";
import { unloaded } from "./placement/rivals.ts";
import { medianError, neighboursEach, networkMapOf, probesEach, survey, withFewHosts } from "./placement/survey.ts";
import { locationsOf, type Method, runTrials, type Trial } from "./placement/trials.ts";
import { report } from "./support/report.ts";
import { mean, meanOf, median, quantile } from "./support/statistics.ts";

export const targets = { vivaldiError: 0.1, springs: 1.23, measured: 1.06, regions: 1.01 } as const;

const seeds = [1, 2, 3, 4, 5];
const threeOperators: Shape = { levels: 2, fanIn: 2, selectivity: 1 / 2 };

const names: Record<Method, string> = {
  random: "at random",
  consumer: "at the consumer",
  springs: "springs alone",
  coordinates: "the solver, with coordinates only",
  measured: "the solver, choosing by true latency",
  exhaustive: "exhaustive",
};

/** A target applies to each seed's mean, so it is checked against the worst seed. */
function reportCosts(title: string, bySeed: Trial[][], bounds: Partial<Record<Method, number>> = {}): boolean {
  const trials = bySeed.flat();
  const lines = (Object.keys(names) as Method[]).map((method) => {
    const worstSeed = Math.max(...bySeed.map((some) => meanOf(some, method)));
    const ratios = trials.map((trial) => trial[method]);
    const figures = [meanOf(trials, method), worstSeed, quantile(ratios, 0.95)];
    const bound = bounds[method];
    return {
      cells: [names[method], ...figures.map((figure) => figure.toFixed(3)), bound ? `worst seed ≤ ${bound}` : ""],
      met: bound === undefined ? undefined : worstSeed <= bound,
    };
  });
  const headings = ["cost ÷ optimum", "mean", "worst seed", "95th percentile", "target"];
  return report(`${title}, ${trials.length} trials`, headings, lines);
}

function reportErrors(errors: number[]): boolean {
  const worst = Math.max(...errors);
  const cells = [
    "median relative error",
    mean(errors).toFixed(3),
    worst.toFixed(3),
    `worst seed ≤ ${targets.vivaldiError}`,
  ];
  return report(
    `Vivaldi on PlanetLab: 3D and height, ${neighboursEach} random neighbours, ${probesEach} probes a node`,
    ["", "mean", "worst seed", "target"],
    [{ cells, met: worst <= targets.vivaldiError }],
  );
}

function reportTimes(networkMaps: NetworkMap[]): boolean {
  const lines = [1, 3, 5].map((levels) => {
    const mediansMs = networkMaps.map((networkMap) => medianMs(networkMap, { levels, fanIn: 2, selectivity: 1 / 2 }));
    return { cells: [String(2 ** levels - 1), ...mediansMs.map((ms) => ms.toFixed(3))] };
  });
  const headings = ["free nodes", ...networkMaps.map(({ hosts }) => `${hosts.length} hosts`)];
  return report("Time to place a binary tree in ms, warm (median)", headings, lines);
}

function medianMs(networkMap: NetworkMap, shape: Shape): number {
  const random = new Random(1);
  const times = Array.from({ length: 200 }, () => {
    const circuit = drawCircuit(shape, locationsOf(networkMap), random);
    const startMs = performance.now();
    place(CostSpace.of(networkMap), circuit, unloaded);
    return performance.now() - startMs;
  });
  return median(times);
}

export function run(): boolean {
  if (!hasPlanetLab) {
    console.error(planetLabAbsent);
    return false;
  }
  const roundTrips = loadPlanetLab();
  const surveys = seeds.map((seed) => survey(roundTrips, seed));
  const networkMaps = surveys.map((coordinates) => networkMapOf(coordinates, roundTrips));
  // Few enough for brute force, and more than a shortlist holds: with fewer, a tree is solved exactly.
  const fewHosts = networkMaps.map((networkMap, seed) => withFewHosts(networkMap, 30, new Random(seed)));
  const regions = seeds.map(() => cloudflareGeography.seed);
  const over = (networks: NetworkMap[], shape: Shape, trials: number) =>
    networks.map((networkMap, index) => runTrials(networkMap, shape, trials, seeds[index]!));
  const [one, three] = ["One operator, 4 producers, selectivity 1/8", "Three operators, 4 producers, selectivity 1/2"];
  return [
    reportErrors(surveys.map((coordinates) => medianError(roundTrips, coordinates))),
    reportCosts(`${one}, on PlanetLab`, over(networkMaps, oneOperator, 1000), targets),
    reportCosts(`${one}, on the six regions`, over(regions, oneOperator, 1000), { measured: targets.regions }),
    reportCosts(`${three}, on 30 PlanetLab hosts`, over(fewHosts, threeOperators, 40)),
    reportCosts(`${three}, on the six regions`, over(regions, threeOperators, 100)),
    reportTimes([cloudflareGeography.seed, networkMaps[0]!]),
  ].every((met) => met);
}
