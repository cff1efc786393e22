import type { RangeRows, StorePiece } from "../../core/protocol/messages/replication.ts";
import { never } from "../../core/protocol/time.ts";
import type { Store } from "../../runtime/port.ts";
import { numberEnding, sortable, under } from "../../runtime/storage/keys.ts";
import type { Records } from "../../runtime/storage/records.ts";
import { applyPieces } from "./store-copy.ts";

const prefix = "piece/";
/** Most rows of a primary's logs are deleted again within this many pieces, so a replica never writes them. */
const applyEvery = { pieces: 32, bytes: 8 * 1024 * 1024 } as const;

interface Header {
  id: string;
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
  #last: (Header & { index: number }) | undefined;

  /** The pieces wait in `records`, and are applied to `store`. */
  constructor(store: Store, records: Records) {
    this.#store = store;
    this.#records = records;
    const key = this.#records.last(under(prefix));
    this.#last = key === undefined ? undefined : { ...this.#records.get<Header>(key)!, index: numberEnding(key) };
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
    this.#add({ id, final, expectedBy, bytes, ranges: lengths }, (this.#last?.index ?? 0) + 1, values);
    if (!copying && !(final && (this.#last!.index >= applyEvery.pieces || bytes >= applyEvery.bytes))) return;
    this.#apply(this.#records.keys(under(prefix)));
    this.#add({ id, final, expectedBy, bytes: 0, ranges: [] }, 0, []);
  }

  /** For a takeover: applies the pieces up to the last `final` one, and drops the rest. */
  close(): void {
    const keys = this.#records.keys(under(prefix));
    this.#apply(keys.slice(0, keys.findLastIndex((key) => this.#records.get<Header>(key)!.final) + 1));
  }

  #add(header: Header, index: number, values: Uint8Array[]): void {
    this.#records.add(prefix + sortable(index), header, ...values);
    this.#last = { ...header, index };
  }

  /** Applies the pieces under these keys, and then empties the log. */
  #apply(keys: string[]): void {
    applyPieces(this.#store, this.#read(keys.toReversed()));
    this.#records.deleteRange(under(prefix));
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
