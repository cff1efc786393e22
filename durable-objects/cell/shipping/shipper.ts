import type { AttributeReader } from "../../../cluster/attributes/reader.ts";
import type { DirectoryHolder } from "../../../cluster/directory/editor.ts";
import { announceStops } from "../../../cluster/directory/query-stops.ts";
import { succeeds } from "../../../cluster/errors.ts";
import { fieldsFolded } from "../../../core/attributes/changes.ts";
import { type QuerySet, querySetOf } from "../../../core/folds/query-set.ts";
import type { Unsure } from "../../../core/protocol/data/archive.ts";
import type { ManifestEntry } from "../../../core/protocol/data/parcel.ts";
import type { Directory } from "../../../core/protocol/metadata/directory.ts";
import { never } from "../../../core/protocol/time.ts";
import { ownsAny } from "../../../core/tree/slots.ts";
import { isDeposed } from "../../../core/tree/tree.ts";
import { Cache } from "../../../runtime/cache/cache.ts";
import { entryBytes } from "../../../runtime/cache/weight.ts";
import type { Port } from "../../../runtime/port.ts";
import { longOutage, type PumpWork, shortOutage } from "../../../runtime/pump.ts";
import { leafAttributes } from "../attributes.ts";
import type { Log, LogEntry } from "../log/log.ts";
import { ParcelBuilder } from "./parcel-builder.ts";
import { Uplink } from "./uplink.ts";

export const askAgainMs = 2000;
const nextKey = "next";

/** Saved at most once an epoch. An out-of-date copy costs a refused parcel, never a wrong count. */
export interface ShippingState {
  /** The rendezvous has applied every sequence up to this one. Its standbys may not have them yet. */
  applied: number;
  /** The standbys have every sequence up to this one too, so these survive a failover. */
  stable: number;
  /** When to ask the rendezvous to make the rest stable, unless another parcel is sent first. */
  askAt: number;
  /** Whether the rendezvous has acknowledged that this leaf is quiet. */
  quiet: boolean;
  failingSince: number | null;
}

/** What a manifest says about the archive. */
export interface Archival {
  /** An earlier release accepted the sequences up to this one. */
  start: number;
  unsureAfter(sequence: number): Unsure | null;
}

/**
 * Ships a leaf's log to the rendezvous, one parcel at a time. A quiet leaf ships a reading at once. If another follows
 * within `shipMs`, the leaf turns busy and ships that often. After that long with none, it reports that it is quiet.
 */
export class Shipper implements PumpWork {
  readonly state: ShippingState;
  readonly #port: Port;
  readonly #log: Log;
  readonly #holder: DirectoryHolder;
  readonly #uplink: Uplink;
  readonly #archival: Archival;
  readonly #builders = new Cache<ParcelBuilder>();
  #querySet: QuerySet | undefined;
  /** Those that `#querySet` reads. */
  #attributes: AttributeReader | undefined;
  /** When the last parcel was sent, and when the last applied parcel with readings was. */
  #sentAt = Number.NEGATIVE_INFINITY;
  #shippedAt = Number.NEGATIVE_INFINITY;
  /** The last parcel was refused or full, so the next need not wait for the epoch. */
  #behind = false;
  /**
   * The last sequence of a parcel that got no reply. The next parcel continues from there, which wastes no time if only
   * the reply was lost. If the parcel was lost, the next is refused, and the receipt says where to resume.
   */
  #unanswered = 0;

  constructor(port: Port, log: Log, holder: DirectoryHolder, state: ShippingState, archival: Archival) {
    this.#archival = archival;
    this.#port = port;
    this.#log = log;
    this.#holder = holder;
    this.#uplink = new Uplink(port, holder);
    this.state = state;
  }

  get backlog(): number {
    return this.#log.last - this.state.stable;
  }

  /** Folds a new entry into the next parcel, which saves reading it back from the log. */
  foldAhead(entry: LogEntry): void {
    const next = this.#builders.get(nextKey);
    if (!next) return;
    next.add(entry);
    this.#keepNext(next);
  }

  /** Makes a parcel due at once, for a rendezvous that does not know this leaf's state. */
  reportNow(): void {
    this.state.quiet = false;
    this.#behind = true;
    this.#sentAt = Number.NEGATIVE_INFINITY;
  }

  /** For a deposed leaf: the rendezvous has its log up to `fence` for good, and takes no more. */
  endAt(fence: number): void {
    Object.assign(this.state, { applied: fence, stable: fence });
  }

  dueAt(): number {
    if (this.#deposed) return never;
    const { quiet, applied, stable, askAt, failingSince } = this.state;
    if (failingSince !== null && this.#sentAt > failingSince + shortOutage.forMs)
      return this.#sentAt + longOutage.pauseMsMax;
    if (!quiet) return this.#behind ? 0 : this.#shippedAt + this.#holder.tuning.shipMs;
    if (this.#log.last > applied) return 0;
    if (applied <= stable) return Number.POSITIVE_INFINITY;
    // A leaf with no slots gets no more readings to ship, and cannot retire until its log is stable.
    const leaving = !ownsAny(this.#holder.directory.tree.owners, this.#holder.id);
    return leaving ? Math.min(askAt, this.#sentAt + askAgainMs) : askAt;
  }

  async send(deadlineMs: number): Promise<boolean> {
    if (this.#deposed) return false;
    const { state } = this;
    const { directory, tuning } = this.#holder;
    const querySet = this.#querySetOf(directory);
    const after = Math.max(state.applied, this.#unanswered);
    const builder = this.#builderAfter(after, querySet);
    // Without them the parcel ends early. It is sent all the same, and so finds a new rendezvous or a newer directory.
    const attributes = this.#attributes;
    const hasAttributes = !attributes || (await succeeds(() => attributes.loadFor(builder.unfolded(this.#log))));
    const now = this.#port.now();
    this.#sentAt = now;
    const built = builder.finish(this.#log);
    const { panes, tally, marks, through, restFrom, overspent } = built;
    if (overspent.length > 0) {
      this.#builders.clear();
      this.#behind = true;
      return announceStops(this.#port, this.#holder, overspent);
    }
    this.#keepNext(this.#newBuilder(through, querySet));
    const stillQuiet = state.quiet && restFrom === undefined && now - this.#shippedAt >= tuning.shipMs;
    const quiet = (through === after && restFrom === undefined) || stillQuiet;
    const [leaf, { foldsVersion }] = [this.#holder.id, directory];
    const entry: ManifestEntry = { leaf, after, through, foldsVersion, reportedThrough: restFrom ?? now, quiet };
    if (after >= this.#archival.start) entry.archived = true;
    if (through > after) entry.marks = marks;
    // Each change to this comes with a log entry, so a parcel is due for it, and a delayed one cannot undo it.
    const unsure = this.#archival.unsureAfter(through);
    if (unsure) entry.unsure = unsure;

    const reply = await this.#uplink.ship({ manifest: [entry], panes, tally }, deadlineMs);
    const applied = reply.ok && reply.applied;
    state.quiet = applied && quiet;
    state.failingSince = reply.ok ? null : (state.failingSince ?? now);
    if (this.#deposed) return false;
    if (reply.ok) {
      state.applied = reply.ledger[0]!;
      state.stable = Math.max(state.stable, reply.stable[0]!);
      const pauseMs = through > after ? this.#port.tunables.stableWithinMs : askAgainMs;
      state.askAt = state.stable < state.applied ? now + pauseMs : 0;
    }
    this.#unanswered = reply.ok ? 0 : through;
    this.#behind = !applied || restFrom !== undefined;
    if (applied && through > after) this.#shippedAt = now;
    return reply.ok && hasAttributes;
  }

  #querySetOf(directory: Directory): QuerySet {
    const querySet = querySetOf(directory, this.#querySet);
    if (querySet !== this.#querySet && directory.attributes) {
      const plans = [...querySet.folds.values()].flatMap(({ queries }) => queries.map(({ plan }) => plan));
      this.#attributes = leafAttributes(this.#port, this.#holder, directory.attributes, plans.flatMap(fieldsFolded));
    }
    this.#querySet = querySet;
    return querySet;
  }

  get #deposed(): boolean {
    return isDeposed(this.#holder.directory.tree, this.#holder.id);
  }

  #builderAfter(after: number, querySet: QuerySet): ParcelBuilder {
    const next = this.#builders.get(nextKey);
    return next?.after === after && next.querySet === querySet ? next : this.#newBuilder(after, querySet);
  }

  /** No parcel mixes readings that are archived with readings that are not. */
  #newBuilder(after: number, querySet: QuerySet): ParcelBuilder {
    const { start } = this.#archival;
    return new ParcelBuilder(after, querySet, this.#attributes, after < start ? start : undefined);
  }

  #keepNext(builder: ParcelBuilder): void {
    this.#builders.set(nextKey, builder, entryBytes + builder.weight);
  }
}
