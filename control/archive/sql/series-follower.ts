import { askRendezvous } from "../../../cluster/failure-detection/failover-client.ts";
import type { TimeSpan } from "../../../core/archive/spans.ts";
import type { PartialAggregate } from "../../../core/folds/partial-aggregate.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { ScannedPane } from "../../../core/protocol/messages/scanner.ts";
import { tuningOf } from "../../../core/protocol/metadata/settings.ts";
import { earliestMs, latestMs, never } from "../../../core/protocol/time.ts";
import { maxGapOf } from "../../../core/series/forms.ts";
import { endingInDrop, lackingEarlier } from "../../../core/series/needs.ts";
import {
  Outline,
  type PlacedSeries,
  type SeriesGroup,
  seriesGroupsOf,
  seriesIn,
} from "../../../core/series/outline.ts";
import { holdingEndOf, PlacedWindow } from "../../../core/series/placed-window.ts";
import { decodeMetered } from "../../../core/windows/sliding.ts";
import type { Aggregation } from "./aggregation.ts";

/** A search for neighbours reads this far at first, and so many times further at each later try. */
const search = { firstMs: 15 * 60_000, growth: 8, sourcesMax: 1000 } as const;
/** Steps to copy a byte of an outline. */
const stepsPerByte = 1 / 12;

/** Which sources' readings a search has followed to the end of time. */
class Exhausted {
  #sources: Set<string> | "all" = new Set();

  add(sources: string[] | undefined): void {
    if (this.#sources !== "all") this.#sources = sources ? new Set([...this.#sources, ...sources]) : "all";
  }

  lacks = ({ series }: PlacedSeries) => this.#sources !== "all" && !this.#sources.has(series.source);
}

/**
 * Joins the windows of one answer to the readings on either side of them. Most of those are in the panes that the answer
 * reads anyway. The rest lie outside its range, or in panes still to come, and are looked for only when they are needed.
 */
export class SeriesFollower {
  readonly #aggregation: Aggregation;
  readonly #from: number;
  /** All before the last window's start. */
  readonly #earlier: Outline;
  #heldUntil = -never;
  readonly #exhaustedBack = new Exhausted();
  /** The panes from there on, oldest first. */
  #panes: ScannedPane[] = [];
  /** What has been found of the time after those panes, which begins at `from`. */
  #beyond: { from: number; outline: Outline; exhausted: Exhausted };
  #now = never;
  /** On a manual clock. The rendezvous may not have heard of the newest readings yet, so the scan's count too. */
  #nowIsNewest = false;

  private constructor(aggregation: Aggregation, from: number) {
    this.#aggregation = aggregation;
    this.#from = from;
    this.#earlier = new Outline(aggregation.plan);
    this.#beyond = { from, outline: new Outline(aggregation.plan), exhausted: new Exhausted() };
  }

  /** For windows that start at `from` or later. */
  static async open(aggregation: Aggregation, from: number): Promise<SeriesFollower> {
    const follower = new SeriesFollower(aggregation, from);
    const maxGapMs = maxGapOf(aggregation.plan);
    if (maxGapMs === 0) return follower;
    const { caller, directory } = aggregation.reader;
    follower.#nowIsNewest = tuningOf(directory.settings).clock === "manual";
    follower.#now = follower.#nowIsNewest
      ? Math.max(directory.lateBefore, (await askRendezvous(caller, directory, "describe", {})).tally.newest)
      : caller.now();
    await follower.#scan(follower.#earlier, { from: from - maxGapMs, to: from }, undefined);
    follower.#heldUntil = follower.#earlier.heldUntil;
    return follower;
  }

  /** Give it each part of the scan before placing the windows that end in that part. */
  add(panes: ScannedPane[], through: number): void {
    const { plan } = this.#aggregation;
    this.#panes = this.#panes.concat(panes);
    this.#beyond = { from: through, outline: new Outline(plan), exhausted: new Exhausted() };
    if (this.#nowIsNewest) this.#now = Math.max(this.#now, panes.at(-1)?.start ?? -never);
  }

  /** Whether a value from before this time may hold into it. The times of successive calls must not fall. */
  holdsInto(start: number): boolean {
    this.#advanceTo(start);
    return start < Math.min(this.#heldUntil, this.#now, holdingEndOf(this.#aggregation.plan));
  }

  /** The starts of successive windows must not fall. */
  async place(partial: PartialAggregate, span: TimeSpan): Promise<PlacedWindow> {
    const { plan, meter } = this.#aggregation;
    this.#advanceTo(span.from);
    const groups = seriesGroupsOf(plan, partial);
    for (const { series } of this.#nowIsNewest ? seriesIn(groups) : []) this.#now = Math.max(this.#now, series.newest);
    if (this.#lackingEarlier(groups).length > 0) await this.#searchBack(groups);
    const drops = endingInDrop(groups, this.#earlier);
    const later = drops.length > 0 ? await this.#searchOn(drops, span.to) : undefined;
    meter.spend((partial.weight + (maxGapOf(plan) > 0 ? this.#earlier.weight : 0)) * stepsPerByte);
    return new PlacedWindow(plan, partial, { span, now: this.#now, earlier: this.#earlier, later });
  }

  #advanceTo(start: number): void {
    const { plan, meter } = this.#aggregation;
    while (this.#panes[0] && this.#panes[0].start < start) {
      const partial = decodeMetered(this.#panes.shift()!.partial, meter);
      this.#earlier.addPane(partial);
      if (maxGapOf(plan) > 0) this.#heldUntil = Math.max(this.#heldUntil, new Outline(plan).addPane(partial).heldUntil);
    }
  }

  #lackingEarlier(groups: SeriesGroup[]): PlacedSeries[] {
    if (this.#from <= earliestMs) return [];
    return lackingEarlier(groups, this.#earlier, earliestMs).filter(this.#exhaustedBack.lacks);
  }

  /** One search serves all the panes at hand, since each try may read the same files. */
  async #searchBack(groups: SeriesGroup[]): Promise<void> {
    const { plan, meter } = this.#aggregation;
    const coming = new Outline(plan);
    for (const { partial } of this.#panes) coming.addPane(decodeMetered(partial, meter));
    const wanted = [...groups, ...coming.groups];
    for (let [to, reachMs]: [number, number] = [this.#from, search.firstMs]; ; reachMs *= search.growth) {
      const sources = sourcesOf(this.#lackingEarlier(wanted));
      if (sources?.length === 0) return;
      if (to <= earliestMs) return this.#exhaustedBack.add(sources);
      await this.#scan(this.#earlier, { from: to - reachMs, to }, sources);
      to -= reachMs;
    }
  }

  /** An outline of the time from `end` on, with the next reading of each of these series that has one. */
  async #searchOn(drops: PlacedSeries[], end: number): Promise<Outline> {
    const { plan, meter } = this.#aggregation;
    const later = new Outline(plan);
    const lacking = () => drops.filter((placed) => !later.find(placed));
    for (const { start, partial } of this.#panes) {
      if (start >= end) later.addPane(decodeMetered(partial, meter));
      if (start >= end && lacking().length === 0) return later;
    }
    const { outline, exhausted } = this.#beyond;
    for (let [from, reachMs]: [number, number] = [this.#beyond.from, search.firstMs]; ; reachMs *= search.growth) {
      later.add(outline);
      const unfound = lacking().filter(exhausted.lacks);
      if (unfound.length === 0) return later;
      if (from >= latestMs) exhausted.add(sourcesOf(unfound));
      else await this.#scan(outline, { from, to: from + reachMs }, sourcesOf(unfound));
      from += reachMs;
    }
  }

  async #scan(into: Outline, { from, to }: TimeSpan, sources: string[] | undefined): Promise<void> {
    const { view, sql, meter } = this.#aggregation;
    const span = { from: Math.max(earliestMs, from), to: Math.min(latestMs, to) };
    const folding = { sql, form: "outline", sources, groupsMax: limits.groupsMax, order: "asc" } as const;
    for await (const { panes } of view.panes(folding, span))
      for (const { partial } of panes) into.addPane(decodeMetered(partial, meter));
  }
}

/** Undefined if they are so many that it is as well to read every source. */
function sourcesOf(placed: PlacedSeries[]): string[] | undefined {
  const sources = new Set(placed.map(({ series }) => series.source));
  return sources.size > search.sourcesMax ? undefined : [...sources];
}
