import { append } from "../../../core/lists.ts";
import { digest } from "../../../core/protocol/hash.ts";
import { never } from "../../../core/protocol/time.ts";
import type { StepMeter } from "../../../core/sql/cost.ts";
import type { Json } from "../../../core/sql/plan/plan.ts";
import { Cache } from "../../../runtime/cache/cache.ts";
import { between, numberEnding, sortable, under } from "../../../runtime/storage/keys.ts";
import type { Records } from "../../../runtime/storage/records.ts";

const prefix = "lag/";
const windowPrefix = `${prefix}window/`;
/** Roughly, what the store takes for a record beside its text. */
const recordBytes = 80;
const steps = { row: 10, lookup: 100 } as const;

/** What LAG needs of one input window. */
export interface LaggedWindow {
  revision: number;
  complete: boolean;
  cameAt: number;
  /** The lagged columns of each group's row. */
  rows: ReadonlyMap<string, readonly Json[]>;
}

type Stored = Omit<LaggedWindow, "rows"> & { json: string };
type Direction = "earlier" | "later";

/** A group's row that is `rank` of its rows away from where a walk began. */
export interface Step {
  group: string;
  rank: number;
  start: number;
  window: LaggedWindow;
}

/**
 * Stores input windows so that a group's neighbouring rows are found without a scan. A window is one record. Where a
 * group has a row in one stored window and none in the next, or the reverse, a key under the group marks that row. So
 * groups that report steadily cost no write of their own, and a gap of any length is crossed with one lookup.
 */
export class LagIndex {
  readonly #records: Records;
  readonly #size: { bytes: number };
  readonly #parsed = new Cache<{ window: LaggedWindow; characters: number }>();

  /** Keeps `size.bytes` up to date. */
  constructor(records: Records, size: { bytes: number }) {
    this.#records = records;
    this.#size = size;
  }

  static erase(records: Records): void {
    records.deleteRange(under(prefix));
  }

  get firstStart(): number | undefined {
    return this.#nearest(windowPrefix, -never, "later");
  }

  get lastStart(): number | undefined {
    return this.#nearest(windowPrefix, never, "earlier");
  }

  get(start: number): LaggedWindow | undefined {
    return this.#read(start)?.window;
  }

  /** Adds, replaces or, with no `window`, deletes one. */
  set(start: number, window: LaggedWindow | undefined): void {
    const [before, after] = (["earlier", "later"] as const).map((side) => this.#nearest(windowPrefix, start, side));
    const marksAround = (middle: LaggedWindow | undefined) => {
      const run = [before, middle && start, after].filter((each) => each !== undefined);
      const sides = run.map((at) => ({ at, rows: (at === start ? middle : this.get(at))!.rows }));
      return new Set(sides.slice(1).flatMap((later, index) => marksBetween(sides[index]!, later)));
    };
    const held = this.#read(start);
    const [old, fresh] = [marksAround(held?.window), marksAround(window)];
    for (const key of old) if (!fresh.has(key)) this.#records.delete(key);
    for (const key of fresh) if (!old.has(key)) this.#records.put(key, 0);
    this.#size.bytes += (fresh.size - old.size) * recordBytes - (held ? held.characters + recordBytes : 0);

    const key = windowPrefix + sortable(start);
    this.#parsed.delete(key);
    if (!window) {
      this.#records.delete(key);
      return;
    }
    const { rows, ...heading } = window;
    const json = JSON.stringify([...rows]);
    this.#records.put(key, { ...heading, json } satisfies Stored);
    this.#size.bytes += json.length + recordBytes;
  }

  clear(): void {
    LagIndex.erase(this.#records);
    this.#parsed.clear();
  }

  /** Gives up to `depth` rows of each group on one side of `from`, the nearest first. Each window is read once. */
  *walk(from: number, groups: Iterable<string>, side: Direction, depth: number, meter: StepMeter): Generator<Step> {
    const waiting = new Map<number, { group: string; rank: number }[]>();
    const advance = (at: number, walkers: readonly { group: string; rank: number }[]) => {
      const next = walkers.length > 0 ? this.#nearest(windowPrefix, at, side) : undefined;
      if (next === undefined) return;
      const { window, characters } = this.#read(next)!;
      meter.spend(characters + steps.lookup);
      for (const { group, rank } of walkers) {
        const isNext = window.rows.has(group);
        meter.spend(isNext ? steps.row : steps.lookup);
        const start = isNext ? next : this.#nearest(markPrefix(side, group), next, side);
        if (start !== undefined) append(waiting, start, { group, rank: rank + 1 });
      }
    };
    const first = [...groups].map((group) => ({ group, rank: 0 }));
    advance(from, first);
    while (waiting.size > 0) {
      meter.spend(waiting.size);
      const start = [...waiting.keys()].reduce((left, right) => Math[side === "earlier" ? "max" : "min"](left, right));
      const [walkers, window] = [waiting.get(start)!, this.get(start)!];
      waiting.delete(start);
      for (const walker of walkers) yield { ...walker, start, window };
      const unfinished = walkers.filter(({ rank }) => rank < depth);
      advance(start, unfinished);
    }
  }

  #nearest(keys: string, start: number, side: Direction): number | undefined {
    const key =
      side === "earlier"
        ? this.#records.last(between(keys, -never, start))
        : this.#records.first(between(keys, start + 1, never));
    return key === undefined ? undefined : numberEnding(key);
  }

  #read(start: number) {
    const key = windowPrefix + sortable(start);
    const cached = this.#parsed.get(key);
    const stored = cached ? undefined : this.#records.get<Stored>(key);
    if (!stored) return cached;
    const { json, ...heading } = stored;
    const window: LaggedWindow = { ...heading, rows: new Map(JSON.parse(json)) };
    const parsed = { window, characters: json.length };
    this.#parsed.set(key, parsed, 2 * json.length + 128 * (window.rows.size + 1));
    return parsed;
  }
}

/** The marks that a walk towards `side` finds: the last rows before gaps, or the first after them. */
const markPrefix = (side: Direction, group: string) => `${prefix}${side}/${digest(group)}/`;

type Side = { at: number; rows: LaggedWindow["rows"] };

function marksBetween(earlier: Side, later: Side): string[] {
  const only = (side: Direction, { at, rows }: Side, other: Side) =>
    [...rows.keys()].filter((group) => !other.rows.has(group)).map((group) => markPrefix(side, group) + sortable(at));
  return [...only("earlier", earlier, later), ...only("later", later, earlier)];
}
