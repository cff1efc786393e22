import { acceptedRows } from "../../../core/archive/rows.ts";
import type { Batch } from "../../../core/batch/batch.ts";
import type { PackedIdentities } from "../../../core/protocol/messages/messages.ts";
import { sourceIndexOf } from "../../../ingest/source-index.ts";
import { Cache } from "../../../runtime/cache/cache.ts";
import { entryBytes } from "../../../runtime/cache/weight.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import type { Log } from "../log/log.ts";
import { IdentityList } from "./identity-list.ts";
import { IdentityPages, pageLengthMax } from "./identity-pages.ts";
import { IdentityTable } from "./identity-table.ts";

/** About how many identities go into, or are scanned for, one piece of a handover. */
const pieceLength = 65_536;
const flushedKey = "flushed";
const bucketShift = 22;
const belowBucket = (1 << bucketShift) - 1;

/**
 * A batch's identities. The top ten bits of each low word are replaced by the source's bucket, so that a handover can
 * select by bucket. With many sources this adds no collisions, since identities of different buckets never collide.
 */
export function identitiesIn(batch: Batch): IdentityList {
  const { sources, sourceOfRow } = sourceIndexOf(batch);
  const list = new IdentityList(batch.count);
  for (let row = 0; row < batch.count; row++) {
    const low = (sources[sourceOfRow[row]!]!.bucket << bucketShift) | (batch.identities[row * 2 + 1]! & belowBucket);
    list.push(Math.floor(batch.times[row]!), batch.identities[row * 2]!, low);
  }
  return list;
}

/** The identities in `buckets` that the log accepted after sequence `after`, in sorted pieces. */
export function* identitiesLogged(log: Log, after: number, buckets: ReadonlySet<number>): Generator<PackedIdentities> {
  const { last } = log;
  let piece = new IdentityList();
  for (const entry of log.after(after)) {
    if (entry.after >= last) break;
    const list = entry.batch ? identitiesIn(entry.batch) : piece;
    for (const row of acceptedRows(entry.verdicts)) if (buckets.has(bucketAt(list, row))) piece.pushFrom(list, row);
    if (piece.length < pieceLength) continue;
    yield packed(piece);
    piece = new IdentityList();
  }
  if (piece.length > 0) yield packed(piece);
}

const bucketAt = (list: IdentityList, index: number) => list.low(index) >>> bucketShift;
const packed = (list: IdentityList) => list.sorted(Number.NEGATIVE_INFINITY).packed(0, list.length);

/**
 * The identities of the readings that a leaf has accepted, by which it detects duplicates. Recent ones are in a hash
 * table, which can be rebuilt from the log. `flush` moves them to stored pages, so that the log can be trimmed.
 */
export class Identities {
  readonly #pages: IdentityPages;
  #recent = new IdentityTable();
  /** The table that was flushed last, kept because requests in flight overlap it in time. */
  readonly #flushed = new Cache<IdentityTable>();
  /** That table holds every stored identity after this time. */
  #flushedCoversAfter: number;

  constructor(records: Records) {
    this.#pages = new IdentityPages(records);
    this.#flushedCoversAfter = this.#pages.newest;
  }

  get recentCount(): number {
    return this.#recent.list.length;
  }

  /** No stored identity has a later time. */
  get newestStored(): number {
    return this.#pages.newest;
  }

  /** Whether there are so many that it is worth an alarm to drop them. */
  get many(): boolean {
    return this.recentCount > pageLengthMax || this.#pages.several;
  }

  has(list: IdentityList, index: number): boolean {
    return this.#recent.has(list, index) || this.#hasStored(list, index);
  }

  /** False if the identity was already known. */
  add(list: IdentityList, index: number): boolean {
    return !this.#hasStored(list, index) && this.#recent.add(list, index);
  }

  addRows(batch: Batch, rows: Uint16Array): void {
    const list = identitiesIn(batch);
    for (const row of rows) this.#recent.add(list, row);
  }

  /** The stored identities in `buckets`, in sorted pieces. The pages may change between two pieces. */
  *stored(buckets: ReadonlySet<number>): Generator<PackedIdentities> {
    let piece = new IdentityList();
    let looked = 0;
    for (const page of this.#pages.all()) {
      for (let index = 0; index < page.length; index++)
        if (buckets.has(bucketAt(page, index))) piece.pushFrom(page, index);
      looked += page.length;
      if (looked < pieceLength) continue;
      yield packed(piece);
      [piece, looked] = [new IdentityList(), 0];
    }
    if (piece.length > 0) yield packed(piece);
  }

  /** Stores a piece from another leaf's handover. */
  absorb(piece: PackedIdentities): void {
    this.#pages.insert(IdentityList.unpacked({ ...piece, bytes: piece.bytes.slice() }));
    this.#flushedCoversAfter = this.#pages.newest;
  }

  /** Moves the recent identities to pages. Identities from before `keepFrom` may be dropped. */
  flush(keepFrom: number): void {
    this.#pages.forget(keepFrom);
    this.#flushedCoversAfter = this.#pages.newest;
    this.#pages.insert(this.#recent.list.sorted(keepFrom));
    const spare = this.#flushed.get(flushedKey) ?? new IdentityTable();
    this.#flushed.set(flushedKey, this.#recent, entryBytes + this.#recent.byteLength);
    this.#recent = spare;
    this.#recent.clear();
  }

  #hasStored(list: IdentityList, index: number): boolean {
    const time = list.time(index);
    if (time > this.#pages.newest) return false;
    const flushed = time > this.#flushedCoversAfter ? this.#flushed.get(flushedKey) : undefined;
    return flushed ? flushed.has(list, index) : this.#pages.has(time, list.high(index), list.low(index));
  }
}
