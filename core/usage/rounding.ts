/**
 * An object can be evicted without warning, but storing its counts after every event would add a third or more to the
 * rows that a quiet stream writes. So it stores them rounded to a step, and only when the rounded value changes. Each
 * instance of the object rounds at a different point in the step (its phase), so the errors cancel out.
 */

export const stepMax = 64;

/** A step is at most this share of its count, so small counts are exact. */
const stepShare = 1 / 32;
/** An object is evicted after this long idle, so its instances start at least this far apart. */
const tickMs = 10_000;
/** Times the usual periods of sensors, in ticks, this is far from any simple fraction, so phases do not cycle. */
const stride = 0.853133;

/** Requests are a fraction of the rows, so smaller steps for them add few writes. */
export const requestFineness = 2;

/** In [0, 1). Instances that start at regular times get phases that are spread more evenly than random ones. */
export function phaseAt(timeMs: number): number {
  return (Math.floor(timeMs / tickMs) * stride) % 1;
}

/** The mean over all phases is `count`. A value that is already rounded stays the same under any phase. */
export function rounded(count: number, phase: number, stepMin = 1, fineness = 1): number {
  const step = Math.min(stepMax, 2 ** Math.floor(Math.log2(Math.max(stepMin, (count * stepShare) / fineness))));
  return step * Math.floor(count / step + phase);
}
