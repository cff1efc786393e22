import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { rendezvousName } from "../../core/protocol/names.ts";
import { never } from "../../core/protocol/time.ts";
import type { Replica } from "../../core/tree/tree.ts";
import { randomId } from "../../runtime/calls.ts";
import type { KeyRange, Port } from "../../runtime/port.ts";
import { Pump } from "../../runtime/pump.ts";
import { covers, readRanges, withRange } from "../../runtime/storage/key-ranges.ts";

/** How far a rendezvous had come at one moment. */
export interface ReplicationMark {
  ledger: Record<number, number>;
  /** Of its last closed result. */
  sequence: number;
}

export interface ReplicaProgress extends Replica {
  /**
   * Null while the first copy is being made. From then on nothing is stable beyond this, which is how far the replica
   * has come or, until `current`, how far the stream was stable without it.
   */
  mark: ReplicationMark | null;
  /** It has reached its mark, and so may be listed as in sync. */
  current: boolean;
  head: string | null;
  /** Whatever differs at the replica lies in these. */
  ranges: KeyRange[];
  syncedAt: number;
}

export interface LinkSource {
  readonly directory: Directory;
  mark(): ReplicationMark;
  stable(): ReplicationMark;
  /** When this replica is next owed what has changed. */
  dueAt(state: ReplicaProgress): number;
  withinMs(): number | null;
  /** The state must be stored. */
  changed(): void;
  sending(state: ReplicaProgress): void;
  /** The piece has made the replica whole, or more must follow. */
  settled(state: ReplicaProgress, whole: boolean): void;
}

/** Keeps one replica's copy of the store up to date, by sending it the ranges that have changed as they now are. */
export class ReplicaLink {
  readonly state: ReplicaProgress;
  readonly pump: Pump;
  /** Infinite unless its last piece failed. */
  failingSince = never;
  readonly #port: Port;
  readonly #source: LinkSource;
  /** What has changed since the piece on its way was read, or did not fit in it. */
  #unread: KeyRange[];

  constructor(port: Port, source: LinkSource, state: ReplicaProgress) {
    this.#port = port;
    this.#source = source;
    this.state = state;
    this.#unread = state.ranges;
    this.pump = new Pump(port, { dueAt: () => source.dueAt(state), send: (deadlineMs) => this.#send(deadlineMs) });
  }

  note(range: KeyRange): void {
    if (!covers(this.#unread, range)) this.#unread = withRange(this.#unread, range);
    if (covers(this.state.ranges, range)) return;
    this.state.ranges = withRange(this.state.ranges, range);
    this.#source.changed();
  }

  async #send(deadlineMs: number): Promise<boolean> {
    const [port, source, { state }] = [this.#port, this.#source, this];
    const { incarnation } = source.directory;
    const [mark, copying] = [source.mark(), state.mark === null];
    source.sending(state);
    const { ranges, rest } = readRanges(port.store, state.ranges);
    this.#unread = rest;
    const final = rest.length === 0;
    const piece = {
      id: randomId(port),
      after: state.head,
      ranges,
      final,
      copying,
      withinMs: source.withinMs(),
    };
    const reply = await port.call("rendezvous", rendezvousName(incarnation, state), "mirror", piece, deadlineMs);

    this.failingSince = reply.ok ? never : Math.min(this.failingSince, port.now());
    if (reply.ok) state.head = reply.head;
    if (reply.ok && reply.head === piece.id) {
      state.ranges = this.#unread;
      if (final && copying) state.mark = source.stable();
      else if (final) Object.assign(state, { mark, current: true, syncedAt: port.now() });
      source.changed();
    } else this.#unread = state.ranges;
    source.settled(state, final && state.head === piece.id);
    return reply.ok;
  }
}
