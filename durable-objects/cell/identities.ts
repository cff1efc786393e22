import type { Batch } from "../../core/batch/batch.ts";
import type { Records } from "../kit/records.ts";
import { censusOf } from "./census.ts";
import { IdentityList } from "./identity-list.ts";
import { IdentityPages } from "./identity-pages.ts";
import { type Log, rowsOf } from "./log.ts";

const initialSlots = 256;
/** Identities looked at for one piece of a handover: 1 MiB at most. */
const pieceLength = 65_536;
const bucketShift = 22;

/**
 * A batch's identities. The top ten bits of each low word are replaced by its source's bucket, so that a handover can
 * pick out its own. Nothing is lost where sources are many: those of different buckets cannot collide at all.
 */
export function identitiesIn(batch: Batch): IdentityList {
  const { sources, sourceOfRow } = censusOf(batch);
  const list = new IdentityList(undefined, batch.count);
  for (let row = 0; row < batch.count; row++) {
    const low =
      (sources[sourceOfRow[row]!]!.bucket << bucketShift) | (batch.identities[row * 2 + 1]! & (2 ** bucketShift - 1));
    list.push(Math.floor(batch.times[row]!), batch.identities[row * 2]!, low);
  }
  return list;
}

/** Those of some buckets that were accepted after a sequence, in pieces like those of `Identities.stored`. */
export function* identitiesLogged(log: Log, after: number, buckets: ReadonlySet<number>): Generator<Uint8Array> {
  const { last } = log;
  let piece = new IdentityList();
  for (const entry of log.after(after)) {
    if (entry.after >= last) break;
    const list = entry.batch ? identitiesIn(entry.batch) : piece;
    for (const row of rowsOf(entry)) if (buckets.has(bucketAt(list, row))) piece.pushFrom(list, row);
    if (piece.length < pieceLength) continue;
    yield bytesOf(piece);
    piece = new IdentityList();
  }
  if (piece.length > 0) yield bytesOf(piece);
}

const bucketAt = (list: IdentityList, index: number) => list.low(index) >>> bucketShift;
const bytesOf = (list: IdentityList) => list.sorted(Number.NEGATIVE_INFINITY).bytes(0, list.length).slice();

/**
 * The readings that a leaf has accepted, as far as needed to know them again. Recent ones are in a hash table, and are
 * durable because their batches are still in the log; `flush` moves them to pages so that the log can be trimmed.
 */
export class Identities {
  readonly #pages: IdentityPages;
  #recent = new IdentityList();
  /** Open addressing, at most half full. A slot holds an index into `#recent` plus one, or 0. */
  #slots = new Uint32Array(initialSlots);

  constructor(records: Records) {
    this.#pages = new IdentityPages(records);
  }

  get recentCount(): number {
    return this.#recent.length;
  }

  /** The newest time in storage, if there is enough there to be worth waking up to drop. */
  get bulkThrough(): number | undefined {
    return this.#pages.several ? this.#pages.newest : undefined;
  }

  has(list: IdentityList, index: number): boolean {
    const [time, high, low] = [list.time(index), list.high(index), list.low(index)];
    return this.#slots[this.#slotOf(time, high, low)] !== 0 || this.#pages.has(time, high, low);
  }

  add(list: IdentityList, index: number): void {
    const slot = this.#slotOf(list.time(index), list.high(index), list.low(index));
    if (this.#slots[slot] !== 0) return;
    this.#recent.pushFrom(list, index);
    this.#slots[slot] = this.#recent.length;
    if (this.#recent.length * 2 > this.#slots.length) this.#grow();
  }

  addRows(batch: Batch, rows: Uint16Array): void {
    const list = identitiesIn(batch);
    for (const row of rows) this.add(list, row);
  }

  /** Those of some buckets that are in pages, a sorted piece at a time. Pages may change between pieces. */
  *stored(buckets: ReadonlySet<number>): Generator<Uint8Array> {
    let piece = new IdentityList();
    let looked = 0;
    for (const page of this.#pages.all()) {
      for (let index = 0; index < page.length; index++)
        if (buckets.has(bucketAt(page, index))) piece.pushFrom(page, index);
      looked += page.length;
      if (looked < pieceLength) continue;
      yield bytesOf(piece);
      [piece, looked] = [new IdentityList(), 0];
    }
    if (piece.length > 0) yield bytesOf(piece);
  }

  /** Takes a piece from another leaf. */
  absorb(piece: Uint8Array): void {
    this.#pages.insert(new IdentityList(piece.slice()));
  }

  /** Stores the recent identities, and may forget any whose time is before `keepFrom`. */
  flush(keepFrom: number): void {
    this.#pages.forget(keepFrom);
    this.#pages.insert(this.#recent.sorted(keepFrom));
    this.#recent = new IdentityList();
    this.#slots.fill(0);
  }

  /** The slot that holds this identity, or the empty one where it belongs. */
  #slotOf(time: number, high: number, low: number): number {
    const mask = this.#slots.length - 1;
    for (let slot = low & mask; ; slot = (slot + 1) & mask) {
      const held = this.#slots[slot]!;
      if (held === 0 || this.#recent.compare(held - 1, time, high, low) === 0) return slot;
    }
  }

  #grow(): void {
    const recent = this.#recent;
    this.#slots = new Uint32Array(this.#slots.length * 2);
    for (let index = 0; index < recent.length; index++) {
      this.#slots[this.#slotOf(recent.time(index), recent.high(index), recent.low(index))] = index + 1;
    }
  }
}
