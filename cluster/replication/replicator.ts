import { never } from "../../core/protocol/time.ts";
import { Consumers } from "../../runtime/outbox/consumers.ts";
import type { KeyRange, Port, Store } from "../../runtime/port.ts";
import { covers } from "../../runtime/storage/key-ranges.ts";
import { Records } from "../../runtime/storage/records.ts";
import {
  type LinkSource,
  ReplicaLink,
  type ReplicaProgress,
  type ReplicatedRole,
  type ReplicationMark,
  syncMs,
} from "./replica-link.ts";
import { trackChanges } from "./store-copy.ts";

const progressKey = "mirrors";
/** How long a replica waits beyond the time at which its next piece is due. */
const slackMs = { busy: 1500, idle: 5000 } as const;

/** How a role divides its store. */
export interface StoreLayout {
  /** Replicas get these keys, and no others. */
  copied: KeyRange;
  /** Where replication keeps its own state, outside those. */
  local: Store;
}

/**
 * Copies a primary's store to its replicas, and says what is stable: held by every replica that may take over. A role
 * publishes and acknowledges only what is stable, so no successor can contradict or lack it.
 */
export class Replicator implements LinkSource {
  readonly primary: ReplicatedRole;
  /** The whole store. The copied keys must be written only through this, and no others. */
  readonly store: Store;
  /** In the succession's order. */
  links: ReplicaLink[];
  readonly #port: Port;
  readonly #copied: KeyRange;
  readonly #records: Records;
  readonly #consumers: Consumers<number, ReplicaLink>;
  #saving = false;
  #waiting: (() => void)[] = [];

  constructor(port: Port, primary: ReplicatedRole, { copied, local }: StoreLayout) {
    this.#port = port;
    this.#copied = copied;
    this.#records = new Records(local);
    this.#consumers = new Consumers(port);
    this.primary = primary;
    this.store = trackChanges(port.store, (range) => {
      for (const { copy } of this.links) copy.note(range);
      if (this.links.some(({ storedRanges }) => !covers(storedRanges, range))) this.save();
      primary.written?.();
    });
    this.links = (this.#records.get<ReplicaProgress[]>(progressKey) ?? []).map((state) => this.#addLink(state));
    this.updateReplicas();
  }

  /** To be called with each new succession. A replica stops counting only once the register no longer lists it. */
  updateReplicas(): void {
    const before = this.links;
    this.links = this.primary.succession.replicas.map(({ id, host, inSync }) => {
      // Only a stream's first replica is in sync before it has a link, and then both stores are empty.
      const start = inSync
        ? { mark: { ledger: {}, sequence: 0 }, current: true, head: null, ranges: [] }
        : { mark: null, current: false, head: null, ranges: [this.#copied] };
      return this.#consumers.get(id) ?? this.#addLink({ id, host, ...start, syncedAt: this.#port.now() });
    });
    const removed = before.filter((link) => !this.links.includes(link));
    if (removed.length === 0 && before.length === this.links.length) return;
    for (const { state } of removed) this.#consumers.remove(state.id);
    this.save();
    this.#wake();
  }

  stable(): ReplicationMark {
    const { ledger } = this.primary.mark();
    const entries = Object.entries(ledger).map(([leaf, through]) => [leaf, this.stableThrough(Number(leaf), through)]);
    return { ledger: Object.fromEntries(entries), sequence: this.stableSequence };
  }

  stableThrough(leaf: number, applied: number): number {
    return Math.min(applied, ...this.links.map(({ state: { mark } }) => (mark ? (mark.ledger[leaf] ?? 0) : never)));
  }

  get stableSequence(): number {
    return Math.min(this.primary.sequence, this.#consumers.through);
  }

  /** Makes all changes so far due at once. With `ifOld`, only for replicas that have not been synced for a minute. */
  requestSync({ ifOld = false } = {}): void {
    for (const link of this.links)
      if (!ifOld || this.#port.now() >= link.state.syncedAt + syncMs.trickling) link.syncRequested = true;
  }

  /**
   * Syncs until `enough`, which is checked whenever more may be stable. False if that takes longer than `withinMs`.
   * A timer keeps the object in memory, so a `patient` caller gets none until a piece has failed.
   */
  async syncUntil(enough: () => boolean, withinMs: number, { patient = false } = {}): Promise<boolean> {
    const endsAt = this.#port.now() + withinMs;
    const isHealthy = () => this.links.every(({ failingSince }) => failingSince === never);
    while (patient && !enough() && isHealthy() && this.#port.now() < endsAt) {
      await this.#nextChange();
    }
    if (enough()) return true;
    let late = false;
    const timeout = this.#port.sleep(Math.max(0, endsAt - this.#port.now())).then(() => (late = true));
    this.#port.background(timeout);
    this.requestSync();
    this.pump();
    while (!enough() && !late) await Promise.race([timeout, this.#nextChange()]);
    return enough();
  }

  /** Starts whatever is due, and returns when to look again. */
  pump(): number {
    if (this.links.some(({ unsaved }) => unsaved) && !this.primary.busy) this.save();
    this.#consumers.start(() => this.#port.wakeBy(this.#consumers.resumeAt));
    // A replica that keeps failing must be removed on time, even while a piece is in flight.
    const failing = this.links.some(({ failingSince }) => failingSince < never);
    return failing ? this.#consumers.checkAt(syncMs.busy) : this.#consumers.resumeAt;
  }

  /** How soon a replica should expect its next piece; null if none is due. */
  withinMs(): number | null {
    const { busy, wakeAt } = this.primary;
    if (busy) return syncMs.busy + slackMs.busy;
    return wakeAt === never ? null : Math.max(0, wakeAt - this.#port.now()) + slackMs.idle;
  }

  /** However often a turn calls this, it makes one write, in the same commit. */
  save(): void {
    if (this.#saving) return;
    this.#saving = true;
    const write = () => {
      this.#saving = false;
      const states = this.links.map(({ state }) => state);
      this.#records.put(progressKey, states);
      for (const link of this.links) Object.assign(link, { storedRanges: link.state.ranges, unsaved: false });
    };
    this.#port.background(Promise.resolve().then(write));
  }

  settled(): void {
    this.#wake();
    this.primary.pump();
  }

  #addLink(state: ReplicaProgress): ReplicaLink {
    return this.#consumers.add(state.id, new ReplicaLink(this.#port, this, state));
  }

  #nextChange(): Promise<void> {
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  #wake(): void {
    for (const resolve of this.#waiting.splice(0)) resolve();
  }
}
