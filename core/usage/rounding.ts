/*
 * An object's memory goes without warning, and to store its counts after every event would itself add a third or more
 * to the rows of a quiet stream. So it stores them rounded to a step, and only when that rounded value changes. Each
 * life of the object rounds up from a different point in the step, so what one life drops another makes up for.
 */

export const stepMax = 64;
/** A step is at most this share of its count, so small counts are exact. */
const stepShare = 1 / 32;
/** No two lives that idleness has ended begin within this of each other. */
const tickMs = 10_000;
/** Its multiples by the usual periods of sensors, in ticks, are all far from simple fractions, so phases do not cycle. */
const stride = 0.853133;

/** In [0, 1). Lives that begin at regular times get phases that are spread more evenly than random ones would be. */
export function phaseAt(timeMs: number): number {
  return (Math.floor(timeMs / tickMs) * stride) % 1;
}

/** Its mean over all phases is `count`, and a value that it has returned stays as it is under any. */
export function rounded(count: number, phase: number, stepMin = 1): number {
  const step = Math.min(stepMax, 2 ** Math.floor(Math.log2(Math.max(stepMin, count * stepShare))));
  return step * Math.floor(count / step + phase);
}
