import type { Json } from "../aggregates/aggregate.ts";
import { compareKeys, compareTexts } from "../aggregates/order.ts";
import { identify, type Key, type PartialAggregate, weighGroup } from "../folds/partial-aggregate.ts";
import type { Value } from "../protocol/data/reading.ts";
import { limits } from "../protocol/limits.ts";
import { never } from "../protocol/time.ts";
import type { Measure } from "../sql/plan/measure.ts";
import type { AggregatePlan } from "../sql/plan/plan.ts";
import { measuresKeeping, seriesMeasuresOf } from "./forms.ts";
import type { Series } from "./series.ts";
import type { SeriesSummary, SeriesTest } from "./summary.ts";

/** One group's summaries, for each of a plan's `seriesMeasuresOf` in turn. */
export interface SeriesGroup {
  readonly key: Key;
  readonly summaries: readonly SeriesSummary[];
}

/** A series, and where to find it in another pane or outline. */
export interface PlacedSeries {
  readonly key: Key;
  readonly position: number;
  readonly summary: SeriesSummary;
  readonly series: Series;
}

/** Readings up to `through` were not kept, of the groups from `key` on or, with none, of any group. */
interface Loss {
  key: Key | null;
  through: number;
}

interface Encoded {
  measures: string[];
  groups: [key: Key, ...summaries: Json[]][];
  loss: Loss | undefined;
}

/** The series of a partial that holds this plan's measures. */
export function seriesGroupsOf(plan: Pick<AggregatePlan, "measures">, partial: PartialAggregate): SeriesGroup[] {
  const positions = partial.positionsOf(seriesMeasuresOf(plan));
  return partial.contents().groups.map(({ key, summaries }) => ({
    key,
    summaries: positions.map((position) => summaries[position] as SeriesSummary),
  }));
}

export function* seriesIn(groups: Iterable<SeriesGroup>): Generator<PlacedSeries> {
  for (const { key, summaries } of groups)
    for (const [position, summary] of summaries.entries())
      for (const series of summary.all()) yield { key, position, summary, series };
}

/** The longest silent first. Meters often report all at one moment, and of those the greatest names come first. */
function compareSilence(left: Series, right: Series): number {
  return left.newest - right.newest || compareTexts(right.source, left.source);
}

/**
 * The first two and the last two readings of each series in some span of time: all that the windows on either side need
 * to know of it. Adding the same readings twice changes nothing, so the spans that go into one may overlap.
 */
export class Outline {
  readonly #plan: Pick<AggregatePlan, "measures">;
  readonly #measures: readonly Measure[];
  #groups = new Map<Value, SeriesGroup>();
  #loss: Loss | undefined;
  #weight = 0;

  constructor(plan: Pick<AggregatePlan, "measures">) {
    this.#plan = plan;
    this.#measures = measuresKeeping("ends", seriesMeasuresOf(plan));
  }

  static decode(plan: Pick<AggregatePlan, "measures">, text: string): Outline {
    const { measures, groups, loss } = JSON.parse(text) as Encoded;
    const outline = new Outline(plan);
    const positions = outline.#measures.map(({ key }) => measures.indexOf(key));
    for (const [key, ...encoded] of groups) {
      const group = outline.#newGroup(key);
      for (const [index, summary] of group.summaries.entries()) summary.restore(encoded[positions[index]!]!);
      outline.#weight += weighGroup(group);
    }
    outline.#loss = loss;
    return outline;
  }

  encode(): string {
    return JSON.stringify({
      measures: this.#measures.map(({ key }) => key),
      groups: this.groups.map(({ key, summaries }) => [key, ...summaries.map((summary) => summary.encode())]),
      loss: this.#loss,
    } satisfies Encoded);
  }

  /** Rough bytes in memory. */
  get weight(): number {
    return 400 + this.#weight;
  }

  get groups(): SeriesGroup[] {
    return [...this.#groups.values()];
  }

  summariesOf(key: Key): readonly SeriesSummary[] | undefined {
    return this.#groups.get(identify(key))?.summaries;
  }

  find({ key, position, series }: PlacedSeries): Series | undefined {
    return this.summariesOf(key)?.[position]?.get(series.source);
  }

  /** The time up to which it may lack readings of this group, or with no key of any group, for want of room. */
  lostThrough(key?: Key): number {
    const loss = this.#loss;
    return loss && !(key && loss.key && compareKeys(key, loss.key) < 0) ? loss.through : -never;
  }

  /** No value that it has holds past this time. */
  get heldUntil(): number {
    let until = -never;
    for (const { summary, series } of seriesIn(this.#groups.values()))
      if (summary.maxGapMs > 0) until = Math.max(until, series.newest + summary.maxGapMs);
    return until;
  }

  /** The partial holds the plan's series, in any form. */
  addPane(partial: PartialAggregate): this {
    this.#add(seriesGroupsOf(this.#plan, partial));
    const { overflowKey } = partial;
    for (const position of overflowKey ? partial.positionsOf(this.#measures) : [])
      this.#lose({ key: overflowKey!, through: (partial.contents().other![position] as SeriesSummary).lostThrough! });
    return this.#fitted();
  }

  /** If this is only for windows from `usedFrom` on, values that cannot hold until then are left out. */
  add(other: Outline, usedFrom = -never): this {
    const order = this.#measures.map(({ key }) => other.#measures.findIndex((measure) => measure.key === key));
    const groups = other.groups.map(({ key, summaries }) => ({ key, summaries: order.map((at) => summaries[at]!) }));
    this.#add(groups, ({ newest }, { maxGapMs }) => maxGapMs === 0 || newest >= usedFrom - maxGapMs);
    if (other.#loss) this.#lose(other.#loss);
    return this.#fitted();
  }

  #add(groups: readonly SeriesGroup[], wanted?: SeriesTest): void {
    for (const { key, summaries } of groups) {
      const known = this.#groups.get(identify(key));
      const group = known ?? this.#newGroup(key);
      this.#weight -= known ? weighGroup(group) : 0;
      for (const [position, added] of summaries.entries()) {
        if (added.lostThrough === undefined) group.summaries[position]!.merge(added, wanted);
        else this.#lose({ key, through: added.lostThrough });
      }
      if (known || group.summaries.some(({ isEmpty }) => !isEmpty)) this.#weight += weighGroup(group);
      else this.#groups.delete(identify(key));
    }
  }

  /** Past one query's memory limit, it forgets the series that have been silent longest. */
  #fitted(): this {
    while (this.#weight > limits.groupBytesMax) {
      const { groups } = this;
      const all = Array.from(seriesIn(groups), ({ series }) => series).sort(compareSilence);
      const lastForgotten = all[Math.floor(all.length / 4)]!;
      [this.#groups, this.#weight] = [new Map(), 0];
      this.#add(groups, (series) => compareSilence(series, lastForgotten) > 0);
      this.#lose({ key: null, through: lastForgotten.newest });
    }
    return this;
  }

  #lose({ key, through }: Loss): void {
    const loss = this.#loss ?? { key, through };
    const least = key && loss.key && (compareKeys(key, loss.key) < 0 ? key : loss.key);
    this.#loss = { key: least, through: Math.max(through, loss.through) };
  }

  #newGroup(key: Key): SeriesGroup {
    const group = { key, summaries: this.#measures.map(({ summary, size }) => new summary(size) as SeriesSummary) };
    this.#groups.set(identify(key), group);
    return group;
  }
}
