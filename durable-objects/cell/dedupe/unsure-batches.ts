import { bytesOfRows, rowsWhere, wholeBatch } from "../../../core/archive/rows.ts";
import { hullOf, type TimeSpan } from "../../../core/archive/spans.ts";
import { Batch } from "../../../core/batch/batch.ts";
import type { Unsure } from "../../../core/protocol/data/archive.ts";
import type { Origin } from "../../../core/protocol/data/transfer.ts";
import { sizes } from "../../../core/protocol/limits.ts";
import type { UnsureBatch } from "../../../core/protocol/messages/archive.ts";
import { Verdict } from "../../../core/protocol/messages/messages.ts";
import { between, numberEnding, sortable, under } from "../../../runtime/storage/keys.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import { type LogEntry, spanOf } from "../log/log.ts";

/** A key goes on with the batch's id and its span, so that the keys alone say what is unsure. */
const prefix = "unsure/";
const batchesPerMessageMax = 1024;

const keyOf = (id: number, { from, to }: TimeSpan) => prefix + [id, from, to].map(sortable).join("/");

function unsureUnder(key: string): Unsure {
  const [last, from, to] = key.slice(prefix.length).split("/").map(numberEnding) as [number, number, number];
  return { last, span: { from, to } };
}

/** Covers both. */
export function joinUnsure(left: Unsure | null, right: Unsure | null): Unsure | null {
  if (!left || !right) return left ?? right;
  return { span: hullOf([left.span, right.span])!, last: Math.max(left.last, right.last) };
}

/**
 * The readings that a leaf has acknowledged and that wait to be settled. They are stored apart from the log, which may
 * be trimmed meanwhile. A batch's id is the last sequence of the entry that it came in.
 */
export class UnsureBatches {
  readonly #records: Records;
  #summary: Unsure | null;

  constructor(records: Records) {
    this.#records = records;
    this.#summary = this.#summarise();
  }

  /** Null if there are none. While there are very many, its span may be wider than theirs. */
  get summary(): Unsure | null {
    return this.#summary;
  }

  /** Stores an entry's unsure rows, if it has any. */
  add({ batch, verdicts, region, key, through }: LogEntry, forwarded?: true): void {
    if (batch) this.keep(through, { region, key, forwarded }, batch, verdicts);
  }

  /** Stores the rows of a batch whose verdict is `unsure`, if there are any, under an id that has none. */
  keep(id: number, origin: Origin, batch: Batch, verdicts: Uint8Array): void {
    if (!verdicts.includes(Verdict.unsure)) return;
    const span = spanOf(batch, verdicts, Verdict.unsure)!;
    const rows = rowsWhere(wholeBatch(batch).rows, (row) => verdicts[row] === Verdict.unsure);
    this.#records.add(keyOf(id, span), origin, bytesOfRows({ batch, rows }));
    this.#summary = joinUnsure(this.#summary, { span, last: id });
  }

  /** The oldest batches with ids in (after, last], as many as fit in a message. */
  read(after: number, last: number): UnsureBatch[] {
    const batches: UnsureBatch[] = [];
    let total = 0;
    for (const key of this.#records.walk(between(prefix, after + 1, last + 1))) {
      const { value, bytes } = this.#records.read<Origin>(key)!;
      batches.push({ id: unsureUnder(key).last, key: value.key, bytes });
      total += bytes.length;
      if (total >= sizes.messageBytes || batches.length === batchesPerMessageMax) break;
    }
    return batches;
  }

  has(id: number): boolean {
    return this.#keyFor(id) !== undefined;
  }

  /** Removes a batch that it has, and returns it. Call `summariseAgain` after the last. */
  take(id: number): Origin & { batch: Batch } {
    const key = this.#keyFor(id)!;
    const { value, bytes } = this.#records.read<Origin>(key)!;
    this.#records.delete(key);
    return { ...value, batch: new Batch(bytes) };
  }

  summariseAgain(): void {
    const limit = 4 * batchesPerMessageMax;
    if (this.#records.keys(under(prefix), { limit }).length < limit) this.#summary = this.#summarise();
  }

  #keyFor(id: number): string | undefined {
    return this.#records.first(between(prefix, id, id + 1));
  }

  #summarise(): Unsure | null {
    let summary: Unsure | null = null;
    for (const key of this.#records.walk(under(prefix))) summary = joinUnsure(summary, unsureUnder(key));
    return summary;
  }
}
