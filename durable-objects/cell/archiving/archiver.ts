import type { DirectoryHolder } from "../../../cluster/directory/editor.ts";
import { fetchDirectory } from "../../../cluster/directory/fetch.ts";
import { begunAt, segmentKey } from "../../../core/archive/keys.ts";
import { encodeLogSegment, rawBytesOf } from "../../../core/archive/log-segment.ts";
import { hullOf } from "../../../core/archive/spans.ts";
import type { LogRange, Segment } from "../../../core/protocol/data/archive.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { never } from "../../../core/protocol/time.ts";
import { ownsAny } from "../../../core/tree/slots.ts";
import { randomId } from "../../../runtime/calls.ts";
import { crc32 } from "../../../runtime/compression.ts";
import type { Port } from "../../../runtime/port.ts";
import type { PumpWork } from "../../../runtime/pump.ts";
import type { Log, LogEntry, PackedEntry } from "../log/log.ts";
import { askAgainMs, type ShippingState } from "../shipping/shipper.ts";

/** Saved at most once an epoch. An out-of-date copy costs a refused or a late segment, never a reading. */
export interface ArchivingState {
  /** An earlier release accepted the sequences up to this one, so they are in no segment. */
  start: number;
  /** The index lists every sequence up to this one. A takeover can set it back. */
  indexed: number;
  /** The rendezvous's standbys have the index up to this sequence too. */
  stable: number;
  /** When to ask whether the rest of the index is stable, unless a segment is listed first. */
  askAt: number;
  /** Roughly what the log holds after `indexed`, and when the first of that was accepted. */
  gathered: { bytes: number; entries: number; since: number } | null;
  /** Set while the last attempt to write a file has failed. */
  bucketFailing?: true | undefined;
}

export function newArchivingState(start: number): ArchivingState {
  return { start, indexed: 0, stable: 0, askAt: 0, gathered: null };
}

interface ArchivingLeaf extends DirectoryHolder {
  findRendezvous(): void;
}

type Listing = LogRange & { segment: Segment | null };

/** Writes a leaf's log to the bucket, a range at a time, and has the rendezvous list each range in the index. */
export class Archiver implements PumpWork {
  readonly #port: Port;
  readonly #log: Log;
  readonly #leaf: ArchivingLeaf;
  readonly #state: ArchivingState;
  readonly #shipping: Readonly<ShippingState>;
  /** A segment that is in the bucket, and about which the index has not answered. */
  #written: Listing | undefined;
  /** No whole entry lies between `indexed` and this sequence. */
  #nothingThrough = 0;
  /** Someone is waiting for the sequences up to this one. */
  #hurriedThrough = 0;
  /** The size of the last range that was read. */
  #taken = { bytes: 0, entries: 0 };

  constructor(port: Port, log: Log, leaf: ArchivingLeaf, state: ArchivingState, shipping: Readonly<ShippingState>) {
    this.#port = port;
    this.#log = log;
    this.#leaf = leaf;
    this.#state = state;
    this.#shipping = shipping;
    state.gathered ??= this.#gatheredFrom(0, 0);
  }

  /** The log may be trimmed through this sequence: a takeover could lose the index's later entries. */
  get needsLogAfter(): number {
    return Math.max(this.#state.start, this.#state.stable);
  }

  /** Must be called with each new log entry. */
  note({ batch, acceptedAt }: LogEntry): void {
    this.#state.gathered ??= { bytes: 0, entries: 0, since: acceptedAt };
    this.#state.gathered.bytes += batch?.bytes.length ?? 0;
    this.#state.gathered.entries++;
  }

  /** Has the log up to `sequence` written without waiting for more to gather. */
  hurry(sequence: number): void {
    this.#hurriedThrough = Math.max(this.#hurriedThrough, sequence);
  }

  dueAt(): number {
    const { indexed, stable, askAt } = this.#state;
    return Math.min(this.#writeAt(), stable < indexed ? askAt : never);
  }

  /** Lists the next range if one is due, and otherwise asks how much of the index is stable. */
  async send(): Promise<boolean> {
    const state = this.#state;
    const question = { leaf: this.#leaf.id, after: state.indexed, through: state.indexed, segment: null };
    const listing = this.#stillListable() ?? (this.#writeAt() <= this.#port.now() ? await this.#write() : question);
    if (!listing) return false;
    this.#written = listing;
    const reply = await this.#port.call("rendezvous", this.#leaf.directory.rendezvous, "index", listing);
    if (!reply.ok) {
      if (reply.code === "gone") await this.#leaveIfDeleted(listing);
      this.#leaf.findRendezvous();
      return false;
    }
    this.#written = undefined;
    const asked = listing.through === listing.after;
    const stableBefore = state.stable;
    this.#follow(reply.indexed, listing);
    state.stable = Math.max(state.stable, reply.stable);
    const pauseMs = asked || this.#leaving ? askAgainMs : this.#port.tunables.stableWithinMs;
    state.askAt = state.stable < state.indexed ? this.#port.now() + pauseMs : 0;
    return reply.indexed !== listing.after || state.stable > stableBefore || (asked && state.stable === state.indexed);
  }

  /** A segment holds only what the ledger can no longer lose, so that no file is ever ahead of the panes. */
  get #writableThrough(): number {
    return this.#shipping.stable;
  }

  get #leaving(): boolean {
    return !ownsAny(this.#leaf.directory.tree.owners, this.#leaf.id);
  }

  #writeAt(): number {
    const { gathered, indexed } = this.#state;
    const { segmentBytes, segmentEntries, segmentMs } = this.#port.tunables;
    if (this.#writableThrough <= Math.max(indexed, this.#nothingThrough)) return never;
    if (indexed < this.#hurriedThrough || this.#leaving || this.#port.store.bytes >= limits.leafBytesMax) return 0;
    if (!gathered) return never;
    return gathered.bytes >= segmentBytes || gathered.entries >= segmentEntries ? 0 : gathered.since + segmentMs;
  }

  /** A file that stays unlisted is swept, so an old one is written again. */
  #stillListable(): Listing | undefined {
    const segment = this.#written?.segment;
    const fresh = segment && this.#port.now() < begunAt(segment.key) + this.#port.tunables.graceMs / 4;
    return fresh ? this.#written : undefined;
  }

  /** The next range, which may be empty, with its file written. Undefined if the bucket refused it. */
  async #write(): Promise<Listing | undefined> {
    const port = this.#port;
    const { entries, ...range } = this.#nextRange();
    const kept = entries.filter(({ span }) => span);
    if (kept.length === 0) return { ...range, segment: null };
    const bytes = encodeLogSegment(kept);
    const segment: Segment = {
      key: segmentKey(this.#leaf.directory.incarnation, port.now(), randomId(port), "log"),
      form: "log",
      span: hullOf(kept.map(({ span }) => span))!,
      sources: null,
      readings: kept.reduce((sum, { counts }) => sum + counts.accepted, 0),
      bytes: bytes.length,
      rawBytes: kept.reduce((sum, entry) => sum + rawBytesOf(entry), 0),
      check: { bytes: bytes.length, crc: crc32(bytes) },
    };
    const { ok } = await port.bucket.put(segment.key, bytes);
    this.#state.bucketFailing = ok ? undefined : true;
    return ok ? { ...range, segment } : undefined;
  }

  #nextRange(): LogRange & { entries: PackedEntry[] } {
    const { segmentBytes, segmentEntries } = this.#port.tunables;
    const [{ indexed: after, start }, end] = [this.#state, this.#writableThrough];
    const entries: PackedEntry[] = [];
    let through = Math.max(after, Math.min(start, end));
    let bytes = 0;
    for (const entry of this.#log.packedAfter(Math.max(after, start))) {
      if (entry.through > end) break;
      entries.push(entry);
      through = entry.through;
      bytes += rawBytesOf(entry);
      if (bytes >= segmentBytes || entries.length >= segmentEntries) break;
    }
    if (through === after) this.#nothingThrough = end;
    this.#taken = { bytes, entries: entries.length };
    return { leaf: this.#leaf.id, after, through, entries };
  }

  /** The index says where the next range starts: further on after a lost reply, and further back after a takeover. */
  #follow(indexed: number, listing: Listing): void {
    const state = this.#state;
    if (indexed === state.indexed) return;
    const { bytes = 0, entries = 0 } = state.gathered ?? {};
    const taken = indexed === listing.through ? this.#taken : { bytes: 0, entries: 0 };
    state.indexed = indexed;
    state.gathered = this.#gatheredFrom(bytes - taken.bytes, entries - taken.entries);
    this.#nothingThrough = 0;
  }

  #gatheredFrom(bytes: number, entries: number): ArchivingState["gathered"] {
    const [first] = this.#log.packedAfter(Math.max(this.#state.indexed, this.#state.start));
    return first ? { bytes: Math.max(0, bytes), entries: Math.max(0, entries), since: first.acceptedAt } : null;
  }

  /** Nobody else would remove a file that was written after its stream's files were deleted. */
  async #leaveIfDeleted({ segment }: Listing): Promise<void> {
    const fetched = await fetchDirectory(this.#port, this.#leaf.directory.incarnation);
    if (fetched.ok) return this.#leaf.adopt(fetched.directory);
    if (fetched.code !== "gone") return;
    if (segment) await this.#port.bucket.delete([segment.key]);
    await this.#port.expire();
  }
}
