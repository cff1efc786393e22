/** How smooth and how even CSC's halves are, beside halves of equal size drawn at random. */
import { cluster } from "../../core/adaptation/clustering.ts";
import { addTo, sum, variance } from "../../core/adaptation/series.ts";
import { windowEpochs } from "../../core/adaptation/triggers.ts";
import { Random } from "../platform/random.ts";
import { poisson } from "./support/poisson.ts";
import { type Line, percent, report } from "./support/report.ts";
import { median } from "./support/statistics.ts";

const trials = 200;
const sources = 50;
const slots = 1024;
/** Readings an epoch. The paper gives the two rates, but not how long each lasts. */
const rates = { high: 20, low: 5 } as const;
const periodEpochs = 16;

export const targets = { varianceRatio: 0.67, heavierShare: 0.52, dominatedShare: 0.6, timeMs: 5 } as const;

/** Each source's arrivals over two windows: the one from which the halves are chosen, and the next. */
type Workload = (random: Random) => Float64Array[];

function alternating(random: Random, period: number, phase: number, scale = 1): Float64Array {
  return Float64Array.from({ length: 2 * windowEpochs }, (_, epoch) =>
    poisson(random, scale * ((epoch + phase) % period < period / 2 ? rates.high : rates.low)),
  );
}

const startingHighOrLow = (random: Random, scale = 1) =>
  alternating(random, periodEpochs, random.pick([0, periodEpochs / 2]), scale);
const startingAnywhere = (random: Random, period: number) => alternating(random, period, random.between(0, period - 1));
const several = <Item>(length: number, make: () => Item) => Array.from({ length }, make);

export const workloads = {
  paper: (random) => several(sources, () => startingHighOrLow(random)),
  anyPhase: (random) => several(sources, () => startingAnywhere(random, periodEpochs)),
  anyPeriod: (random) => several(sources, () => startingAnywhere(random, 2 * random.between(2, 32))),
  dominated: (random) => [
    startingHighOrLow(random, sources - 1),
    ...several(sources - 1, () => startingHighOrLow(random)),
  ],
} satisfies Record<string, Workload>;

interface Score {
  /** The two halves' variances added up, as a mean over the trials. */
  variance: number;
  /** The same in the next window, which neither method saw when it chose. */
  nextVariance: number;
  /** The heavier half's share of the load, in the worst trial. */
  heavierShare: number;
}

const seenPart = (arrivals: Float64Array) => arrivals.subarray(0, windowEpochs);

export function measure(workload: Workload): { csc: Score; random: Score } {
  const random = new Random(1);
  const blank = (): Score => ({ variance: 0, nextVariance: 0, heavierShare: 0 });
  const scores = { csc: blank(), random: blank() };
  for (let trial = 0; trial < trials; trial++) {
    const arrivals = workload(random);
    addTrial(scores.csc, arrivals, cluster(arrivals.map(seenPart)).second);
    addTrial(scores.random, arrivals, randomHalf(random, arrivals.length));
  }
  return scores;
}

function addTrial(score: Score, arrivals: readonly Float64Array[], second: readonly number[]): void {
  const halves = several(2, () => new Float64Array(2 * windowEpochs));
  for (const [source, series] of arrivals.entries()) addTo(halves[second.includes(source) ? 1 : 0]!, series);
  const total = arrivals.reduce((load, series) => load + sum(seenPart(series)), 0);
  for (const half of halves) {
    score.variance += variance(seenPart(half)) / trials;
    score.nextVariance += variance(half.subarray(windowEpochs)) / trials;
    score.heavierShare = Math.max(score.heavierShare, sum(seenPart(half)) / total);
  }
}

function randomHalf(random: Random, count: number): number[] {
  const left = Array.from({ length: count }, (_, index) => index);
  return several(count >> 1, () => random.take(left));
}

/** Times the clustering, with new load histories for each run. */
function timesMs(): number[] {
  const random = new Random(1);
  return several(51, () => {
    const histories = several(slots, () => seenPart(startingAnywhere(random, periodEpochs)));
    const startMs = performance.now();
    cluster(histories);
    return performance.now() - startMs;
  });
}

function varianceLines(name: string, { csc, random }: ReturnType<typeof measure>, target?: number): Line[] {
  const cellsOf = (figure: "variance" | "nextVariance") => [
    csc[figure].toFixed(0),
    random[figure].toFixed(0),
    (csc[figure] / random[figure]).toFixed(3),
  ];
  return [
    {
      cells: [`${name}: summed variance`, ...cellsOf("variance"), target === undefined ? "" : `≤ ${target}`],
      met: target === undefined ? undefined : csc.variance <= target * random.variance,
    },
    { cells: ["  in the next window", ...cellsOf("nextVariance"), ""] },
  ];
}

function balanceLine(name: string, { csc, random }: ReturnType<typeof measure>, target: number): Line {
  return {
    cells: [name, percent(csc.heavierShare), percent(random.heavierShare), "", `≤ ${percent(target)}`],
    met: csc.heavierShare <= target,
  };
}

export function run(): boolean {
  // Timed before anything else has warmed the code: a cell seldom splits twice.
  const times = timesMs();
  const medianMs = median(times);
  const paper = measure(workloads.paper);
  const anyPhase = measure(workloads.anyPhase);
  return report(
    `${sources} sources at ${rates.high} or ${rates.low} readings an epoch, period ${periodEpochs}, ` +
      `signatures of ${windowEpochs} epochs, ${trials} trials`,
    ["", "CSC", "random halves", "ratio", "target"],
    [
      ...varianceLines("starting high or low", paper, targets.varianceRatio),
      balanceLine("  heavier half, worst trial", paper, targets.heavierShare),
      ...varianceLines("starting at any phase", anyPhase, targets.varianceRatio),
      balanceLine("  heavier half, worst trial", anyPhase, targets.heavierShare),
      ...varianceLines("periods from 4 to 64", measure(workloads.anyPeriod)),
      balanceLine("one source is half the load: heavier half", measure(workloads.dominated), targets.dominatedShare),
      {
        cells: [`${slots} slots: median time`, `${medianMs.toFixed(2)} ms`, "", "", `≤ ${targets.timeMs} ms`],
        met: medianMs <= targets.timeMs,
      },
      { cells: ["  first call", `${times[0]!.toFixed(2)} ms`, "", "", ""] },
    ],
  );
}
