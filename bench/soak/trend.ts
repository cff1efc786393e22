import { quantile } from "../harness/figures.ts";

/** Standard deviations. Independent noise puts the true slope beyond each bound in one run of 500. */
const z = 2.9;

/** With fewer points, even a steady climb could be chance. */
export const pointsMin = 8;

export interface Trend {
  slope: number;
  least: number;
  most: number;
}

/**
 * The Theil-Sen slope, which is the median of the slopes between all pairs of points, with Sen's confidence interval.
 * Every point has equal weight, so a few outliers can neither hide a trend nor create one.
 */
export function trendOf(points: { x: number; y: number }[]): Trend {
  const slopes = points.flatMap((from, index) =>
    points.slice(index + 1).map((to) => (to.y - from.y) / (to.x - from.x)),
  );
  const count = points.length;
  const margin = (z * Math.sqrt((count * (count - 1) * (2 * count + 5)) / 18)) / (2 * slopes.length);
  return { slope: quantile(slopes, 0.5), least: quantile(slopes, 0.5 - margin), most: quantile(slopes, 0.5 + margin) };
}
