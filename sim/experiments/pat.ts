/** How often the tree changes under PAT and under plainer triggers, for loads that hover around a cell's capacity. */

import { addTo } from "../../core/adaptation/series.ts";
import {
  historyEpochs,
  isMergeCandidate,
  meanLoad,
  shouldMerge,
  shouldSplit,
  standsClear,
} from "../../core/adaptation/triggers.ts";
import { Random } from "../platform/random.ts";
import { poisson } from "./support/poisson.ts";
import { percent, report } from "./support/report.ts";
import { worstOf } from "./support/statistics.ts";

const epochs = 3000;
const seeds = 20;
/** Θ, in readings an epoch. It sets the noise: a load of Θ deviates by a tenth. */
const capacity = 100;
const stepUpEpoch = 1000;
const stepDownEpoch = 2000;

export const targets = { actionsMax: 2, splitDelayEpochsMax: 18 } as const;

interface Trigger {
  splits(series: Float64Array): boolean;
  merges(left: Float64Array, right: Float64Array): boolean;
}

const mergesWhenCalm = (left: Float64Array, right: Float64Array) =>
  (isMergeCandidate(left) || isMergeCandidate(right)) && shouldMerge(addTo(left.slice(), right));

/** From full PAT to none of it. Each trigger lacks one more part than the one before. */
export const triggers = {
  PAT: { splits: (series) => shouldSplit(series) !== undefined, merges: mergesWhenCalm },
  "mean with margin": { splits: standsClear, merges: mergesWhenCalm },
  "merge margin only": { splits: (series) => meanLoad(series) >= 1, merges: mergesWhenCalm },
  "bare mean": {
    splits: (series) => meanLoad(series) >= 1,
    merges: (left, right) => meanLoad(left) + meanLoad(right) < 1,
  },
  "last sample": { splits: (series) => series.at(-1)! >= 1, merges: (left, right) => left.at(-1)! + right.at(-1)! < 1 },
} satisfies Record<string, Trigger>;

/** The expected load in an epoch, as a share of Θ. */
type Pattern = (epoch: number) => number;

function squareWave(periodEpochs: number): Pattern {
  return (epoch) => (epoch % periodEpochs < periodEpochs / 2 ? 1.5 : 0.5);
}

export const hovering: Record<string, Pattern> = {
  "Poisson at Θ": () => 1,
  ...Object.fromEntries([2, 4, 20, 64].map((period) => [`0.5 ↔ 1.5 Θ, period ${period}`, squareWave(period)])),
};

export const step: Pattern = (epoch) => (epoch < stepUpEpoch ? 0.6 : epoch < stepDownEpoch ? 1.5 : 0.4);

/** A stream's load with Poisson noise, after the idle history with which every stream begins. */
export function loadOf(pattern: Pattern, seed: number): Float64Array {
  const random = new Random(seed);
  return Float64Array.from({ length: historyEpochs + epochs }, (_, at) =>
    at < historyEpochs ? 0 : poisson(random, capacity * pattern(at - historyEpochs)) / capacity,
  );
}

interface Outcome {
  actions: number;
  /** Epochs of the step up that had passed at the first split after it; infinite if none came. */
  splitDelayEpochs: number;
  /** The share of epochs in which some cell was above Θ. */
  overloadedShare: number;
}

/**
 * Runs a trigger over a load, with at most one split or merge an epoch. A cell is modelled as a share of the stream,
 * with that share of the stream's past as its history. So a new cell starts with a history, as a real one does when it
 * is handed its slots' load histories.
 */
export function replay(trigger: Trigger, load: Float64Array): Outcome {
  const outcome = { actions: 0, splitDelayEpochs: Number.POSITIVE_INFINITY, overloadedShare: 0 };
  /** Ascending. */
  let shares = [1];
  for (let epoch = 0; epoch < epochs; epoch++) {
    const history = load.subarray(epoch + 1, epoch + 1 + historyEpochs);
    const cells = shares.map((share) => addTo(new Float64Array(historyEpochs), history, share));
    if (cells.some((cell) => cell.at(-1)! > 1)) outcome.overloadedShare += 1 / epochs;

    const splitting = cells.findIndex((cell) => trigger.splits(cell));
    if (splitting >= 0) {
      shares = shares.toSpliced(splitting, 1, shares[splitting]! / 2, shares[splitting]! / 2);
      if (epoch >= stepUpEpoch) outcome.splitDelayEpochs = Math.min(outcome.splitDelayEpochs, epoch - stepUpEpoch + 1);
    } else if (cells.length > 1 && trigger.merges(cells[0]!, cells[1]!)) {
      shares = shares.toSpliced(0, 2, shares[0]! + shares[1]!);
    } else continue;
    shares.sort((left, right) => left - right);
    outcome.actions++;
  }
  return outcome;
}

/** For each trigger, PAT first, its outcome on each seed. */
function compare(pattern: Pattern): Outcome[][] {
  const loads = Array.from({ length: seeds }, (_, index) => loadOf(pattern, index + 1));
  return Object.values(triggers).map((trigger) => loads.map((load) => replay(trigger, load)));
}

export function run(): boolean {
  const hovered = Object.entries(hovering).map(([name, pattern]) => ({ name, results: compare(pattern) }));
  const stepped = compare(step);
  const worstOfEach = (results: Outcome[][], figure: keyof Outcome, spell: (value: number) => string = String) =>
    results.map((outcomes) => spell(worstOf(outcomes, figure)));
  const { actionsMax, splitDelayEpochsMax } = targets;

  const met = report(
    `Splits and merges in ${epochs} epochs, the worst of ${seeds} seeds; Θ is ${capacity} readings an epoch`,
    ["load", ...Object.keys(triggers), "target"],
    [
      ...hovered.map(({ name, results }) => ({
        cells: [name, ...worstOfEach(results, "actions"), `≤ ${actionsMax}`],
        met: worstOf(results[0]!, "actions") <= actionsMax,
      })),
      {
        cells: ["step 0.6 → 1.5 → 0.4 Θ", ...worstOfEach(stepped, "actions"), "= 2"],
        met: stepped[0]!.every(({ actions }) => actions === 2),
      },
      {
        cells: ["  epochs until the split", ...worstOfEach(stepped, "splitDelayEpochs"), `≤ ${splitDelayEpochsMax}`],
        met: worstOf(stepped[0]!, "splitDelayEpochs") <= splitDelayEpochsMax,
      },
    ],
  );
  report(
    "The price of holding still: epochs with a cell above Θ, the worst seed",
    ["load", ...Object.keys(triggers)],
    [...hovered, { name: "step", results: stepped }].map(({ name, results }) => ({
      cells: [name, ...worstOfEach(results, "overloadedShare", percent)],
    })),
  );
  console.log("mean with margin: PAT without the FFT");
  console.log("merge margin only: splits once the mean reaches Θ, and merges as PAT does");
  console.log("bare mean, last sample: split at Θ, and merge below it");
  return met;
}
