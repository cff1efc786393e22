import type { TimeSpan } from "../../../core/archive/spans.ts";
import { hullOf } from "../../../core/archive/spans.ts";
import { keyReachMs, Marks } from "../../../core/dedupe/marks.ts";
import { getOrCreate } from "../../../core/lists.ts";
import type { MarksState, RangeMarks } from "../../../core/protocol/data/marks.ts";
import { never } from "../../../core/protocol/time.ts";
import { isDeposed, type Tree } from "../../../core/tree/tree.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import type { KeyMarksState } from "./key-marks.ts";
import { KeyMarks } from "./key-marks.ts";
import type { RepeatWatchState, Suspicion } from "./repeat-watch.ts";
import { RepeatWatch } from "./repeat-watch.ts";

const stretchesMax = 16;

/** The times of the readings in a leaf's log, from the end of the stretch before up to a sequence. */
interface Stretch {
  through: number;
  span: TimeSpan;
}

export interface StreamMarksState {
  all: MarksState;
  leaves: [leaf: number, marks: MarksState, stretches: Stretch[]][];
  keys: KeyMarksState;
  repeats: RepeatWatchState;
}

/** What a leaf has shipped and may not have archived. Only that leaf has those readings. */
interface Account {
  marks: Marks;
  stretches: Stretch[];
}

/**
 * The marks that parcels have brought. Those of the whole stream are what a leaf starts with when it takes over: they
 * outlast the leaves that sent them, since slots change hands. Those of each leaf say what settling cannot decide while
 * that leaf is away.
 */
export class StreamMarks {
  readonly #all: Marks;
  readonly #accounts: Map<number, Account>;
  readonly #keys: KeyMarks;
  readonly #repeats: RepeatWatch;

  constructor(records: Records, state: StreamMarksState | undefined) {
    this.#all = new Marks(state?.all);
    this.#accounts = new Map(
      state?.leaves.map(([leaf, marks, stretches]) => [leaf, { marks: new Marks(marks), stretches }]),
    );
    this.#keys = new KeyMarks(records, state?.keys);
    this.#repeats = new RepeatWatch(state?.repeats);
  }

  /** Covers every reading that has been applied, and every unsure one that has been reported. */
  get all(): MarksState {
    return { ...this.#all.state, keys: this.#keys.hashes() };
  }

  get suspected(): RepeatWatchState["suspected"] {
    return this.#repeats.suspected;
  }

  /** Returns why the range may repeat a reading from another region, if it may. */
  add(leaf: number, through: number, range: RangeMarks, now: number): Suspicion[] {
    if (!range.span) return [];
    const account = this.#accountOf(leaf);
    account.stretches.push({ through, span: range.span });
    for (const marks of [this.#all, account.marks]) marks.addTimes(range);
    const suspicions: Suspicion[] = this.#repeats.add(range) ? ["times"] : [];
    this.#keys.add(leaf, range.keys, now);
    if (!range.shared) return [];
    if (range.keys.length > 0 && this.#repeats.hasSeveralRegions && this.#keys.seenElsewhere(range.keys))
      suspicions.push("keys");
    return suspicions;
  }

  /**
   * For readings that an earlier release shipped by `now`, with no marks: any source may have had any of these times.
   */
  addUnmarked(leaf: number, through: number, span: TimeSpan | null, now: number): void {
    if (!span) return;
    const account = this.#accountOf(leaf);
    account.stretches.push({ through, span });
    for (const marks of [this.#all, account.marks]) marks.merge({ floor: span.to, buckets: [], sources: [] });
    this.#keys.state.anyUntil = Math.max(this.#keys.state.anyUntil, now + keyReachMs);
  }

  /** Holds the times of a leaf's readings after the sequence `indexed`. */
  spanAfter(leaf: number, indexed: number): TimeSpan | null {
    const stretches = this.#accounts.get(leaf)?.stretches ?? [];
    return hullOf(stretches.filter(({ through }) => through > indexed).map(({ span }) => span));
  }

  /** A test of whether a leaf's log after `indexed` may hold a reading. Null if it holds none. */
  holderAfter(leaf: number, indexed: number): Marks["covers"] | null {
    const span = this.spanAfter(leaf, indexed);
    if (!span) return null;
    const marks = new Marks({ ...this.#accountOf(leaf).marks.state, keys: this.#keys.hashes(leaf) });
    return (batch, row, key) =>
      batch.times[row]! >= span.from - (batch.stamped[row] ? keyReachMs : 0) && marks.covers(batch, row, key);
  }

  dropRetired(retired: (leaf: number) => boolean): void {
    for (const leaf of this.#accounts.keys()) if (retired(leaf)) this.#accounts.delete(leaf);
  }

  /** Frees what the archive has made needless, and returns the state to store. */
  checkpoint(now: number, tree: Tree, indexedOf: (leaf: number) => number): StreamMarksState {
    this.#all.tidy(now);
    this.#keys.checkpoint(now, (leaf) => isDeposed(tree, leaf));
    for (const [leaf, account] of this.#accounts) {
      const span = this.spanAfter(leaf, indexedOf(leaf));
      if (!span) this.#accounts.delete(leaf);
      account.marks.dropBefore(span?.from ?? never);
      account.stretches = fewer(account.stretches.filter(({ through }) => through > indexedOf(leaf)));
    }
    return {
      all: this.#all.state,
      leaves: Array.from(this.#accounts, ([leaf, { marks, stretches }]) => [leaf, marks.state, stretches]),
      keys: this.#keys.state,
      repeats: this.#repeats.state,
    };
  }

  #accountOf(leaf: number): Account {
    return getOrCreate(this.#accounts, leaf, () => ({ marks: new Marks(), stretches: [] }));
  }
}

/** Joins neighbours until there are few enough. */
function fewer(stretches: Stretch[]): Stretch[] {
  if (stretches.length <= stretchesMax) return stretches;
  const pairs = Array.from({ length: Math.ceil(stretches.length / 2) }, (_, index) =>
    stretches.slice(2 * index, 2 * index + 2),
  );
  return fewer(pairs.map((pair) => ({ through: pair.at(-1)!.through, span: hullOf(pair.map(({ span }) => span))! })));
}
