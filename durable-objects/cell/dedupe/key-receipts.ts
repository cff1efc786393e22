import { digest, hashText } from "../../../core/protocol/hash.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { HandoverPiece } from "../../../core/protocol/messages/messages.ts";
import { bucketCount } from "../../../core/tree/slots.ts";
import { before, numberEnding, sortable, under } from "../../../runtime/storage/keys.ts";
import type { Records } from "../../../runtime/storage/records.ts";

const prefix = "receipt/";
const positionsPerRecord = 8192;

type Receipts = NonNullable<HandoverPiece["receipts"]>;

/** The receipts for one range of `positionsPerRecord` positions, each packed into a number by `markOf`. */
interface Block {
  /** The current period's receipts. Only these are written back, so that those of adjacent periods still expire. */
  marks: Set<number>;
  neighbours: Set<number>;
  changed: boolean;
}

const periodOf = (timeMs: number) => Math.floor(timeMs / limits.idempotencyMs);

/**
 * Records the readings accepted under one `Idempotency-Key`, each as its source's hash and its position in the request.
 * The source is included so that two devices which both number their requests from 1 do not collide.
 *
 * Receipts are stored under the period in which they were written. A look-up also reads the period before, so that they
 * last long enough, and the period after, in case the clock has stepped back.
 */
export class KeyReceipts {
  readonly #records: Records;
  readonly #key: string;
  readonly #period: number;
  readonly #blocks = new Map<number, Block>();
  #bytes = 0;

  constructor(records: Records, key: string, now: number) {
    this.#records = records;
    this.#key = digest(key);
    this.#period = periodOf(now);
  }

  static forgetOld(records: Records, now: number): void {
    records.deleteRange(before(prefix, periodOf(now) - 1));
  }

  /** When the newest receipt expires, if there are so many that it is worth an alarm to drop them. */
  static bulkExpiry(records: Records): number | undefined {
    const keys = records.keys(under(prefix), { limit: 16, reverse: true });
    if (keys.length < 16) return undefined;
    const period = numberEnding(keys[0]!.split("/")[1]!);
    return (period + 2) * limits.idempotencyMs;
  }

  /** The keys of the receipt records, up to the current last one. */
  static recordKeys(records: Records): Iterable<string> {
    const last = records.last(under(prefix));
    return last === undefined ? [] : records.walk({ from: prefix, to: `${last}!` });
  }

  /** The receipts under `keys` whose sources are in `buckets`, in pieces for a handover. */
  static *inBuckets(records: Records, keys: Iterable<string>, buckets: ReadonlySet<number>): Generator<Receipts> {
    let piece: Receipts = [];
    let looked = 0;
    for (const key of keys) {
      const marks = marksUnder(records, key);
      const moving = marks.filter((mark) => buckets.has(Math.floor(mark / positionsPerRecord) % bucketCount));
      if (moving.length > 0) piece.push([key, moving]);
      looked += marks.length + 64;
      if (looked < 131_072) continue;
      yield piece;
      [piece, looked] = [[], 0];
    }
    if (piece.length > 0) yield piece;
  }

  static absorb(records: Records, receipts: Receipts): void {
    for (const [key, marks] of receipts) store(records, key, new Set([...marksUnder(records, key), ...marks]));
  }

  /** Loads the receipts for these positions. False if they reach `idempotencyKeyBytesMax`: the caller must refuse. */
  load(positions: Uint32Array): boolean {
    for (const position of positions) {
      this.#blockOf(position);
      if (this.#bytes >= limits.idempotencyKeyBytesMax) return false;
    }
    return true;
  }

  has(source: string, position: number): boolean {
    const { marks, neighbours } = this.#blockOf(position);
    const mark = markOf(source, position);
    return marks.has(mark) || neighbours.has(mark);
  }

  add(source: string, position: number): void {
    const block = this.#blockOf(position);
    block.marks.add(markOf(source, position));
    block.changed = true;
  }

  /** Returns the keys of the records written. */
  save(): string[] {
    return [...this.#blocks]
      .filter(([, { changed }]) => changed)
      .map(([index, { marks }]) => {
        const key = this.#recordKey(this.#period, index);
        store(this.#records, key, marks);
        return key;
      });
  }

  #recordKey(period: number, index: number): string {
    return `${prefix}${sortable(period)}/${this.#key}/${index}`;
  }

  #blockOf(position: number) {
    const index = Math.floor(position / positionsPerRecord);
    let block = this.#blocks.get(index);
    if (block) return block;
    const marksIn = (period: number) => marksUnder(this.#records, this.#recordKey(period, index));
    const neighbours = new Set(marksIn(this.#period - 1).concat(marksIn(this.#period + 1)));
    block = { marks: new Set(marksIn(this.#period)), neighbours, changed: false };
    this.#bytes += Float64Array.BYTES_PER_ELEMENT * (block.marks.size + neighbours.size);
    this.#blocks.set(index, block);
    return block;
  }
}

function markOf(source: string, position: number): number {
  return hashText(source) * positionsPerRecord + (position % positionsPerRecord);
}

function marksUnder(records: Records, key: string): number[] {
  const bytes = records.read(key)?.bytes;
  return bytes ? [...new Float64Array(bytes.buffer, bytes.byteOffset, bytes.length / 8)] : [];
}

function store(records: Records, key: string, marks: Set<number>): void {
  records.put(key, null, new Uint8Array(Float64Array.from(marks).buffer));
}
