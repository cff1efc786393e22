import { coarsened, hullOf, type Spans, type TimeSpan, union, within } from "../../../core/archive/spans.ts";
import type { PartialAggregate } from "../../../core/folds/partial-aggregate.ts";
import type { PaneSet } from "../../../core/folds/query-set.ts";
import { earliestMs, never } from "../../../core/protocol/time.ts";
import { maxGapOf } from "../../../core/series/forms.ts";
import { endingInDrop, hasNext, lackingEarlier } from "../../../core/series/needs.ts";
import { seriesGroupsOf, seriesIn } from "../../../core/series/outline.ts";
import { holdingEndOf, PlacedWindow } from "../../../core/series/placed-window.ts";
import { type Paning, paneStartAt, spanOfPane, wholePanes } from "../../../core/windows/bounds.ts";
import { Throttle } from "../budgets/throttle.ts";
import { affectedByAdding, affectedByRemoving } from "./affected-times.ts";
import { Neighbours, type NeighboursContext } from "./neighbours.ts";

/** Past these, neighbouring spans are taken as one, and the windows between them are revised too. */
const spansMax = { added: 64, removed: 16, affected: 256 } as const;
const stepsPer = { mergedByte: 1 / 6, placedByte: 1 / 6, search: 2000 } as const;

/** The changes whose effects on other windows have yet to be found. */
export interface SeriesState {
  added: Spans;
  removed: Spans;
  /** Several changes may share a span, so the windows within it may have been published between them. */
  joined?: true;
}

export interface SeriesContext extends NeighboursContext {
  /** The latest time through which any of the set's queries has closed its windows. */
  closedThrough(): number;
  /** Has the closed windows that hold these times revised. */
  revise(times: Spans): void;
  /** Has these panes made again from the archive. */
  rebuild(panes: Spans): void;
}

/**
 * What a pane set needs beyond its panes if it follows sources through time: the readings next to each window, and
 * revisions of the windows next to each change.
 */
export class SetSeries {
  readonly set: PaneSet;
  readonly neighbours: Neighbours;
  readonly #state: SeriesState;
  readonly #context: SeriesContext;
  readonly #throttle = new Throttle();

  /** Updates `state` in place. */
  constructor(set: PaneSet, state: SeriesState, context: SeriesContext) {
    this.set = set;
    this.#state = state;
    this.#context = context;
    const needed = () => union(this.neededPanes, context.needed());
    this.neighbours = new Neighbours(set, { ...context, needed });
  }

  get neededPanes(): Spans {
    const { added, removed } = this.#state;
    const panes = [...added, ...removed].map((span) => wholePanes(this.set.plan.window, span));
    return union([], panes);
  }

  /** The times whose results may turn out to need a revision, once a scan has ended. */
  get inDoubt(): Spans {
    const { added, removed } = this.#state;
    const from = removed.length > 0 ? earliestMs : added[0]?.from;
    return from === undefined || !this.neighbours.wanted
      ? []
      : union([], [{ from, to: this.#context.closedThrough() }]);
  }

  /** When `reviseNeighbours` has work to do. */
  get dueAt(): number {
    const { added, removed } = this.#state;
    return added.length + removed.length === 0 || this.neighbours.wanted ? never : this.#throttle.freeAt;
  }

  /** Joins a window to the readings next to it. If it `waits`, it may be wrong until a scan has ended. */
  place(partial: PartialAggregate, span: TimeSpan, now: number) {
    const { neighbours } = this;
    const { plan } = this.set;
    const mergedBefore = neighbours.mergedBytes;
    const tangled = partial.isTangled && this.#rebuildTangled(span);
    const [earlier, knownFrom] = [neighbours.earlier.before(span.from), neighbours.knownFrom(span.from)];
    const groups = seriesGroupsOf(plan, partial);
    const holds = maxGapOf(plan) > 0;
    const lacksEarlier =
      (holds && knownFrom > span.from - maxGapOf(plan)) || lackingEarlier(groups, earlier, knownFrom).length > 0;
    if (lacksEarlier) neighbours.searchBack(span.from);
    const drops = endingInDrop(groups, earlier);
    const later =
      drops.length > 0
        ? neighbours.after(span.to, (later, knownTo) => drops.every((placed) => hasNext(placed, later, knownTo)))
        : undefined;
    return {
      window: new PlacedWindow(plan, partial, { span, now, earlier, later }),
      waits: tangled || lacksEarlier || (drops.length > 0 && !later),
      ownSteps: (partial.weight + (holds ? earlier.weight : 0)) * stepsPer.placedByte,
      searchSteps: (neighbours.mergedBytes - mergedBefore) * stepsPer.mergedByte,
    };
  }

  /** Whether a window may lack a step or a held value, because the reading before it has left the archive. */
  lacksExpired(partial: PartialAggregate, start: number): boolean {
    const { plan } = this.set;
    const lostBefore = this.neighbours.lostBefore(start);
    if (lostBefore === -never) return false;
    if (maxGapOf(plan) > start - lostBefore) return true;
    const earlier = this.neighbours.earlier.before(start);
    return [...seriesIn(seriesGroupsOf(plan, partial))].some(
      (placed) => placed.summary.rule.before > 0 && (earlier.find(placed)?.newest ?? -never) < lostBefore,
    );
  }

  /** No value from before `time`, the edge of a pane, holds past what this gives. It may be too late, but not too early. */
  heldUntil(time: number): number {
    const { plan } = this.set;
    if (maxGapOf(plan) === 0) return -never;
    const unknown = this.neighbours.knownFrom(time) + maxGapOf(plan);
    return Math.min(holdingEndOf(plan), Math.max(unknown, this.neighbours.earlier.factsBefore(time).heldUntil));
  }

  /** A parcel has added to these panes. `times` holds the times of all its readings. */
  panesChanged(starts: number[], times: TimeSpan, hasClosedAny: boolean): void {
    if (starts.length === 0) return;
    this.neighbours.earlier.changedAt(starts.reduce((left, right) => Math.min(left, right)));
    const panes = starts.map((start) => spanOfPane(this.set.plan.window, start));
    if (hasClosedAny) this.#note("added", within(union([], panes), times));
  }

  /** Readings have been deleted from these panes, or changed. The set's panes must have been flushed. */
  readingsRemoved(panes: Spans): void {
    for (const span of panes.flatMap((each) => this.#context.coverage().missingIn(each)))
      this.#context.panes.drop(this.set, span);
    this.neighbours.forget(panes);
    this.#note("removed", panes);
  }

  /** Has the windows revised that changes have affected from outside. With a rate, it keeps to that many steps a second. */
  reviseNeighbours(now: number, stepsPerSecond = never): void {
    const { neighbours } = this;
    while (this.dueAt <= now) {
      const kind = this.#state.removed.length > 0 ? "removed" : "added";
      const span = this.#state[kind].at(-1)!;
      const [mergedBefore, closedThrough] = [neighbours.mergedBytes, this.#context.closedThrough()];
      const affected = (kind === "added" ? affectedByAdding : affectedByRemoving)(neighbours, span, closedThrough);
      const steps = stepsPer.search + (neighbours.mergedBytes - mergedBefore) * stepsPer.mergedByte;
      this.#throttle.spend(now, steps, stepsPerSecond);
      if (!affected) return;
      this.#state[kind] = this.#state[kind].slice(0, -1);
      if (this.#state.joined && spansPanes(this.set.plan.window, span)) affected.push(span);
      if (this.#state.added.length + this.#state.removed.length === 0) delete this.#state.joined;
      this.#context.revise(
        coarsened(within(union([], affected), { from: -never, to: closedThrough }), spansMax.affected),
      );
    }
  }

  #note(kind: "added" | "removed", spans: Spans): void {
    const exact = union(this.#state[kind], spans);
    if (exact.length < this.#state[kind].length + spans.length || exact.length > spansMax[kind])
      this.#state.joined = true;
    this.#state[kind] = coarsened(exact, spansMax[kind]);
  }

  /** True if the window must wait for that. Panes that the archive cannot restore stay as they are, and incomplete. */
  #rebuildTangled({ from, to }: TimeSpan): boolean {
    const { neighbours } = this;
    const coverage = this.#context.coverage();
    const starts = neighbours.starts(from, to);
    const panes = starts.map((start) => spanOfPane(this.set.plan.window, start));
    const tangled = panes.filter((pane) => neighbours.layersOf(pane.from).some(({ isTangled }) => isTangled));
    // The layers of a pane from an earlier release may tangle only once they are merged.
    const fresh = (tangled.length > 0 ? tangled : panes).filter((pane) => !coverage.isInexact(pane));
    if (fresh.length > 0) this.#context.rebuild(union([], fresh));
    return coverage.missingIn(hullOf(panes)!).length > 0;
  }
}

const spansPanes = (paning: Paning, { from, to }: TimeSpan) =>
  paneStartAt(paning, from) !== paneStartAt(paning, to - 1);
