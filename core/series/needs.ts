import { never } from "../protocol/time.ts";
import { type Outline, type PlacedSeries, type SeriesGroup, seriesIn } from "./outline.ts";
import { countOf, lastPoints, timeAt } from "./points.ts";
import { counterRule, isDrop } from "./rules.ts";
import type { Series } from "./series.ts";

/* Says which readings outside a window its result depends on, and whether those at hand are enough. */

export const isCounter = ({ summary }: PlacedSeries) => summary.rule === counterRule;

/**
 * Whether a series' first step may depend on a reading that `earlier` lacks. That has taken in every reading from
 * `knownFrom` on, and perhaps some before.
 */
export function lacksEarlier(placed: PlacedSeries, earlier: Outline, knownFrom: number): boolean {
  const { before } = placed.summary.rule;
  if (before === 0 || knownFrom === -never) return false;
  const points = earlier.find(placed)?.points ?? [];
  return countOf(points) < before || timeAt(points, countOf(points) - before) < knownFrom;
}

export function lackingEarlier(groups: Iterable<SeriesGroup>, earlier: Outline, knownFrom: number): PlacedSeries[] {
  return knownFrom === -never ? [] : [...seriesIn(groups)].filter((placed) => lacksEarlier(placed, earlier, knownFrom));
}

/** The counters whose last reading is a drop. Only their next reading can tell a reset from a mistake. */
export function endingInDrop(groups: Iterable<SeriesGroup>, earlier?: Outline): PlacedSeries[] {
  const found: PlacedSeries[] = [];
  for (const placed of seriesIn(groups))
    if (isCounter(placed) && endsInDrop(placed.series, earlier?.find(placed))) found.push(placed);
  return found;
}

export function endsInDrop(series: Series, earlier?: Series): boolean {
  const { points } = series;
  if (countOf(points) > 1) return isDrop(points, countOf(points) - 1);
  return earlier !== undefined && isDrop(lastPoints(earlier.points, 1).concat(points), 1);
}

/** Whether `later`, which holds every reading before `knownTo` that could matter, has a series' next `count`. */
export function hasNext(placed: PlacedSeries, later: Outline, knownTo: number, count = 1): boolean {
  const points = later.find(placed)?.points ?? [];
  return knownTo === never || (countOf(points) >= count && timeAt(points, count - 1) < knownTo);
}
