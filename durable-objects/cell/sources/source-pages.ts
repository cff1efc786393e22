import { compareSourceRecords, mergeSourceRecords, type SourceRecord } from "../../../core/protocol/data/sources.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { Cache } from "../../../runtime/cache/cache.ts";
import { weigh } from "../../../runtime/cache/weight.ts";
import { sortable } from "../../../runtime/storage/keys.ts";
import type { Records } from "../../../runtime/storage/records.ts";

const indexKey = "sources/index";
const pagePrefix = "sources/page/";
/** A page is billed the same at any size, but a read holds one page of each run in memory. */
const pageCharacters = 256 * 1024;
/** This many runs of similar size are merged into one. */
const runsPerMerge = 8;

interface Run {
  /** Each page's key, and the id of its last source. */
  pages: [key: string, lastId: string][];
  characters: number;
}

interface Index {
  /** Oldest first. */
  runs: Run[];
  nextPage: number;
  /** Records have been dropped for lack of room. */
  overflowed?: true;
  /** Counts the deletions of readings. */
  deletions?: number;
}

/**
 * Source records in storage, as a small LSM tree: sorted runs that are read together, and merged as they pile up. With
 * a row for each source, a fleet of sensors that seldom report would cost a write for each reading.
 */
export class SourcePages {
  readonly #records: Records;
  /** The last page read of each run, by run index, where a listing resumes. Keys are never reused, so none is stale. */
  readonly #open = new Cache<{ key: string; page: SourceRecord[] }>();
  readonly #dropped: (newest: number) => void;

  /** `dropped` is told when records are dropped for lack of room, with the time of their newest reading. */
  constructor(records: Records, dropped: (newest: number) => void = () => {}) {
    this.#records = records;
    this.#dropped = dropped;
  }

  /** Whether records may have been dropped. An earlier release did not note that, but left the oldest run full. */
  get overflowed(): boolean {
    const { overflowed, runs } = this.#index;
    return overflowed ?? (runs[0]?.characters ?? 0) > 0.99 * limits.sourceCharactersMax;
  }

  get deletions(): number {
    return this.#index.deletions ?? 0;
  }

  countDeletion(): void {
    this.#records.put(indexKey, { ...this.#index, deletions: this.deletions + 1 });
  }

  append(changes: SourceRecord[]): void {
    if (changes.length === 0) return;
    const index = this.#index;
    const { runs } = index;
    this.#open.clear();
    runs.push(this.#write(index, changes.toSorted(compareSourceRecords)));
    let from = runs.length - 1;
    for (let newer = runs[from]!.characters; from > 0 && runs[from - 1]!.characters <= 2 * newer; )
      newer += runs[--from]!.characters;
    if (runs.length - from >= runsPerMerge) this.#merge(index, from, () => true);
    else if (runs.length > 4 * runsPerMerge) this.#merge(index, 1, () => true);
    this.#records.put(indexKey, index);
  }

  /**
   * The records in order from the id `from`, merged with the `newer` changes, which must be sorted and start there too.
   * The caller must finish iterating before any await.
   */
  *read(from: string, newer: Iterator<SourceRecord, unknown> = [].values()): Generator<SourceRecord> {
    for (const [record] of mergeRuns([...this.#index.runs.map((run, place) => this.#walk(run, from, place)), newer]))
      yield record;
  }

  /** The unmerged records of these sources, in no order. It reads only the pages that could hold one. */
  *find(ids: ReadonlySet<string>): Generator<SourceRecord> {
    const sorted = [...ids].sort();
    for (const { pages } of this.#index.runs) {
      let next = 0;
      for (const [key, lastId] of pages) {
        if (next === sorted.length || sorted[next]! > lastId) continue;
        yield* this.#records.get<SourceRecord[]>(key)!.filter(({ id }) => ids.has(id));
        // The records of the page's last source may go on in the next page.
        while (next < sorted.length && sorted[next]! < lastId) next++;
      }
    }
  }

  /**
   * Merges all runs once the newer ones total 1.5 times the oldest, and enough to be worth the writes. A steady fleet's
   * runs are all about one size, so a factor of 1 would be passed or missed by chance.
   */
  tidy(): void {
    const [oldest, ...newer] = this.#index.runs;
    const characters = newer.reduce((sum, run) => sum + run.characters, 0);
    if (oldest && characters >= Math.max(1.5 * oldest.characters, pageCharacters)) this.compact(() => true);
  }

  /** Merges all runs into one, with only the records that pass `keeps`, each as `revise` gives it. */
  compact(keeps: (record: SourceRecord) => boolean, revise?: (record: SourceRecord) => SourceRecord): void {
    const index = this.#index;
    if (index.runs.length === 0) return;
    this.#merge(index, 0, keeps, revise);
    this.#records.put(indexKey, index);
  }

  /** Merges the runs from index `from` on. Once the oldest run is full, sources that are new to it are dropped. */
  #merge(
    index: Index,
    from: number,
    keeps: (record: SourceRecord) => boolean,
    revise = (record: SourceRecord) => record,
  ): void {
    const old = index.runs.splice(from);
    let room = from === 0 ? limits.sourceCharactersMax - old[0]!.characters : Number.POSITIVE_INFINITY;
    let droppedNewest = Number.NEGATIVE_INFINITY;
    function* kept(records: Iterable<[SourceRecord, number]>): Generator<SourceRecord> {
      for (const [record, oldestRun] of records) {
        if (!keeps(record)) continue;
        if (oldestRun > 0 && from === 0) room -= JSON.stringify(record).length;
        if (oldestRun === 0 || room >= 0) yield revise(record);
        else droppedNewest = Math.max(droppedNewest, newestIn(record));
      }
    }
    index.runs.push(this.#write(index, kept(mergeRuns(old.map((run) => this.#walk(run, ""))))));
    for (const [key] of old.flatMap(({ pages }) => pages)) this.#records.delete(key);
    if (Number.isFinite(droppedNewest)) index.overflowed = true;
    this.#dropped(droppedNewest);
  }

  #write(index: Index, records: Iterable<SourceRecord>): Run {
    const run: Run = { pages: [], characters: 0 };
    let page: SourceRecord[] = [];
    let pageEnd = pageCharacters;
    const writePage = () => {
      const key = pagePrefix + sortable(index.nextPage++);
      this.#records.add(key, page);
      run.pages.push([key, page.at(-1)!.id]);
      [page, pageEnd] = [[], run.characters + pageCharacters];
    };
    for (const record of records) {
      page.push(record);
      run.characters += JSON.stringify(record).length;
      if (run.characters >= pageEnd) writePage();
    }
    if (page.length > 0) writePage();
    return run;
  }

  *#walk({ pages }: Run, from: string, place?: number): Generator<SourceRecord> {
    for (const [key, lastId] of pages) {
      if (lastId < from) continue;
      const open = place === undefined ? undefined : this.#open.get(`${place}`);
      const page = open?.key === key ? open.page : this.#records.get<SourceRecord[]>(key)!;
      if (place !== undefined && page !== open?.page) this.#open.set(`${place}`, { key, page }, weigh(key, page));
      yield* page.filter(({ id }) => id >= from);
    }
  }

  get #index(): Index {
    return this.#records.get<Index>(indexKey) ?? { runs: [], nextPage: 0 };
  }
}

/** The time of a record's newest reading, or -Infinity. */
export const newestIn = ({ lastReading }: SourceRecord) => lastReading?.time ?? Number.NEGATIVE_INFINITY;

/** Merges sorted runs, given oldest first. Yields each merged record with the index of the oldest run that has it. */
function* mergeRuns(runs: Iterator<SourceRecord, unknown>[]): Generator<[record: SourceRecord, oldestRun: number]> {
  const advance = (run: number) => runs[run]!.next().value as SourceRecord | undefined;
  const heads = runs.map((_, run) => advance(run));
  for (;;) {
    const least = heads.reduce(
      (best, head, run) => (head && (best < 0 || compareSourceRecords(head, heads[best]!) < 0) ? run : best),
      -1,
    );
    const first = heads[least];
    if (!first) return;
    let record: SourceRecord | undefined;
    for (let run = least; run < runs.length; run++) {
      for (; heads[run] && compareSourceRecords(heads[run]!, first) === 0; heads[run] = advance(run))
        record = mergeSourceRecords(record, heads[run]!);
    }
    yield [record!, least];
  }
}
