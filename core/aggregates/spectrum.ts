import FFT from "fft.js";
import { getOrCreate } from "../lists.ts";

/** A signal's value at a whole number of steps from its start. */
export interface Sample {
  readonly step: number;
  readonly value: number;
}

const samplesMin = 8;
/** A wave that does not repeat cannot be told from a drift. */
const cyclesMin = 2;
/** The transform is at least this many times as long as the signal, so that a peak spans several frequencies. */
const padding = 4;
/** Smaller relative differences may come from the order in which values were summed, so they count as ties. */
const rounding = 1e-9;

/** By size, which is a power of two. */
const transforms = new Map<number, FFT>();

/**
 * The period, in steps, of the strongest wave in the detrended samples, among periods of at least twice their mean
 * spacing. Null if the samples are too few, lie on a line, or span too few cycles. They must ascend from step 0.
 */
export function strongestPeriod(samples: readonly Sample[]): number | null {
  const residuals = samples.length < samplesMin ? null : detrended(samples);
  if (!residuals) return null;
  const span = samples.at(-1)!.step;
  const spacing = span / (samples.length - 1);
  const size = 2 ** Math.ceil(Math.log2(padding * (span + 1)));
  const amplitudes = amplitudesOf(residuals, size);

  // Faster waves are aliases of slower ones in evenly spaced samples, so they are skipped. Ties go to the slowest.
  let peak = 1;
  for (let cycles = 2; cycles <= size / spacing / 2; cycles++) {
    if (amplitudes[cycles]! > amplitudes[peak]! * (1 + rounding)) peak = cycles;
  }
  const period = size / (peak + summitOffset(amplitudes[peak - 1]!, amplitudes[peak]!, amplitudes[peak + 1]!));
  return period * cyclesMin <= span + spacing ? period : null;
}

/** The residuals of a least-squares line, scaled against overflow. Null if they are only rounding, or not finite. */
function detrended(samples: readonly Sample[]): Sample[] | null {
  const meanOf = (term: (sample: Sample) => number) =>
    samples.reduce((sum, sample) => sum + term(sample), 0) / samples.length;
  const scale = Math.max(...samples.map(({ value }) => Math.abs(value)));
  const middle = meanOf(({ step }) => step);
  const level = meanOf(({ value }) => value / scale);
  const slope =
    meanOf(({ step, value }) => (step - middle) * (value / scale - level)) / meanOf(({ step }) => (step - middle) ** 2);
  const residuals = samples.map(({ step, value }) => ({
    step,
    value: value / scale - level - slope * (step - middle),
  }));
  return residuals.some(({ value }) => Math.abs(value) > rounding) ? residuals : null;
}

/** Indexed by the number of cycles in `size` steps. A missing sample counts as zero, which adds to no wave. */
function amplitudesOf(samples: readonly Sample[], size: number): Float64Array {
  const fft = getOrCreate(transforms, size, () => new FFT(size));
  const signal = new Float64Array(size);
  for (const { step, value } of samples) signal[step] = value;
  const spectrum = new Float64Array(2 * size);
  fft.realTransform(spectrum, signal);
  fft.completeSpectrum(spectrum);
  // The fastest wave needs a neighbour on either side.
  const amplitudes = new Float64Array(size / 2 + 2);
  for (let cycles = 0; cycles < amplitudes.length; cycles++) {
    amplitudes[cycles] = Math.sqrt(spectrum[2 * cycles]! ** 2 + spectrum[2 * cycles + 1]! ** 2);
  }
  return amplitudes;
}

/** The offset of a parabola's peak from the middle of three points on it; 0 unless the parabola bends down. */
function summitOffset(before: number, middle: number, after: number): number {
  const bend = 2 * middle - before - after;
  return bend > middle * rounding ? Math.max(-0.5, Math.min(0.5, (after - before) / (2 * bend))) : 0;
}
