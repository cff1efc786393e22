import type { Summary } from "../aggregates/aggregate.ts";
import type { TimeSpan } from "../archive/spans.ts";
import { Batch } from "../batch/batch.ts";
import { BatchBuilder } from "../batch/builder.ts";
import { keepSpecimens } from "../batch/specimens.ts";
import { type Cursor, type Formula, Scope } from "../sql/evaluate/cursor.ts";
import { distinctMeasures, type Measure } from "../sql/plan/measure.ts";
import type { AggregatePlan } from "../sql/plan/plan.ts";
import { type Paning, paneStartAt, spanOfPane } from "../windows/bounds.ts";
import { BatchInput } from "./batch-input.ts";
import { labelRows } from "./group-labels.ts";
import { PartialAggregate } from "./partial-aggregate.ts";

// Keeps one instance alive of each class that a fold creates for a batch, so that V8 keeps their optimised code.
const specimen = new Scope().open(new Batch(new BatchBuilder().finish().bytes));
keepSpecimens(specimen, new BatchInput(specimen, { evaluate: () => null, slot: undefined }, new Uint16Array(0)));

interface Pane {
  readonly span: TimeSpan;
  readonly partial: PartialAggregate;
  /** How many rows of the current batch went to this pane. */
  addedCount: number;
}

interface Feed {
  readonly argument: Formula;
  readonly second: Formula | undefined;
  readonly filter: Formula | undefined;
  readonly takesAny: boolean;
}

/** Aggregates readings into one partial for each pane, for all queries that share a WHERE, GROUP BY and pane width. */
export class Fold {
  readonly #scope = new Scope();
  readonly #where: Formula | undefined;
  readonly #keys: readonly Formula[];
  readonly #measures: readonly Measure[];
  /** One for each of `#measures`. */
  readonly #feeds: readonly Feed[];
  readonly #paning: Paning;
  readonly #groupsMax: number;
  readonly #panes = new Map<number, Pane>();

  /** `plans` are one or more of the same `foldKey`. An aggregate that several need is computed once. */
  constructor(plans: readonly AggregatePlan[], groupsMax: number) {
    const [plan] = plans;
    if (!plan || plans.some(({ foldKey }) => foldKey !== plan.foldKey))
      throw new Error("A fold needs plans of one foldKey.");
    this.#where = plan.where && this.#scope.formula(plan.where);
    this.#keys = plan.groupBy.map((key) => this.#scope.formula(key));
    this.#measures = distinctMeasures(plans.flatMap(({ measures }) => measures));
    this.#feeds = this.#measures.map(({ argument, second, filter, summary }) => ({
      argument: this.#scope.formula(argument),
      second: second && this.#scope.formula(second),
      filter: filter && this.#scope.formula(filter),
      takesAny: summary.takes === "any",
    }));
    this.#paning = plan.window;
    this.#groupsMax = groupsMax;
  }

  /** Adds each of these rows to the pane of its time. Keeps no reference to the batch. */
  add(batch: Batch, rows: Uint16Array): void {
    const cursor = this.#scope.open(batch);
    const passed = cursor.filter(this.#where, rows);
    if (passed.length === 0) return;
    const { groups, groupOfRow, panes } = this.#route(cursor, passed);

    for (let position = 0; position < this.#feeds.length; position++) {
      const { argument, second, filter, takesAny } = this.#feeds[position]!;
      const fed = cursor.filter(filter, passed);
      const input = new BatchInput(cursor, argument, fed, second);
      const summaries = groups.map((group) => group[position]!);
      const { numbers } = input;
      for (let index = 0; index < fed.length; index++) {
        const row = fed[index]!;
        const counts = !Number.isNaN(numbers[row]) || (takesAny && input.value(row) !== null);
        if (counts) summaries[groupOfRow[row]!]!.add(input, row);
      }
    }

    for (const pane of panes) {
      pane.partial.finishAdding(pane.addedCount);
      pane.addedCount = 0;
    }
  }

  /** Rough bytes in memory. */
  get weight(): number {
    let weight = 0;
    for (const { partial } of this.#panes.values()) weight += partial.weight;
    return weight;
  }

  /** The partials by pane start, for the panes in which a reading passed WHERE. Leaves the fold empty. */
  take(): Map<number, PartialAggregate> {
    const partials = new Map(Array.from(this.#panes, ([startMs, { partial }]) => [startMs, partial]));
    this.#panes.clear();
    return partials;
  }

  /** Lists the groups and panes that the rows fall in, and gives each row the index of its group. */
  #route(cursor: Cursor, rows: Uint16Array) {
    const { times, count } = cursor.batch;
    const labels = labelRows(cursor, this.#keys, rows);
    const groups: (readonly Summary[])[] = [];
    const groupOfRow = new Uint16Array(count);
    const panes: Pane[] = [];
    // By label, the group last found for it, which is reused as long as the pane is the same.
    const found: { pane: Pane; index: number }[] = [];

    for (let start = 0, end = 0; start < rows.length; start = end) {
      const pane = this.#paneAt(times[rows[start]!]!);
      end = endOfRun(times, rows, start + 1, pane.span.from, pane.span.to);
      if (pane.addedCount === 0) panes.push(pane);
      pane.addedCount += end - start;
      for (let index = start; index < end; index++) {
        const row = rows[index]!;
        const label = labels ? labels[row]! : 0;
        let group = found[label];
        if (group === undefined || group.pane !== pane) {
          group = { pane, index: groups.push(this.#summariesFor(pane, cursor, row)) - 1 };
          found[label] = group;
        }
        groupOfRow[row] = group.index;
      }
    }
    return { groups, groupOfRow, panes };
  }

  /** Kept out of `#route`, where a closure over `row` would cost an allocation on every turn of the loop. */
  #summariesFor(pane: Pane, cursor: Cursor, row: number): readonly Summary[] {
    return pane.partial.summariesFor(this.#keys.map((key) => cursor.value(key, row)));
  }

  #paneAt(timeMs: number): Pane {
    const startMs = paneStartAt(this.#paning, timeMs);
    let pane = this.#panes.get(startMs);
    if (!pane) {
      const partial = new PartialAggregate(this.#measures, this.#groupsMax);
      pane = { span: spanOfPane(this.#paning, startMs), partial, addedCount: 0 };
      this.#panes.set(startMs, pane);
    }
    return pane;
  }
}

/** The index of the first of the rows from `start` on whose time is outside [fromMs, toMs). */
function endOfRun(times: Float64Array, rows: Uint16Array, start: number, fromMs: number, toMs: number): number {
  let end = start;
  while (end < rows.length && times[rows[end]!]! >= fromMs && times[rows[end]!]! < toMs) end++;
  return end;
}
