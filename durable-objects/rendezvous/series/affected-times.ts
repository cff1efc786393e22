import type { TimeSpan } from "../../../core/archive/spans.ts";
import { never } from "../../../core/protocol/time.ts";
import { maxGapOf, rulesOf } from "../../../core/series/forms.ts";
import { endingInDrop, endsInDrop, hasNext, isCounter, lacksEarlier } from "../../../core/series/needs.ts";
import { type Outline, type PlacedSeries, seriesIn } from "../../../core/series/outline.ts";
import { countOf, timeAt } from "../../../core/series/points.ts";
import { counterRule } from "../../../core/series/rules.ts";
import { wholePanes } from "../../../core/windows/bounds.ts";
import type { Neighbours } from "./neighbours.ts";

/*
 * A change to a series reaches outside its own pane. It alters the steps of the next readings, the time for which values
 * hold, and whether a drop just before it was a reset. These find those times, as far as `closedThrough`. They give
 * undefined if a scan must come first.
 */

const moment = (timeMs: number): TimeSpan => ({ from: Math.floor(timeMs), to: Math.floor(timeMs) + 1 });

/** For readings that were added in `times`. Their panes must still be there, to tell which series they are of. */
export function affectedByAdding(neighbours: Neighbours, times: TimeSpan, closedThrough: number) {
  const panes = wholePanes(neighbours.plan.window, times);
  const knownFrom = neighbours.knownFrom(panes.from);
  const hasCounter = rulesOf(neighbours.plan).includes(counterRule);
  const looksBack = hasCounter && (knownFrom > -never || neighbours.earlier.factsBefore(panes.from).hasDrops);
  const looksOn = panes.to < closedThrough;
  if (!looksBack && !looksOn) return [];
  const all = [...seriesIn(neighbours.outlineOf(panes).groups)];
  const isAdded = ({ series: { points } }: PlacedSeries, index: number) =>
    index >= 0 && times.from <= timeAt(points, index) && timeAt(points, index) < times.to;

  const affected: TimeSpan[] = [];
  const begun = looksBack ? all.filter((placed) => isCounter(placed) && isAdded(placed, 0)) : [];
  const earlier = begun.length > 0 ? neighbours.earlier.before(panes.from) : undefined;
  for (const placed of begun) {
    if (lacksEarlier(placed, earlier!, knownFrom)) return void neighbours.searchBack(panes.from);
    const series = earlier!.find(placed);
    if (series && endsInDrop(series)) affected.push(moment(series.newest));
  }
  if (!looksOn) return affected;

  const ended = all.filter((placed) => {
    const count = countOf(placed.series.points);
    return isAdded(placed, count - 1) || (isCounter(placed) && isAdded(placed, count - 2));
  });
  const heldUntil = ({ series, summary }: PlacedSeries) => series.newest + (summary.maxGapMs || never);
  const isFound = (placed: PlacedSeries, later: Outline, knownTo: number) =>
    knownTo >= heldUntil(placed) || hasNext(placed, later, knownTo, Math.max(1, placed.summary.rule.before));
  const later = neighbours.after(
    panes.to,
    (later, knownTo) => knownTo >= closedThrough || ended.every((placed) => isFound(placed, later, knownTo)),
  );
  if (!later) return undefined;
  for (const placed of ended) {
    const points = later.find(placed)?.points ?? [];
    const next = points.length > 0 ? timeAt(points, 0) : never;
    if (placed.summary.maxGapMs > 0)
      affected.push({ from: panes.to, to: Math.ceil(Math.min(next, heldUntil(placed))) });
    else affected.push(...firstSteps(placed, later));
  }
  return affected;
}

/** For readings that were deleted from whole panes, or changed. Nothing tells which series they were of. */
export function affectedByRemoving(neighbours: Neighbours, panes: TimeSpan, closedThrough: number) {
  const rules = rulesOf(neighbours.plan);
  const affected: TimeSpan[] = [{ from: panes.to, to: panes.to + maxGapOf(neighbours.plan) }];
  if (rules.includes(counterRule)) {
    if (neighbours.knownFrom(panes.from) > -never) return void neighbours.searchBack(panes.from);
    for (const { series } of endingInDrop(neighbours.earlier.before(panes.from).groups))
      affected.push(moment(series.newest));
  }
  if (rules.every(({ before }) => before === 0)) return affected;
  const later = neighbours.after(panes.to, (_, knownTo) => knownTo >= closedThrough);
  return later && affected.concat([...seriesIn(later.groups)].flatMap((placed) => firstSteps(placed, later)));
}

/** The times of a series' first readings in `later`, as many as look back past its start. */
function firstSteps(placed: PlacedSeries, later: Outline): TimeSpan[] {
  const points = later.find(placed)?.points ?? [];
  const length = Math.min(countOf(points), placed.summary.rule.before);
  return Array.from({ length }, (_, index) => moment(timeAt(points, index)));
}
