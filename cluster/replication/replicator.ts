import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { never } from "../../core/protocol/time.ts";
import type { Port, Store } from "../../runtime/port.ts";
import { Records } from "../../runtime/storage/records.ts";
import { type LinkSource, ReplicaLink, type ReplicaProgress, type ReplicationMark } from "./replica-link.ts";
import { replicatedRange, replicatedStore } from "./replicated-store.ts";

const mirrorsKey = "mirrors";
/** How often replicas are synced while a leaf is busy, and while parcels only trickle in. */
const syncMs = { busy: 1000, trickling: 60_000 } as const;
/** What a replica allows beyond the time at which its next piece is due. */
const slackMs = { busy: 1500, idle: 5000 } as const;

export interface ReplicatedRole {
  readonly directory: Directory;
  readonly busy: boolean;
  /** When it will next have something to do, if no parcel comes. */
  readonly wakeAt: number;
  readonly sequence: number;
  mark(): ReplicationMark;
  /** More may be stable, or a replica may have failed. */
  pump(): void;
}

/**
 * Copies a rendezvous's store to its replicas, and says what is stable: held by every replica that may take over. Only
 * that is let out as a closed result, or trimmed from a leaf's log, so no successor can contradict it or need it back.
 */
export class Replicator implements LinkSource {
  /** Whatever is written here is copied. */
  readonly store: Store;
  links: ReplicaLink[];
  readonly #port: Port;
  readonly #records: Records;
  readonly #primary: ReplicatedRole;
  readonly #owed = new Set<ReplicaProgress>();
  #saving = false;
  #waiting: (() => void)[] = [];

  constructor(port: Port, primary: ReplicatedRole) {
    this.#port = port;
    this.#records = new Records(port.store);
    this.#primary = primary;
    this.store = replicatedStore(port.store, (range) => {
      for (const mirror of this.links) mirror.note(range);
    });
    this.links = (this.#records.get<ReplicaProgress[]>(mirrorsKey) ?? []).map(
      (state) => new ReplicaLink(port, this, state),
    );
    this.updateReplicas();
  }

  get directory(): Directory {
    return this.#primary.directory;
  }

  /** To be called with each new directory. A replica stops counting only once it has been struck off there. */
  updateReplicas(): void {
    const before = this.links;
    this.links = this.directory.succession.replicas.map(({ id, host, inSync }) => {
      const known = before.find(({ state }) => state.id === id);
      // Only a stream's first replica is in sync before this has heard of it, and then both are blank.
      const start = inSync ? { mark: { ledger: {}, sequence: 0 }, current: true } : { mark: null, current: false };
      const state = {
        id,
        host,
        ...start,
        head: null,
        ranges: inSync ? [] : [replicatedRange],
        syncedAt: this.#port.now(),
      };
      return known ?? new ReplicaLink(this.#port, this, state);
    });
    if (before.length === this.links.length && before.every((mirror) => this.links.includes(mirror))) return;
    this.changed();
    this.#wake();
  }

  mark(): ReplicationMark {
    return this.#primary.mark();
  }

  stable(): ReplicationMark {
    const { ledger } = this.mark();
    const entries = Object.entries(ledger).map(([leaf, through]) => [leaf, this.stableThrough(Number(leaf), through)]);
    return { ledger: Object.fromEntries(entries), sequence: this.stableSequence };
  }

  stableThrough(leaf: number, applied: number): number {
    return Math.min(applied, ...this.links.map(({ state: { mark } }) => (mark ? (mark.ledger[leaf] ?? 0) : never)));
  }

  get stableSequence(): number {
    return Math.min(this.#primary.sequence, ...this.links.map(({ state }) => state.mark?.sequence ?? never));
  }

  /** Has what is stored now copied at once. With `ifOld`, only to a replica that has had nothing for a minute. */
  requestSync({ ifOld = false } = {}): void {
    for (const { state } of this.links) {
      if (!ifOld || this.#port.now() >= state.syncedAt + syncMs.trickling) this.#owed.add(state);
    }
  }

  /** True once `enough`, which is asked whenever more is stable; false if that has not come in time. */
  async syncUntil(enough: () => boolean, withinMs: number): Promise<boolean> {
    if (enough()) return true;
    let late = false;
    const timeout = this.#port.sleep(withinMs).then(() => (late = true));
    this.#port.background(timeout);
    this.requestSync();
    this.pump();
    while (!enough() && !late)
      await Promise.race([timeout, new Promise<void>((resolve) => this.#waiting.push(resolve))]);
    return enough();
  }

  /** Starts whatever is due, and returns when to look again. */
  pump(): number {
    for (const { pump } of this.links) if (pump.ready) this.#port.background(pump.run());
    return Math.min(...this.links.map(({ pump }) => pump.checkAt(syncMs.busy)));
  }

  dueAt(state: ReplicaProgress): number {
    if (!this.links.some((mirror) => mirror.state === state)) return never;
    if (!state.current || state.mark!.sequence < this.#primary.sequence) return 0;
    if (state.ranges.length === 0) return never;
    return this.#owed.has(state) ? 0 : this.#primary.busy ? state.syncedAt + syncMs.busy : never;
  }

  withinMs(): number | null {
    const { busy, wakeAt } = this.#primary;
    if (busy) return syncMs.busy + slackMs.busy;
    return wakeAt === never ? null : Math.max(0, wakeAt - this.#port.now()) + slackMs.idle;
  }

  /** However many changes a turn makes, they are recorded by one write in the same commit. */
  changed(): void {
    if (this.#saving) return;
    this.#saving = true;
    this.#port.background(
      Promise.resolve().then(() => {
        this.#saving = false;
        this.#records.put(
          mirrorsKey,
          this.links.map(({ state }) => state),
        );
      }),
    );
  }

  sending(state: ReplicaProgress): void {
    this.#owed.delete(state);
  }

  settled(state: ReplicaProgress, whole: boolean): void {
    if (!whole) this.#owed.add(state);
    this.#wake();
    this.#primary.pump();
  }

  #wake(): void {
    for (const resolve of this.#waiting.splice(0)) resolve();
  }
}
