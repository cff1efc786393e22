import type { Input, Json, Summary, SummaryKind } from "../aggregates/aggregate.ts";
import type { TimeSpan } from "../archive/spans.ts";
import { earliestMs, never } from "../protocol/time.ts";
import { Mark } from "./points.ts";
import type { Rule } from "./rules.ts";
import { type EncodedSeries, endPoints, Series } from "./series.ts";

/**
 * How much of each series a summary keeps. A `short` one is what queries use. One of `all` readings merges exactly in
 * any order, and one of `ends` is what a span of time must tell the windows on either side of it.
 */
export type Keeps = "short" | "all" | "ends";

/** A series is shortened past this many points: seldom while readings are added, and always before it is stored. */
const pointsMax = { adding: 512, kept: 12 } as const;

/** One window's place among the others, for one group and aggregate. */
export interface Neighbours {
  /** The window, cut short at the present. Values hold only within it. */
  readonly holding: TimeSpan;
  readonly earlier: SeriesSummary | undefined;
  readonly later: SeriesSummary | undefined;
}

const alone: Neighbours = { holding: { from: -never, to: never }, earlier: undefined, later: undefined };

export type SeriesTest = (series: Series, summary: SeriesSummary) => boolean;

type Encoded = [tangled: 0 | 1, lostThrough: number | null, baseMs: number, ...series: EncodedSeries[]];

/** The series of one group, by source. */
export abstract class SeriesSummary implements Summary {
  static readonly series = true;
  static readonly readsSource = true;
  abstract readonly rule: Rule;
  protected abstract readonly keeps: Keeps;
  /** 0 unless its values hold. */
  readonly maxGapMs: number;
  /** Most groups have one source, and a `Map` would double their size. */
  #first: Series | undefined;
  #others: Map<string, Series> | undefined;
  #tangled = false;
  #lostThrough: number | undefined;
  #totals: number[][] | undefined;
  #weight = 64;
  /** Readings have been added since the series were last put in order and weighed. */
  #untidy = false;

  constructor(maxGapMs: number) {
    this.maxGapMs = maxGapMs;
  }

  /** Whether readings came too far out of order to be counted. Its pane must then be made again from the archive. */
  get isTangled(): boolean {
    this.#tidy();
    return this.#tangled;
  }

  /** Set once it has been abandoned: the time of the newest reading that it has not kept. */
  get lostThrough(): number | undefined {
    return this.#lostThrough;
  }

  get weight(): number {
    return this.#weight;
  }

  get isEmpty(): boolean {
    return !this.#first;
  }

  get(source: string): Series | undefined {
    return this.#first?.source === source ? this.#first : this.#others?.get(source);
  }

  all(): Series[] {
    return this.#first ? [this.#first, ...(this.#others?.values() ?? [])] : [];
  }

  add(input: Input, row: number): void {
    const timeMs = input.times[row]!;
    const value = input.value(row);
    if (this.rule.accepts?.(value) === false) return;
    if (this.#lostThrough !== undefined) {
      this.#lostThrough = Math.max(this.#lostThrough, timeMs);
      return;
    }
    const source = input.source(row);
    const known = this.get(source);
    const series = known ?? this.#put(new Series(source));
    series.add(timeMs, value, input.second && input.second.value(row) !== true ? Mark.muted : 0);
    this.#untidy = true;
    this.#weight += known ? 24 : series.weight;
    if (series.size <= pointsMax.adding || this.keeps === "all") return;
    this.#weight -= 24 * series.size;
    this.#shorten(series);
    this.#weight += 24 * series.size;
  }

  /** `other` may keep more of its series than this does. With `wanted`, only the series that pass it are taken. */
  merge(other: SeriesSummary, wanted?: SeriesTest): void {
    this.#tidy();
    other.#tidy();
    if (this.keeps !== "ends") this.#tangled ||= other.#tangled;
    if (this.#lostThrough !== undefined || other.#lostThrough !== undefined) {
      this.abandon();
      this.#lostThrough = Math.max(this.#lostThrough!, other.#newest);
      return;
    }
    for (const added of other.all()) {
      if (wanted && !wanted(added, other)) continue;
      const known = this.get(added.source);
      const series = known ?? this.#put(new Series(added.source));
      this.#weight -= known ? series.weight : 0;
      if (this.keeps === "ends") series.mergeEnds(added);
      else series.merge(added);
      this.#shorten(series);
      this.#weight += series.weight;
    }
  }

  abandon(): void {
    this.#lostThrough = this.#newest;
    this.#first = undefined;
    this.#others = undefined;
    this.#tangled = false;
    this.#weight = 64;
  }

  encode(): Json {
    this.#tidy();
    const baseMs = Math.floor(this.#first?.newest ?? 0);
    const encoded: Encoded = [this.#tangled ? 1 : 0, this.#lostThrough ?? null, baseMs];
    for (const series of this.all()) encoded.push(series.encode(baseMs));
    return encoded as Json;
  }

  restore(encoded: Json): void {
    const [tangled, lostThrough, baseMs, ...series] = encoded as Encoded;
    this.#tangled = tangled === 1;
    this.#lostThrough = lostThrough ?? undefined;
    for (const each of series) this.#weight += this.#put(Series.decode(each, baseMs)).weight;
  }

  /** A summary that is good only for its `totals`, which then take in the readings next to this one's. */
  among(neighbours: Neighbours): SeriesSummary {
    const placed = new (this.constructor as SummaryKind<SeriesSummary>)(this.maxGapMs);
    placed.#totals = this.#totalsAmong(neighbours);
    return placed;
  }

  /** The rule's totals for each series that has a reading here, or a value that holds into this time. */
  totals(): number[][] {
    return this.#totals ?? this.#totalsAmong(alone);
  }

  #totalsAmong({ holding: { from, to }, earlier, later }: Neighbours): number[][] {
    if (this.#lostThrough !== undefined) return [];
    const holding = { maxGapMs: this.maxGapMs, from, to };
    const held = this.maxGapMs > 0 ? (earlier?.all() ?? []).filter(({ source }) => !this.get(source)) : [];
    return [...this.all(), ...held.map(({ source }) => new Series(source))].map((series) =>
      series.totalsBetween(earlier?.get(series.source), later?.get(series.source), this.rule, holding),
    );
  }

  get #newest(): number {
    return this.all().reduce((time, { newest }) => Math.max(time, newest), this.#lostThrough ?? earliestMs);
  }

  #put(series: Series): Series {
    if (this.#first) {
      this.#others ??= new Map();
      this.#others.set(series.source, series);
    } else this.#first = series;
    return series;
  }

  #shorten(series: Series): void {
    if (this.keeps === "ends" && series.size > 2 * endPoints) series.keepEnds();
    if (this.keeps === "short" && series.size > pointsMax.kept) series.shorten(this.rule, this.maxGapMs);
    if (this.keeps !== "ends") this.#tangled ||= series.isTangled;
  }

  #tidy(): void {
    if (!this.#untidy) return;
    this.#untidy = false;
    this.#weight = 64;
    for (const series of this.all()) {
      this.#shorten(series);
      this.#weight += series.weight;
    }
  }
}

export interface SeriesKind extends SummaryKind<SeriesSummary> {
  readonly rule: Rule;
  /** The same kind, keeping more or less of each series. */
  readonly keeping: Record<Exclude<Keeps, "short">, SummaryKind<SeriesSummary>>;
}

interface SeriesKindOptions extends Pick<SummaryKind, "kind" | "takes"> {
  rule: Rule;
  holds?: true;
  /** Turns a form that an earlier release stored into today's. */
  upgrade?(encoded: Json): Json;
}

export function seriesKind({ kind, takes, rule, holds, upgrade }: SeriesKindOptions): SeriesKind {
  const keeping = (keeps: Keeps): SummaryKind<SeriesSummary> => {
    class Kind extends SeriesSummary {
      static readonly kind = keeps === "short" ? kind : `${kind} ${keeps}`;
      static readonly takes = takes;
      readonly rule = rule;
      protected readonly keeps = keeps;

      override restore(encoded: Json): void {
        super.restore(upgrade?.(encoded) ?? encoded);
      }
    }
    return Object.assign(Kind, holds && { holds });
  };
  return Object.assign(keeping("short"), { rule, keeping: { all: keeping("all"), ends: keeping("ends") } });
}

export const isSeriesKind = (kind: SummaryKind): kind is SeriesKind => "keeping" in kind;
