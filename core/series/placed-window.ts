import type { Summary } from "../aggregates/aggregate.ts";
import { compareKeys } from "../aggregates/order.ts";
import { pruned } from "../archive/pruning.ts";
import { allTime, type TimeSpan } from "../archive/spans.ts";
import { type Group, identify, type Key, type PartialAggregate } from "../folds/partial-aggregate.ts";
import { earliestMs } from "../protocol/time.ts";
import type { AggregatePlan, Finishable } from "../sql/plan/plan.ts";
import { maxGapOf, seriesMeasuresOf } from "./forms.ts";
import type { Moves } from "./moves.ts";
import { type Outline, seriesGroupsOf, seriesIn } from "./outline.ts";
import { CounterTotal, counterRule } from "./rules.ts";
import type { SeriesSummary } from "./summary.ts";

export interface Surroundings {
  span: TimeSpan;
  /** No value holds past this. */
  now: number;
  earlier: Outline;
  /** Needed only for the counters that end in a drop. */
  later: Outline | undefined;
}

const holdingEnds = new WeakMap<AggregatePlan, number>();

/** No value holds past the end that WHERE plainly puts to `time`, since the readings that follow it are not seen. */
export function holdingEndOf(plan: AggregatePlan): number {
  if (!holdingEnds.has(plan)) holdingEnds.set(plan, pruned({ span: allTime }, plan.where).span.to);
  return holdingEnds.get(plan)!;
}

/**
 * A window's aggregates, joined to the readings on either side of it: each series gets its step from the one before, and
 * a group whose value holds into the window gets a row. It changes nothing that it is given.
 */
export class PlacedWindow implements Finishable {
  readonly readingCount: number;
  readonly moves: Moves = {};
  /** Whether some series had no room to be followed, here or earlier, so that a result may be NULL or lack a step. */
  overflowed = false;
  readonly #partial: PartialAggregate;
  readonly #groups: Group[] = [];
  readonly #other: readonly Summary[] | undefined;

  constructor(plan: AggregatePlan, partial: PartialAggregate, { span, now, earlier, later }: Surroundings) {
    this.#partial = partial;
    this.readingCount = partial.readingCount;
    const measures = seriesMeasuresOf(plan);
    const positions = partial.positionsOf(measures);
    const holding = { from: span.from, to: Math.min(span.to, now, holdingEndOf(plan)) };
    const place = ({ key, summaries }: Group): Group => {
      const [before, after] = [earlier.summariesOf(key), later?.summariesOf(key)];
      const placed = [...summaries];
      for (const [index, position] of positions.entries()) {
        const summary = summaries[position] as SeriesSummary;
        placed[position] = summary.among({ holding, earlier: before?.[index], later: after?.[index] });
        this.#note(measures[index]!.key, summary, placed[position] as SeriesSummary);
      }
      return { key, summaries: placed };
    };

    const { groups, other } = partial.contents();
    for (const group of groups) this.#groups.push(place(group));
    this.#other = other;
    if (holding.from < holding.to && maxGapOf(plan) > 0) {
      this.overflowed ||= earlier.lostThrough() + maxGapOf(plan) > span.from;
      for (const key of this.#heldKeys(earlier, span.from)) this.#groups.push(place(partial.emptyGroup(key)));
    }
    if (earlier.lostThrough() < earliestMs) return;
    for (const placed of seriesIn(seriesGroupsOf(plan, partial))) {
      const newest = earlier.find(placed)?.newest ?? earliestMs;
      this.overflowed ||= placed.summary.rule.before > 0 && newest <= earlier.lostThrough(placed.key);
    }
  }

  /** Whether it has neither readings nor held values. */
  get isEmpty(): boolean {
    return this.readingCount === 0 && this.#groups.length === 0;
  }

  get groupCount(): number {
    return this.#groups.length;
  }

  positionsOf: Finishable["positionsOf"] = (wanted) => this.#partial.positionsOf(wanted);

  contents() {
    return { groups: this.#groups, other: this.#other };
  }

  /** The groups that have only held values: the smallest keys, as far as the limit on groups leaves room. */
  #heldKeys(earlier: Outline, from: number): Key[] {
    const { overflowKey, groupsMax } = this.#partial;
    const present = new Set(this.#groups.map(({ key }) => identify(key)));
    const holds = (summary: SeriesSummary) =>
      summary.maxGapMs > 0 && summary.all().some(({ newest }) => newest + summary.maxGapMs > from);
    const keys = earlier.groups
      .filter(({ key, summaries }) => !present.has(identify(key)) && summaries.some(holds))
      .map(({ key }) => key)
      .filter((key) => !overflowKey || compareKeys(key, overflowKey) < 0);
    if (present.size + keys.length <= groupsMax) return keys;
    this.overflowed = true;
    return keys.sort(compareKeys).slice(0, groupsMax - present.size);
  }

  #note(measure: string, { rule, lostThrough }: SeriesSummary, placed: SeriesSummary): void {
    this.overflowed ||= lostThrough !== undefined;
    if (rule !== counterRule) return;
    this.moves[measure] ??= [0, 0];
    for (const totals of placed.totals()) {
      this.moves[measure][0] += totals[CounterTotal.rises]!;
      this.moves[measure][1] += totals[CounterTotal.falls]!;
    }
  }
}
