import type { DirectoryHolder } from "../../../cluster/directory/editor.ts";
import type { Batch } from "../../../core/batch/batch.ts";
import { noCounts } from "../../../core/protocol/data/parcel.ts";
import type { IngestCall } from "../../../core/protocol/messages/messages.ts";
import type { Refusal } from "../../../core/protocol/messages/reply.ts";
import { never } from "../../../core/protocol/time.ts";
import { countVerdicts } from "../../../ingest/verdicts.ts";
import { bytesOf } from "../../../runtime/cache/weight.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import { identityMarginMs, judgeRows, timeBoundsAt } from "../dedupe/drop-duplicates.ts";
import { Identities, identitiesIn } from "../dedupe/identities.ts";
import { KeyReceipts } from "../dedupe/key-receipts.ts";
import { SourceTracker } from "../sources/source-tracker.ts";
import { Log, type LogEntry, rowsOf } from "./log.ts";
import { storageWarning, whyFull } from "./storage-limit.ts";

/** A cold start replays the log from the last checkpoint, so these bound its work and the leaf's memory. */
const checkpointEvery = { entries: 64, identities: 65_536, bytes: 4 * 1024 * 1024 };
/** A checkpoint writes every changed source record, so `entries` alone triggers one no more often than this. */
const checkpointGapMs = 5000;
/** When checkpoints come faster than this, source records are merged often enough without `tidy`. */
const tidyGapMs = 8000;

const keyFull: Refusal = {
  ok: false,
  code: "full",
  message:
    "So many sources have lately used this Idempotency-Key that no more can be remembered under it (idempotencyKeyBytesMax). Put the sender's name in its keys.",
};

export interface LeafStoreState {
  /** The identities and source records of every sequence up to this one are in their pages. */
  checkpointed: number;
  trimmed: number;
}

/** A leaf's storage: its log, and the identities, key receipts and source records that outlive the log's entries. */
export class LeafStore {
  readonly log: Log;
  readonly identities: Identities;
  readonly sources: SourceTracker;
  /** Set during a handover, to collect the keys of the receipt records that are written meanwhile. */
  receiptsWritten: Set<string> | undefined;
  readonly #records: Records;
  readonly #holder: DirectoryHolder;
  readonly #state: LeafStoreState;
  readonly #save: () => void;
  #sinceCheckpoint = { entries: 0, bytes: 0 };
  #checkpointedAt = Number.NEGATIVE_INFINITY;

  /** `save` must persist `state`. */
  constructor(records: Records, holder: DirectoryHolder, state: LeafStoreState, save: () => void) {
    this.#records = records;
    this.#holder = holder;
    this.#state = state;
    this.#save = save;
    this.log = new Log(records, state.trimmed);
    this.identities = new Identities(records);
    this.sources = new SourceTracker(records);
    for (const entry of this.log.after(state.checkpointed)) {
      if (entry.batch) this.identities.addRows(entry.batch, rowsOf(entry));
      this.#track(entry);
    }
  }

  /** Why the leaf is too full to accept readings, or undefined if it has room. */
  get whyFull(): string | undefined {
    return whyFull(this.#records.storedBytes, this.#holder.tuning);
  }

  get warning(): string | undefined {
    return storageWarning(this.#records.storedBytes, this.#holder.tuning);
  }

  /** Dedupes and logs a batch. Never awaits, so identities and data commit together. A refusal stores neither. */
  accept(
    batch: Batch | null,
    { keyed, region, rejections }: IngestCall,
    now: number,
    watched: boolean,
  ): LogEntry | Refusal {
    const message = this.whyFull && this.#makeRoom(now);
    if (message) return { ok: false, code: "full", message };
    const byKey = keyed && { ...keyed, receipts: new KeyReceipts(this.#records, keyed.key, now) };
    if (byKey && (byKey.all || batch?.stamped.includes(1)) && !byKey.receipts.load(byKey.positions)) return keyFull;
    const verdicts = batch ? judgeRows(batch, this.#bounds(now), this.identities, byKey) : new Uint8Array(0);
    for (const key of byKey?.receipts.save() ?? []) this.receiptsWritten?.add(key);
    const counts = countVerdicts(verdicts, rejections);
    const entry = this.log.append({ acceptedAt: now, counts, watched, region, rejections, batch, verdicts });
    this.#track(entry);
    const { identities, bytes } = checkpointEvery;
    if (this.identities.recentCount >= identities || this.#sinceCheckpoint.bytes >= bytes) this.checkpoint(now);
    return entry;
  }

  appendGap(gap: string, now: number): LogEntry {
    const nothing = { counts: noCounts(), rejections: [], batch: null, verdicts: new Uint8Array(0) };
    return this.log.append({ ...nothing, acceptedAt: now, watched: true, region: "enam", gap });
  }

  /** For each row, 1 if this leaf has accepted the same reading. */
  recognise(batch: Batch): Uint8Array {
    const list = identitiesIn(batch);
    return new Uint8Array(batch.count).map((_, row) => Number(this.identities.has(list, row)));
  }

  /** Takes a checkpoint if one is due. Returns when the next is due, so that an idle leaf wakes to free storage. */
  runUpkeep(now: number): number {
    if (this.#checkpointAt(now) <= now) this.checkpoint(now);
    return this.#checkpointAt(now);
  }

  checkpoint(now: number): void {
    this.identities.flush(this.#bounds(now).rememberedFrom);
    this.sources.flush();
    if (now >= this.#checkpointedAt + tidyGapMs) this.sources.pages.tidy();
    KeyReceipts.forgetOld(this.#records, now);
    this.#state.checkpointed = this.log.last;
    this.#sinceCheckpoint = { entries: 0, bytes: 0 };
    this.#checkpointedAt = now;
    this.#save();
  }

  /** Drops the log up to `sequence`, but never past the last checkpoint. */
  trim(sequence: number): void {
    const needless = Math.min(sequence, this.#state.checkpointed);
    if (needless <= this.#state.trimmed) return;
    this.log.trim(needless);
    this.#state.trimmed = needless;
  }

  /** Only a checkpoint frees storage, and nothing else would trigger one while readings are refused. */
  #makeRoom(now: number): string | undefined {
    this.checkpoint(now);
    return this.whyFull;
  }

  #track(entry: LogEntry): void {
    this.sources.record(entry, this.#holder.directory);
    this.#sinceCheckpoint.entries++;
    this.#sinceCheckpoint.bytes += (entry.batch?.bytes.length ?? 0) + bytesOf(entry.rejections);
  }

  #bounds(now: number) {
    return timeBoundsAt(now, this.#holder.directory, this.#holder.tuning);
  }

  #checkpointAt(now: number): number {
    const long = this.#sinceCheckpoint.entries >= checkpointEvery.entries;
    return Math.min(this.#expiryAt(now), long ? this.#checkpointedAt + checkpointGapMs : never);
  }

  /** When enough has expired for a checkpoint. Small amounts are left, since an alarm would cost more than it frees. */
  #expiryAt(now: number): number {
    const newest = this.identities.bulkThrough ?? never;
    const { clock, latenessMs } = this.#holder.tuning;
    if (newest < this.#holder.directory.lateBefore) return now;
    const identitiesAt = clock === "wall" ? newest + latenessMs + identityMarginMs + 1 : never;
    return Math.min(identitiesAt, KeyReceipts.bulkExpiry(this.#records) ?? never);
  }
}
