import type { Batch } from "../../../core/batch/batch.ts";
import { getOrCreate } from "../../../core/lists.ts";
import { noCounts } from "../../../core/protocol/data/parcel.ts";
import type { Value } from "../../../core/protocol/data/reading.ts";
import { besides, compareSourceRecords, type SourceRecord } from "../../../core/protocol/data/sources.ts";
import { limits, sizes } from "../../../core/protocol/limits.ts";
import { Verdict } from "../../../core/protocol/messages/messages.ts";
import type { SourceRange } from "../../../core/protocol/messages/scanner.ts";
import type { Directory } from "../../../core/protocol/metadata/directory.ts";
import { shapesOf } from "../../../core/state/shapes.ts";
import { charactersOfValue, newestValuesIn } from "../../../core/state/values.ts";
import { bucketOf, slotOf } from "../../../core/tree/slots.ts";
import { sourceIndexOf } from "../../../ingest/source-index.ts";
import { explainVerdict } from "../../../ingest/verdicts.ts";
import { Cache } from "../../../runtime/cache/cache.ts";
import { weigh } from "../../../runtime/cache/weight.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import type { LogEntry } from "../log/log.ts";
import { newestIn, SourcePages } from "./source-pages.ts";

/** One page of a listing scans at most this many records, however few of them match. */
const scannedMax = 50_000;

/** The change to a source's record since the last flush. Its newest reading stays in its batch until it is needed. */
interface Change extends Omit<SourceRecord, "lastReading"> {
  newest: Place | null;
  /** By shape, the newest of its readings that had other fields than one that came before or after. */
  others: Map<number, Place> | null;
}

interface Place {
  batch: Batch;
  row: number;
  time: number;
  shape: number;
}

/** Tracks each source's counts, last reading and last problem. Unflushed changes can be rebuilt from the log. */
export class SourceTracker {
  readonly pages: SourcePages;
  /** By region, then by id. */
  readonly #changes = new Map<string, Map<string, Change>>();
  /** `#changes` in order, cached between the pages of a listing. */
  #sorted: Change[] | undefined;
  /** By id, the newest time in a source's stored records. Only sources that have sent old readings are here. */
  #storedNewest: Cache<number> | undefined;
  readonly #dropped: (newest: number) => void;

  /** `dropped` is told when records are dropped for good, with the time of their newest reading. */
  constructor(records: Records, dropped: (newest: number) => void) {
    this.pages = new SourcePages(records, dropped);
    this.#dropped = dropped;
  }

  record({ batch, verdicts, region, rejections, acceptedAt }: LogEntry, directory: Directory): void {
    const inRegion = getOrCreate(this.#changes, region, () => new Map<string, Change>());
    const changeOf = (id: string, bucket: number) => {
      const change = inRegion.get(id) ?? {
        id,
        slot: slotOf(region, bucket),
        lastSeen: null,
        newest: null,
        others: null,
        counts: noCounts(),

        lastProblem: null,
      };
      inRegion.set(id, change);
      this.#sorted = undefined;
      return change;
    };
    for (const { source, count, code, message } of rejections) {
      if (source === null) continue;
      const change = changeOf(source, bucketOf(source));
      change.counts.rejected += count;
      change.lastProblem = { time: acceptedAt, code, message };
    }
    if (!batch) return;

    const { sources, sourceOfRow } = sourceIndexOf(batch);
    const changes = sources.map(({ id, bucket }) => changeOf(id, bucket));
    const shapes = shapesOf(batch);
    const problemRows = new Map<Change, number>();
    for (let row = 0; row < batch.count; row++) {
      const change = changes[sourceOfRow[row]!]!;
      const verdict = verdicts[row];
      if (verdict === Verdict.accepted || verdict === Verdict.unsure) {
        const time = batch.times[row]!;
        if (verdict === Verdict.accepted) change.counts.accepted++;
        change.lastSeen = acceptedAt;
        const shape = typeof shapes === "number" ? shapes : shapes[row]!;
        change.newest ??= { batch, row, time, shape };
        if (shape !== change.newest.shape) addShape(change, { batch, row, time, shape });
        if (time < change.newest.time) continue;
        change.newest.batch = batch;
        change.newest.row = row;
        change.newest.time = time;
      } else if (verdict === Verdict.duplicate) change.counts.duplicate++;
      else {
        change.counts[verdict === Verdict.late ? "late" : "rejected"]++;
        problemRows.set(change, row);
      }
    }
    for (const [change, row] of problemRows) {
      const problem = explainVerdict(verdicts[row]!, batch.times[row]!, acceptedAt, directory);
      change.lastProblem = { time: acceptedAt, ...problem };
    }
  }

  /** The time of each source's newest reading in any region, or -Infinity if no record has one. */
  newestOf(ids: ReadonlySet<string>): Map<string, number> {
    const newest = this.#storedNewestOf(ids);
    for (const inRegion of this.#changes.values()) {
      for (const id of ids) {
        const time = inRegion.get(id)?.newest?.time;
        if (time !== undefined && time > newest.get(id)!) newest.set(id, time);
      }
    }
    return newest;
  }

  /** Merges records, or changes to them, into the stored ones. */
  append(records: SourceRecord[]): void {
    this.pages.append(records);
    const cache = this.#storedNewest;
    if (!cache) return;
    for (const record of records) {
      const cached = cache.get(record.id);
      if (cached !== undefined && newestIn(record) > cached)
        cache.set(record.id, newestIn(record), weigh(record.id, 0));
    }
  }

  /** Call `flush` first. */
  forget(id: string): void {
    this.#dropped(this.newestOf(new Set([id])).get(id)!);
    this.pages.compact((record) => record.id !== id);
    this.#storedNewest?.delete(id);
  }

  flush(): void {
    this.append([...this.#recent("")]);
    this.#changes.clear();
    this.#sorted = undefined;
  }

  /** The caller must finish iterating before any await. */
  all(): Iterable<SourceRecord> {
    return this.pages.read("", this.#recent(""));
  }

  /** One page of a listing. `through` is the last id scanned, if more follow. One source's records share a page. */
  page(
    { from, limit }: SourceRange,
    wanted: (record: SourceRecord) => boolean,
  ): { records: SourceRecord[]; through: string | null } {
    const records: SourceRecord[] = [];
    let [scanned, characters, lastId] = [0, 0, ""];
    for (const record of this.pages.read(from, this.#recent(from))) {
      const full = records.length >= limit || characters >= sizes.rowBytes || scanned++ >= scannedMax;
      if (full && record.id !== lastId) return { records, through: lastId };
      lastId = record.id;
      if (!wanted(record)) continue;
      // It is whole, and must not end the doubts of the same source's records in other regions.
      records.push(record.resolves === undefined ? record : { ...record, resolves: undefined });
      characters += JSON.stringify(record).length;
    }
    return { records, through: null };
  }

  /** The wanted records from the id `start` on. Each page is read when it is asked for; `next` is null on the last. */
  *allPages(start: string | null, wanted: (record: SourceRecord) => boolean) {
    for (let next = start; next !== null; ) {
      const { records, through } = this.page({ from: next, limit: Number.POSITIVE_INFINITY }, wanted);
      next = through === null ? null : `${through}\0`;
      yield { records, next };
    }
  }

  #storedNewestOf(ids: ReadonlySet<string>): Map<string, number> {
    this.#storedNewest ??= new Cache();
    const newest = new Map<string, number>();
    const missing = new Set<string>();
    for (const id of ids) {
      const cached = this.#storedNewest.get(id);
      if (cached === undefined) missing.add(id);
      newest.set(id, cached ?? Number.NEGATIVE_INFINITY);
    }
    if (missing.size === 0) return newest;
    for (const record of this.pages.find(missing))
      newest.set(record.id, Math.max(newest.get(record.id)!, newestIn(record)));
    for (const id of missing) this.#storedNewest.set(id, newest.get(id)!, weigh(id, 0));
    return newest;
  }

  *#recent(from: string): Generator<SourceRecord> {
    this.#sorted ??= [...this.#changes.values()]
      .flatMap((inRegion) => [...inRegion.values()])
      .sort(compareSourceRecords);
    for (const recent of this.#sorted) {
      if (recent.id < from) continue;
      const { newest, others, ...change } = recent;
      const lastReading = newest && { time: newest.time, ...abridged(newest.batch.entries(newest.row)) };
      const values = others && newestValuesIn(others.values());
      const { earlier, doubt } = values ? besides(lastReading, values) : { earlier: [], doubt: undefined };
      yield { ...change, lastReading, earlier, doubt: lastReading?.cut ? lastReading.time : doubt };
    }
  }
}

/** Notes a reading whose fields are not those of the newest so far. */
function addShape(change: Change, place: Place): void {
  const older = place.time < change.newest!.time ? place : change.newest!;
  if (older !== place) change.newest = place;
  change.others ??= new Map();
  if (older.time >= (change.others.get(older.shape)?.time ?? older.time)) change.others.set(older.shape, older);
}

function abridged(all: [name: string, value: Value][]): { fields: typeof all; cut?: true } {
  let room: number = limits.lastReadingCharactersMax;
  const fields = all.filter(([name, value]) => {
    const characters = charactersOfValue(name, value);
    if (characters > room) return false;
    room -= characters;
    return true;
  });
  return fields.length < all.length ? { fields, cut: true } : { fields };
}
