import type { AttributeReader } from "../../../cluster/attributes/reader.ts";
import { acceptedRows, type Rows } from "../../../core/archive/rows.ts";
import type { Batch } from "../../../core/batch/batch.ts";
import { Fold } from "../../../core/folds/fold.ts";
import { LongTextBudget } from "../../../core/folds/long-text-budget.ts";
import type { QuerySet } from "../../../core/folds/query-set.ts";
import { allRows } from "../../../core/multicast/shares.ts";
import type { RangeMarks } from "../../../core/protocol/data/marks.ts";
import {
  addCounts,
  addTally,
  charactersOf,
  emptyTally,
  noCounts,
  type Parcel,
  parcelPane,
} from "../../../core/protocol/data/parcel.ts";
import { sizes } from "../../../core/protocol/limits.ts";
import type { InstalledQuery } from "../../../core/protocol/metadata/directory.ts";
import type { Log, LogEntry } from "../log/log.ts";
import { MarksBuilder } from "./marks-builder.ts";

/** The most readings that one parcel folds from the stored log, which bounds the time that it takes. */
const refoldedMax = 131_072;
/** Bounds the folds' memory. It is checked about every `updatesPerSlice` updates (readings × aggregates). */
const weightMax = 8 * 1024 * 1024;
const updatesPerSlice = 16_384;

export interface BuiltParcel extends Omit<Parcel, "manifest"> {
  marks: RangeMarks;
  through: number;
  /** When the first reading that did not fit was accepted; undefined if the parcel reaches the end of the log. */
  restFrom: number | undefined;
  /** Queries over their budget. The caller must stop them, and build the parcel again without them. */
  overspent: InstalledQuery[];
}

/** Folds readings into the next parcel as they arrive. It is only a cache: whatever it misses is read from the log. */
export class ParcelBuilder {
  readonly after: number;
  readonly querySet: QuerySet;
  readonly #attributes: AttributeReader | undefined;
  readonly #folds: { id: string; fold: Fold }[];
  readonly #sliceLength: number;
  readonly #tally = emptyTally();
  readonly #marks = new MarksBuilder();
  readonly #longText: LongTextBudget;
  #overspent: InstalledQuery[] = [];
  #through: number;
  #weighAt: number;
  /** The last sequence that may go into the parcel. */
  #end: number;

  /** It folds no further than the first reading whose `attributes` are not at hand. */
  constructor(after: number, querySet: QuerySet, attributes?: AttributeReader, end = Number.POSITIVE_INFINITY) {
    this.after = after;
    this.#attributes = attributes;
    this.querySet = querySet;
    this.#folds = Array.from(querySet.folds.values(), ({ id, queries, groupsMax }) => {
      const plans = queries.map(({ plan }) => plan);
      return { id, fold: new Fold(plans, groupsMax) };
    });
    const aggregates = querySet.queries.reduce((count, { plan }) => count + plan.measures.length, 1);
    this.#sliceLength = Math.ceil(updatesPerSlice / aggregates);
    this.#longText = new LongTextBudget(querySet);
    this.#through = after;
    this.#weighAt = after + this.#sliceLength;
    this.#end = end;
  }

  /** Rough bytes in memory. */
  get weight(): number {
    return this.#folds.reduce((weight, { fold }) => weight + fold.weight, 0);
  }

  /** Folds as much of an entry as fits. An entry that would leave a gap in the sequence is ignored. */
  add(entry: LogEntry): void {
    if (entry.after > this.#through || this.#through >= Math.min(entry.through, this.#end)) return;
    const { batch, through } = this.#joined(entry);
    while (this.#through < Math.min(through, this.#end)) {
      const next = Math.min(through, this.#end, this.#weighAt);
      this.#addRows(entry, batch, this.#through - entry.after, next - entry.after);
      this.#through = next;
      if (next < this.#weighAt) continue;
      this.#weighAt += this.#sliceLength;
      if (this.weight > weightMax) this.#end = next;
    }
  }

  /** The batches of the log that it has yet to fold, from the first row that is left, as far as one parcel reaches. */
  *unfolded(log: Log): Generator<Rows> {
    const end = Math.min(this.#end, this.#through + refoldedMax);
    for (const { batch, after } of log.after(this.#through)) {
      if (after >= end) return;
      if (batch) yield { batch, rows: allRows(batch.count).subarray(Math.max(0, this.#through - after)) };
    }
  }

  /** Completes the parcel with as much of the log as fits in one message. */
  finish(log: Log): BuiltParcel {
    this.#end = Math.min(this.#end, this.#through + refoldedMax);
    let restFrom: number | undefined;
    for (const entry of log.after(this.#through)) {
      this.add(entry);
      if (this.#through === entry.through) continue;
      restFrom = entry.acceptedAt;
      break;
    }
    const panes = this.#folds.flatMap(({ id, fold }) =>
      Array.from(fold.take(), ([start, partial]) => parcelPane(id, start, partial)),
    );
    const [span, characters] = [this.#through - this.after, charactersOf(panes)];
    if (characters <= sizes.messageBytes || span <= 1)
      return {
        panes,
        tally: this.#tally,
        marks: this.#marks.finish(),
        through: this.#through,
        restFrom,
        overspent: this.#overspent,
      };
    const shorter = Math.max(1, Math.floor((span * sizes.messageBytes) / characters / 2));
    return new ParcelBuilder(this.after, this.querySet, this.#attributes, this.after + shorter).finish(log);
  }

  /** An entry's batch with its attributes, and the last sequence for which it has them. */
  #joined({ batch, after, through }: LogEntry): Pick<LogEntry, "batch" | "through"> {
    if (!batch || !this.#attributes) return { batch, through };
    const joined = this.#attributes.joinKnown({ batch, rows: allRows(batch.count).subarray(this.#through - after) });
    return { batch: joined.batch, through: this.#through + joined.rows.length };
  }

  #addRows(entry: LogEntry, batch: Batch | null, from: number, to: number): void {
    // An entry that spans two parcels is counted in the first.
    if (from === 0) addCounts(this.#tally.counts, entry.counts);
    if (!batch) return;
    this.#marks.add(entry, from, to);
    const rows = acceptedRows(entry.verdicts, { from, to });
    let { oldest, newest } = this.#tally;
    for (let index = 0; index < rows.length; index++) {
      const time = batch.times[rows[index]!]!;
      if (time < oldest) oldest = time;
      if (time > newest) newest = time;
    }
    addTally(this.#tally, { counts: noCounts(), oldest, newest, fields: from === 0 ? batch.fields() : [] });
    if (this.#overspent.length === 0) this.#overspent = this.#longText.overspentBy(batch, rows);
    if (this.#overspent.length === 0) for (const { fold } of this.#folds) fold.add(batch, rows);
  }
}
