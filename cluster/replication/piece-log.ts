import { firstIndex } from "../../core/lists.ts";
import type { RangeRows, StorePiece } from "../../core/protocol/messages/replication.ts";
import { never } from "../../core/protocol/time.ts";
import type { Store } from "../../runtime/port.ts";
import { before, numberEnding, sortable, under } from "../../runtime/storage/keys.ts";
import type { Records } from "../../runtime/storage/records.ts";
import { applyPieces } from "./store-copy.ts";

const prefix = "piece/";
const batchBytesMax = 8 * 1024 * 1024;
/** A batch that has been applied is left to be overwritten if it is this small, since deleting a row is billed too. */
const leftBytesMax = 1024 * 1024;
/** When its primary goes idle, a replica applies a batch this long, so that it does not keep much that was deleted. */
const idleBatchMin = 32;

interface Header {
  id: string;
  /** Counts the batches that have been applied. A record with an earlier count is waiting to be overwritten. */
  batch?: number | undefined;
  final: boolean;
  expectedBy: number | null;
  /** The size of the values in this piece and in the earlier ones that have not been applied. */
  bytes: number;
  ranges: { from: string; to: string; rows: [key: string, length: number][] }[];
}

/**
 * A replica's log of the pieces that it has received, one record each. They are applied in batches. After the first
 * copy a batch always ends with a `final` piece, so the store is always as the primary's was at some moment.
 */
export class PieceLog {
  readonly #store: Store;
  readonly #records: Records;
  readonly #batchPieces: number;
  #last: (Header & { index: number }) | undefined;

  /**
   * The pieces wait in `records`, and are applied to `store`. A row that comes and goes within `batchPieces` is never
   * written.
   */
  constructor(store: Store, records: Records, batchPieces: number) {
    this.#store = store;
    this.#records = records;
    this.#batchPieces = batchPieces;
    const keys = records.keys(under(prefix));
    const batch = keys[0] === undefined ? undefined : records.get<Header>(keys[0])!.batch;
    const key = keys[firstIndex(keys, (each) => records.get<Header>(each)!.batch !== batch) - 1];
    this.#last = key === undefined ? undefined : { ...records.get<Header>(key)!, index: numberEnding(key) };
  }

  get head(): string | null {
    return this.#last?.id ?? null;
  }

  get expectedBy(): number {
    return this.#last?.expectedBy ?? never;
  }

  /** Ignores a piece that does not follow the head. */
  append({ id, after, ranges, final, copying }: StorePiece, expectedBy: number | null): void {
    if (after !== this.head) return;
    const values = ranges.flatMap(({ rows }) => rows.map(([, value]) => value));
    const bytes = values.reduce((sum, { length }) => sum + length, this.#last?.bytes ?? 0);
    const lengths = ranges.map(({ from, to, rows }) => ({
      from,
      to,
      rows: rows.map(([key, { length }]): [string, number] => [key, length]),
    }));
    const [batch, index] = [this.#last?.batch, (this.#last?.index ?? 0) + 1];
    const wentIdle = expectedBy === null && this.expectedBy < never && index >= idleBatchMin;
    this.#add({ id, batch, final, expectedBy, bytes, ranges: lengths }, index, values);
    if (!copying && !(final && (index >= this.#batchPieces || bytes >= batchBytesMax || wentIdle))) return;
    this.#apply(this.#keys);
    if (index !== this.#batchPieces || bytes > leftBytesMax || wentIdle) this.#records.deleteRange(under(prefix));
    this.#add({ id, batch: (batch ?? 0) + 1, final, expectedBy, bytes: 0, ranges: [] }, 0, []);
  }

  /** For a takeover: applies the pieces up to the last `final` one, and drops the rest. */
  close(): void {
    const keys = this.#keys;
    this.#apply(keys.slice(0, keys.findLastIndex((key) => this.#records.get<Header>(key)!.final) + 1));
    this.#records.deleteRange(under(prefix));
  }

  /** Those of the pieces that have not been applied. */
  get #keys(): string[] {
    return this.#records.keys(before(prefix, (this.#last?.index ?? 0) + 1));
  }

  #add(header: Header, index: number, values: Uint8Array[]): void {
    this.#records.put(prefix + sortable(index), header, ...values);
    this.#last = { ...header, index };
  }

  #apply(keys: string[]): void {
    applyPieces(this.#store, this.#read(keys.toReversed()));
  }

  *#read(keys: string[]): Generator<RangeRows[]> {
    for (const pieceKey of keys) {
      const { value, bytes } = this.#records.read<Header>(pieceKey)!;
      let end = 0;
      const withValue = ([key, length]: [string, number]): [string, Uint8Array] => {
        end += length;
        return [key, bytes.subarray(end - length, end)];
      };
      yield value.ranges.map(({ from, to, rows }) => ({ from, to, rows: rows.map(withValue) }));
    }
  }
}
