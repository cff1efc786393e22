import type { StorePiece } from "../../core/protocol/messages/replication.ts";
import type { Reply } from "../../core/protocol/messages/reply.ts";
import type { Succession } from "../../core/protocol/metadata/directory.ts";
import { never } from "../../core/protocol/time.ts";
import type { Replica } from "../../core/tree/tree.ts";
import { randomId } from "../../runtime/calls.ts";
import type { Consumer } from "../../runtime/outbox/consumers.ts";
import type { KeyRange, Port } from "../../runtime/port.ts";
import { StoreCopy } from "./store-copy.ts";

/** How often replicas are synced while a leaf is busy, and while parcels only trickle in. */
export const syncMs = { busy: 1000, trickling: 60_000 } as const;

/** How far a primary had come at one moment. */
export interface ReplicationMark {
  /** By leaf, the last sequence of its log that had been applied. Empty for an operator. */
  ledger: Record<number, number>;
  /** Rises whenever something must be synced at once. In a rendezvous, it is that of the last closed result. */
  sequence: number;
}

/** What the primary stores about one replica. */
export interface ReplicaProgress extends Replica {
  /**
   * Null during the first copy. After that, nothing beyond this mark is stable. It is how far the replica has come or,
   * until the replica is `current`, how much was stable without it.
   */
  mark: ReplicationMark | null;
  /** The replica has reached its mark, and so may be listed as in sync. */
  current: boolean;
  /** The id of the last piece that the replica has accepted. */
  head: string | null;
  /** Every key that differs at the replica lies in these. */
  ranges: KeyRange[];
  syncedAt: number;
}

/** The primary, as replication sees it. */
export interface ReplicatedRole {
  readonly succession: Succession;
  /** While it is, changes are synced every second, and replicas expect that. */
  readonly busy: boolean;
  /** If set, changes that nothing waits for are synced this long after the last sync, even when it is not busy. */
  readonly syncAfterMs?: number;
  /** Awaited before a piece is read, by a role that may start a sync in the middle of a turn. */
  endOfTurn?(): Promise<void>;
  /** When it will next have something to do, if no call comes. */
  readonly wakeAt: number;
  readonly sequence: number;
  mark(): ReplicationMark;
  sendPiece(replica: Replica, piece: StorePiece, deadlineMs: number): Promise<Reply<{ head: string | null }>>;
  /** Called at each write to the copied keys. */
  written?(): void;
  /** Called when more may be stable, or a replica may have failed. */
  pump(): void;
}

/** What a link needs from the `Replicator`. */
export interface LinkSource {
  readonly primary: ReplicatedRole;
  stable(): ReplicationMark;
  withinMs(): number | null;
  /** Stores the links' states. */
  save(): void;
  /** Called when a piece has been answered, or has failed. */
  settled(): void;
}

/** Keeps one replica's copy of the store up to date, by sending it the current contents of the ranges that changed. */
export class ReplicaLink implements Consumer {
  readonly state: ReplicaProgress;
  readonly copy: StoreCopy;
  /** The `ranges` as they were last stored. They may be wider than need be, but must cover every write since. */
  storedRanges: KeyRange[];
  /** Whether a piece has been accepted since `state` was stored. */
  unsaved = false;
  /** Infinite unless the last piece failed. */
  failingSince = never;
  /** Makes any changes due at once. */
  syncRequested = false;
  /** Whether a piece is in flight. */
  sending = false;
  readonly #port: Port;
  readonly #source: LinkSource;

  constructor(port: Port, source: LinkSource, state: ReplicaProgress) {
    this.#port = port;
    this.#source = source;
    this.state = state;
    this.copy = new StoreCopy(state);
    this.storedRanges = state.ranges;
  }

  /** A replica that is still getting its first copy holds nothing back. */
  get through(): number {
    return this.state.mark?.sequence ?? never;
  }

  dueAt(): number {
    const { current, ranges, syncedAt } = this.state;
    const { sequence, busy, syncAfterMs = never } = this.#source.primary;
    if (!current || this.through < sequence) return 0;
    if (ranges.length === 0) return never;
    return this.syncRequested ? 0 : syncedAt + (busy ? syncMs.busy : syncAfterMs);
  }

  async send(deadlineMs: number): Promise<boolean> {
    const [port, source, { state }] = [this.#port, this.#source, this];
    this.sending = true;
    if (source.primary.endOfTurn) await source.primary.endOfTurn();
    const [mark, copying] = [source.primary.mark(), state.mark === null];
    this.syncRequested = false;
    const { ranges, final } = this.copy.read(port.store);
    const piece = { id: randomId(port), after: state.head, ranges, final, copying, withinMs: source.withinMs() };
    const reply = await source.primary.sendPiece(state, piece, deadlineMs);
    this.sending = false;

    this.failingSince = reply.ok ? never : Math.min(this.failingSince, port.now());
    if (reply.ok) state.head = reply.head;
    const accepted = state.head === piece.id;
    // A busy primary writes the same ranges again at once. If it restarts with the older state, it repeats a piece.
    const mayWait = state.current && source.primary.busy;
    this.copy.settle(accepted);
    if (accepted && final) {
      if (copying) state.mark = source.stable();
      else Object.assign(state, { mark, current: true, syncedAt: port.now() });
    } else this.syncRequested = true;
    if (accepted && !mayWait) source.save();
    this.unsaved ||= accepted && mayWait;
    source.settled();
    return reply.ok;
  }
}
