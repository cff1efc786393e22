import type { StoredEntry } from "../../../core/archive/log-segment.ts";
import { spanHolding, type TimeSpan } from "../../../core/archive/spans.ts";
import { Batch } from "../../../core/batch/batch.ts";
import { narrow, widen } from "../../../core/batch/narrow.ts";
import { selectRows } from "../../../core/batch/select.ts";
import { allRows } from "../../../core/multicast/shares.ts";
import type { Counts } from "../../../core/protocol/data/parcel.ts";
import type { Rejection } from "../../../core/protocol/data/sources.ts";
import { Verdict } from "../../../core/protocol/messages/messages.ts";
import type { Region } from "../../../core/protocol/regions.ts";
import { countVerdicts } from "../../../ingest/verdicts.ts";
import { before, numberEnding, onwards, sortable } from "../../../runtime/storage/keys.ts";
import type { Records } from "../../../runtime/storage/records.ts";

const prefix = "log/";

interface Header {
  acceptedAt: number;
  counts: Counts;
  /** Whether anyone was subscribed to raw readings when the entry was logged. */
  watched: boolean;
  region: Region;
  rejections: Rejection[];
  /** Set on an entry with no readings: tells subscribers why they may have missed some, or may get some twice. */
  gap?: string | undefined;
  /** Set on an entry that settles readings or takes them from another leaf. It changes no source's record. */
  settled?: true | undefined;
  /** Set unless the leaf owned every slot, and so could tell a resend from any region. */
  shared?: true | undefined;
  /** As in an `Origin`. */
  key?: number | undefined;
  /** The times of its accepted readings. Null if it has none, and absent if an earlier release logged it. */
  span?: TimeSpan | null;
}

/** One request's readings. Row `n` has sequence `after + n + 1`; an entry with no batch takes one sequence. */
export interface LogEntry extends Header {
  after: number;
  through: number;
  batch: Batch | null;
  verdicts: Uint8Array;
}

/** An entry as it is stored, which costs no decoding. */
export interface PackedEntry extends Header, StoredEntry {
  through: number;
}

export type NewEntry = Omit<LogEntry, "after" | "through" | "span">;

/**
 * The leaf's write-ahead log. Parcels, segments, deliveries to subscribers and recent identities are all built from it.
 * Sequences count readings rather than requests, so that a full parcel can end in the middle of a request.
 */
export class Log {
  readonly #records: Records;
  #last: number;

  /** `trimmedThrough` is taken as the last sequence if the log is empty. */
  constructor(records: Records, trimmedThrough: number) {
    this.#records = records;
    const key = records.last(onwards(prefix, 0));
    this.#last = key === undefined ? trimmedThrough : numberEnding(key);
  }

  get last(): number {
    return this.#last;
  }

  append(entry: NewEntry): LogEntry {
    const { batch, verdicts } = entry;
    const after = this.#last;
    const through = after + Math.max(1, batch?.count ?? 0);
    const logged = { ...entry, span: batch && spanOf(batch, verdicts, Verdict.accepted), after, through };
    this.#last = through;
    this.#records.add(...recordOf(logged));
    return logged;
  }

  /** Makes an entry end at `sequence`. If that divides one, returns the counts of its second part. */
  splitAt(sequence: number): Counts | undefined {
    const [entry] = this.after(sequence);
    if (!entry || entry.after >= sequence) return undefined;
    const part = (after: number, through: number, rejections: Rejection[]): LogEntry => {
      const [from, to] = [after - entry.after, through - entry.after];
      const batch = new Batch(selectRows(entry.batch!, allRows(entry.batch!.count).subarray(from, to)));
      const verdicts = entry.verdicts.slice(from, to);
      const span = spanOf(batch, verdicts, Verdict.accepted);
      return {
        ...entry,
        after,
        through,
        batch,
        verdicts,
        span,
        rejections,
        counts: countVerdicts(verdicts, rejections),
      };
    };
    const parts = [part(entry.after, sequence, entry.rejections), part(sequence, entry.through, [])];
    for (const each of parts) this.#records.put(...recordOf(each));
    return parts[1]!.counts;
  }

  /** The entries that hold a sequence above `sequence`, read one at a time. */
  *after(sequence: number): Generator<LogEntry> {
    for (const { bytes, rows, lanes, identitiesAt, ...entry } of this.packedAfter(sequence)) {
      const batchBytes = bytes.length - rows;
      const batch = rows > 0 ? widen(bytes.subarray(0, batchBytes), { lanes, identitiesAt }, rows) : null;
      yield { ...entry, batch, verdicts: bytes.subarray(batchBytes) };
    }
  }

  /** As `after`, without decoding them. */
  *packedAfter(sequence: number): Generator<PackedEntry> {
    if (sequence >= this.#last) return;
    for (const key of this.#records.walk(onwards(prefix, sequence + 1))) {
      const { value, bytes } = this.#records.read<Header & Omit<StoredEntry, "after" | "bytes">>(key)!;
      const through = numberEnding(key);
      yield { ...value, after: through - Math.max(1, value.rows), through, bytes };
    }
  }

  /** The times of each entry's accepted readings, even if an earlier release logged it. */
  *spans(): Generator<TimeSpan | null> {
    for (const { batch, verdicts } of this.after(0)) yield batch && spanOf(batch, verdicts, Verdict.accepted);
  }

  /** Drops the entries that end at or before `sequence`. */
  trim(sequence: number): void {
    this.#records.deleteRange(before(prefix, sequence + 1));
  }
}

/** An entry as it is stored: a header, the narrowed batch, and each row's verdict. */
function recordOf(entry: LogEntry): [key: string, header: object, ...parts: Uint8Array[]] {
  const { acceptedAt, counts, watched, region, rejections, gap, settled, shared, key, span, batch, verdicts, through } =
    entry;
  const { pieces, ...packing } = batch ? narrow(batch) : { lanes: [], pieces: [] };
  const header = {
    acceptedAt,
    counts,
    watched,
    region,
    rejections,
    gap,
    settled,
    shared,
    key,
    span,
    rows: batch?.count ?? 0,
    ...packing,
  };
  return [prefix + sortable(through), header, ...pieces, verdicts];
}

/** The times of the rows that have this verdict. */
export function spanOf({ times }: Batch, verdicts: Uint8Array, verdict: number): TimeSpan | null {
  let oldest = Number.POSITIVE_INFINITY;
  let newest = Number.NEGATIVE_INFINITY;
  for (let row = 0; row < verdicts.length; row++) {
    if (verdicts[row] !== verdict) continue;
    const time = times[row]!;
    if (time < oldest) oldest = time;
    if (time > newest) newest = time;
  }
  return spanHolding({ oldest, newest });
}
