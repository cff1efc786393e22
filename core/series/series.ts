import { encodeNumber, type Json, weigh } from "../aggregates/aggregate.ts";
import type { Value } from "../protocol/data/reading.ts";
import { never } from "../protocol/time.ts";
import {
  copy,
  countOf,
  entriesPerPoint,
  firstPoints,
  interleaved,
  lastPoints,
  Mark,
  mark,
  marksAt,
  opened,
  type Points,
  sorted,
  timeAt,
  valueAt,
  withSteps,
  withTimes,
} from "./points.ts";
import type { Holding, Rule } from "./rules.ts";

/** No rule looks further than this from a reading, so a series' first and last two are all that its neighbours need. */
export const endPoints = 2;

/**
 * The gaps that `shorten` leaves open. Those at the ends take readings that are a little out of order, and keep the
 * series' own ends right whatever comes. A gap many times wider than usual may be an outage, with a backlog to come.
 */
const openGaps = { first: endPoints - 1, last: 3, wide: 4, wideFactor: 16 } as const;

export type EncodedSeries = [source: string, points: Points, dropped?: number, totals?: Json[]];

/**
 * One source's values in one pane and group. It stays small by adding up stretches of readings, and keeping only the
 * ends of each. Two series merge exactly unless one has a reading inside such a stretch of the other.
 */
export class Series {
  readonly source: string;
  #points: Points = [];
  /** Readings that came out of order, and have yet to be put among the points. */
  #unsorted: Points | undefined;
  /** Of the points that are marked as counted, and of those that were dropped. */
  #totals: number[] | undefined;
  #dropped = 0;
  /** Whether readings have been lost, because they fell inside a stretch. */
  #tangled = false;

  constructor(source: string) {
    this.source = source;
  }

  static decode([source, points, dropped = 0, totals]: EncodedSeries, baseMs: number): Series {
    const series = new Series(source);
    series.#points = withTimes(points, baseMs);
    series.#dropped = dropped;
    series.#totals = totals?.map(Number);
    return series;
  }

  /** `baseMs` is any time near its own. */
  encode(baseMs: number): EncodedSeries {
    const points = withSteps(this.points, baseMs);
    return this.#totals ? [this.source, points, this.#dropped, this.#totals.map(encodeNumber)] : [this.source, points];
  }

  /** Never empty. */
  get points(): Readonly<Points> {
    const unsorted = this.#unsorted;
    this.#unsorted = undefined;
    if (unsorted) this.#include(sorted(unsorted), undefined, 0);
    return this.#points;
  }

  get isTangled(): boolean {
    return this.points && this.#tangled;
  }

  /** The points that it holds, without sorting them. */
  get size(): number {
    return (this.#points.length + (this.#unsorted?.length ?? 0)) / entriesPerPoint;
  }

  get newest(): number {
    return timeAt(this.points, countOf(this.points) - 1);
  }

  /** Rough bytes in memory. Values are taken to be about as large as the first. */
  get weight(): number {
    const value = valueAt(this.#points, 0);
    const perPoint = 8 * entriesPerPoint + (typeof value === "string" ? weigh(value) : 0);
    return 80 + weigh(this.source) + perPoint * this.size + (this.#totals ? 72 : 0);
  }

  add(timeMs: number, value: Value, marks: number): void {
    const points = this.#points;
    if (points.length === 0 || timeMs > (points[points.length - entriesPerPoint] as number))
      points.push(timeMs, value, marks);
    else {
      this.#unsorted ??= [];
      this.#unsorted.push(timeMs, value, marks);
    }
  }

  merge(other: Series): void {
    const points = other.points;
    this.#include(points, other.#totals, other.#dropped);
    this.#tangled ||= other.#tangled;
  }

  /** Keeps only the first and last points of the two, which is right however they overlap. */
  mergeEnds(other: Series): void {
    this.#points = interleaved(this.points, opened(endsOf(other.points))).points;
    this.keepEnds();
  }

  keepEnds(): void {
    this.#points = endsOf(this.points);
  }

  /** Closes most gaps, adds up the points whose neighbours can then no longer change, and drops what it can. */
  shorten({ before, after, totalsCount, add }: Rule, maxGapMs: number): void {
    const points = this.points as Points;
    const count = countOf(points);
    const wide = this.#wideGaps();
    for (let index = 1 + openGaps.first; index < count - openGaps.last; index++)
      if (!wide?.includes(index)) mark(points, index, Mark.closed);

    this.#totals ??= new Array<number>(totalsCount).fill(0);
    const holding = { maxGapMs, from: -never, to: never };
    // Both loops go by the length of the run of marked points that ends at `last`.
    for (let [last, run] = [0, 0]; last < count; last++) {
      run = marksAt(points, last) & Mark.closed ? run + 1 : 0;
      const index = last - after;
      if (run < before + after || marksAt(points, index) & Mark.counted) continue;
      if (!(marksAt(points, index) & Mark.muted)) add(this.#totals, points, index, holding);
      mark(points, index, Mark.counted);
    }
    const kept: Points = [];
    for (let [last, run] = [0, 0]; last < count + before; last++) {
      run = last < count && marksAt(points, last) & Mark.counted ? run + 1 : 0;
      if (last >= before && run <= before + after) copy(points, last - before, kept);
    }
    this.#dropped += count - countOf(kept);
    this.#points = kept;
  }

  /** The totals of its own readings, and of the time for which a value from `earlier` holds. */
  totalsBetween(earlier: Series | undefined, later: Series | undefined, rule: Rule, holding: Holding): number[] {
    const leading = earlier ? opened(lastPoints(earlier.points, endPoints)) : [];
    const points = leading.concat(this.points, later ? firstPoints(later.points, 1) : []);
    const totals = this.#totals?.slice() ?? new Array<number>(rule.totalsCount).fill(0);
    // A rule that looks only ahead holds values, and the last earlier one reaches into this series' time.
    const first = Math.max(0, countOf(leading) - (rule.before === 0 ? 1 : 0));
    for (let index = first; index < countOf(leading) + countOf(this.#points); index++)
      if (!(marksAt(points, index) & (Mark.counted | Mark.muted))) rule.add(totals, points, index, holding);
    return totals;
  }

  #include(points: Readonly<Points>, totals: readonly number[] | undefined, dropped: number): void {
    const own = this.points;
    const merged = interleaved(own, points);
    if (merged.fits) {
      this.#points = merged.points;
      this.#dropped += dropped;
      if (totals) this.#totals = totals.map((total, index) => total + (this.#totals?.[index] ?? 0));
      return;
    }
    // Until it is made again in order, the larger stands for both, with what fits of the other.
    this.#tangled = true;
    const isLarger = countOf(own) + this.#dropped >= countOf(points) + dropped;
    this.#points = (isLarger ? interleaved(own, opened(points)) : interleaved(points, opened(own))).points;
    if (!isLarger) [this.#totals, this.#dropped] = [totals?.slice(), dropped];
  }

  /** The points that follow the widest open gaps, if those are far wider than usual. */
  #wideGaps(): number[] | undefined {
    const points = this.#points;
    const count = countOf(points);
    const usualMs = (timeAt(points, count - 1) - timeAt(points, 0)) / (count + this.#dropped);
    const widthBefore = (index: number) => timeAt(points, index) - timeAt(points, index - 1);
    let wide: number[] | undefined;
    for (let index = 1; index < count; index++) {
      if (widthBefore(index) <= openGaps.wideFactor * usualMs || marksAt(points, index) & Mark.closed) continue;
      wide ??= [];
      wide.push(index);
    }
    return wide?.sort((left, right) => widthBefore(right) - widthBefore(left)).slice(0, openGaps.wide);
  }
}

function endsOf(points: Readonly<Points>): Points {
  if (countOf(points) <= 2 * endPoints) return points as Points;
  return firstPoints(points, endPoints).concat(lastPoints(points, endPoints));
}
