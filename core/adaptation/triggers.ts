/**
 * When a cell splits or merges: pattern-based adaptation triggering (Gu, Wen and Yu, "BridgeNet", section III-A).
 *
 * A series is a cell's load in each of the last `historyEpochs`, oldest first, as a share of its capacity Θ.
 *
 * The paper acts only while the load's dominant frequencies are low. Noise is spread over all frequencies, so a steady
 * overload would never pass that test. Here a mean that is well above the noise also counts. A split at Θ leaves both
 * halves at Θ/2, about to merge again, so a merge waits until the load has long been well below Θ.
 */
import FFT from "fft.js";
import { sum, variance } from "./series.ts";

export const windowEpochs = 32;
const calmEpochs = 64;
export const historyEpochs = windowEpochs + calmEpochs;

/** A mean this high splits the cell whatever the pattern. */
const urgentLoad = 1.25;
/** A mean this many standard deviations above Θ is not explained by the swings around it. */
const clearDeviations = 0.5;
/** A load changes slowly if this share of its power is in waves of at most this many cycles a window. */
const slow = { powerShare: 0.6, cyclesMax: 4 } as const;
/** Two cells merge once their combined mean has stayed under this for `calmEpochs`. */
const calmLoad = 0.7;

const fft = new FFT(windowEpochs);

/** Over the last `windowEpochs`. */
export function meanLoad(series: Float64Array): number {
  return meanBefore(series, series.length);
}

/** Why the cell should split now, as a clause for people to read, or undefined if it should not. */
export function shouldSplit(series: Float64Array): string | undefined {
  const load = meanLoad(series);
  if (load < 1) return undefined;

  const level = `${load.toFixed(2)} of capacity`;
  if (standsClear(series)) return load >= urgentLoad ? `load averaged ${level}` : `load held steady at ${level}`;
  if (changesSlowly(series.subarray(-windowEpochs))) return `load shifted to an average of ${level}`;
  return undefined;
}

/** As `shouldSplit`, but caps each epoch at half a window's capacity, since a burst is over before a split ends. */
export function overloadIn(series: Float64Array): string | undefined {
  return shouldSplit(series.map((share) => Math.min(share, windowEpochs / 2)));
}

/** Whether the mean is so far above Θ that the pattern around it does not matter. */
export function standsClear(series: Float64Array): boolean {
  const deviation = Math.sqrt(variance(series.subarray(-windowEpochs)));
  return meanLoad(series) >= Math.min(urgentLoad, 1 + clearDeviations * deviation);
}

/** Whether one cell could have carried this load with room to spare, for the last `calmEpochs`. */
export function shouldMerge(combined: Float64Array): boolean {
  for (let age = 0; age < calmEpochs; age++) {
    if (meanBefore(combined, combined.length - age) >= calmLoad) return false;
  }
  return true;
}

/** Whether a cell should ask its siblings about merging. Of any two that should merge, the lighter passes. */
export function isMergeCandidate(series: Float64Array): boolean {
  return meanLoad(series) <= calmLoad / 2 && shouldMerge(series);
}

function meanBefore(series: Float64Array, end: number): number {
  return sum(series, end - windowEpochs, end) / windowEpochs;
}

/** Bin 0 is left out, since the mean would outweigh any wave, and so is the upper half, which mirrors the lower. */
function changesSlowly(window: Float64Array): boolean {
  const spectrum = new Float64Array(2 * windowEpochs);
  fft.realTransform(spectrum, window);
  let power = 0;
  let slowPower = 0;
  for (let cycles = 1; cycles <= windowEpochs / 2; cycles++) {
    power += spectrum[2 * cycles]! ** 2 + spectrum[2 * cycles + 1]! ** 2;
    if (cycles === slow.cyclesMax) slowPower = power;
  }
  return slowPower >= slow.powerShare * power;
}
