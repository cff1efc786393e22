const firstMs = 250;
const longestMs = 8000;

/** The wait after so many failures in a row. It is jittered, so that clients cut off together return apart. */
export function backoffMs(failures: number): number {
  return Math.min(longestMs, firstMs * 2 ** (failures - 1)) * (0.5 + Math.random() / 2);
}
