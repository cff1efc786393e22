import type { Random } from "../../platform/random.ts";

/** How many arrivals fall in one epoch, when the gaps between them are exponential and `rate` are expected. */
export function poisson(random: Random, rate: number): number {
  const gap = () => -Math.log(1 - random.next());
  let arrivals = 0;
  for (let elapsed = gap(); elapsed < rate; elapsed += gap()) arrivals++;
  return arrivals;
}
