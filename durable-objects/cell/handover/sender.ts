import { type DirectoryHolder, refreshDirectory, submitEdit } from "../../../cluster/directory/editor.ts";
import type { LoadHistory } from "../../../cluster/scaling/load-history.ts";
import type { HandoverPiece } from "../../../core/protocol/messages/messages.ts";
import { cellName } from "../../../core/protocol/names.ts";
import type { HandoverTarget } from "../../../core/tree/changes.ts";
import { bucketCount, ownerOf } from "../../../core/tree/slots.ts";
import { cellOf, type Handover } from "../../../core/tree/tree.ts";
import { retrying } from "../../../runtime/calls.ts";
import { OneAtATime } from "../../../runtime/one-at-a-time.ts";
import type { Port } from "../../../runtime/port.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import { withPromptDeadline } from "../../../runtime/time-budget.ts";
import { identitiesLogged } from "../dedupe/identities.ts";
import { KeyReceipts } from "../dedupe/key-receipts.ts";
import type { LeafStore } from "../log/leaf-store.ts";
import { announceDropped } from "../sources/announce-dropped.ts";

const intentKey = "giving";

/** Stored before the directory is changed, and kept until the handover's outcome is known. */
interface Intent {
  slots: number[];
  /** The log is kept after this sequence, for the identities that the first copy misses. */
  since: number;
  /** A commit may have been sent, so the slots stay frozen, even across restarts, until the directory answers. */
  committing: boolean;
  /** Set with `committing`. */
  handover?: number;
}

export interface HandoverPlan {
  slots: number[];
  target: HandoverTarget;
  reason: string;
}

export interface SendingLeaf extends DirectoryHolder {
  /** True once the log so far has reached that stage at the rendezvous. */
  shipUntil(stage: "applied" | "stable"): Promise<boolean>;
}

type Piece = Omit<HandoverPiece, "handover" | "slot" | "index">;

/**
 * The sending side of a handover of slots, which is how leaves split, merge and migrate:
 *
 * 1. List the handover in the directory, which locks both leaves.
 * 2. Copy the slots' identities and key receipts, which may be many, while still serving the slots.
 * 3. Freeze the slots, and send what has arrived since, with their source records, load history and floors.
 * 4. Commit in the directory, once the log is stable. If the receiver then fails, the stream's marks cover the slots.
 *
 * Aggregates never move: this leaf still ships all that it logged. Any failure, including a restart, ends in an abort.
 */
export class HandoverSender {
  readonly #port: Port;
  readonly #records: Records;
  readonly #holder: SendingLeaf;
  readonly #store: LeafStore;
  readonly #loadHistory: LoadHistory;
  #intent: Intent | undefined;
  #frozen: ReadonlySet<number>;
  readonly #running = new OneAtATime();

  constructor(port: Port, records: Records, holder: SendingLeaf, store: LeafStore, loadHistory: LoadHistory) {
    this.#port = port;
    this.#records = records;
    this.#holder = holder;
    this.#store = store;
    this.#loadHistory = loadHistory;
    this.#intent = records.get<Intent>(intentKey);
    this.#frozen = new Set(this.#intent?.committing ? this.#intent.slots : []);
  }

  get busy(): boolean {
    return this.#intent !== undefined;
  }

  get needsLogAfter(): number {
    return this.#intent?.since ?? Number.POSITIVE_INFINITY;
  }

  isFrozen(slot: number): boolean {
    return this.#frozen.has(slot);
  }

  /**
   * Call only when not `busy`. A leaf that has taken over does nothing until it has the marks that go with its slots.
   */
  start(plan: HandoverPlan): Promise<void> {
    if (this.#store.marks.awaited) return Promise.resolve();
    this.#store.checkpoint(this.#port.now());
    this.#saveIntent({ slots: plan.slots, since: this.#store.log.last, committing: false });
    return this.#run(async () => (await this.#handOver(plan)) || this.#abort());
  }

  /** Aborts an interrupted handover, or waits for the running one. The sender may still be `busy` afterwards. */
  finish(): Promise<void> {
    return this.busy ? this.#run(() => this.#abort()) : Promise.resolve();
  }

  /** `work` returns true once the directory has confirmed the outcome. */
  #run(work: () => Promise<boolean>): Promise<void> {
    return this.#running.run(async () => {
      if (await work()) this.#conclude();
    });
  }

  async #handOver({ slots, target, reason }: HandoverPlan): Promise<boolean> {
    const [port, holder] = [this.#port, this.#holder];
    const seen = holder.directory.version;
    const begin = { type: "begin", cell: this.#holder.id, taker: target, seen, time: port.now() } as const;
    if (!(await submitEdit(port, holder, begin))) return false;
    const handover = holder.directory.tree.handovers.find(({ from }) => from === this.#holder.id);
    if (!handover) return true;
    let index = 0;
    const sendAll = async (pieces: Iterable<Piece>) => {
      for (const piece of pieces)
        if (!(await this.#send(handover, { ...piece, handover: handover.id, slot: slots[0]!, index: index++ })))
          return false;
      return true;
    };
    // Any backlog is shipped before the freeze, which is then short.
    const copied = await Promise.all([sendAll(this.#stored(slots)), holder.shipUntil("applied")]);
    if (copied.includes(false)) return false;
    this.#frozen = new Set(slots);
    // A commit keeps the slots frozen until it is answered, so first check that the directory is reachable.
    const sent = sendAll(this.#sinceStored(slots)).then((taken) => taken && refreshDirectory(port, holder));
    if ((await Promise.all([sent, holder.shipUntil("stable")])).includes(false)) return false;
    if (!(await announceDropped(port, holder, this.#store.sources.pages))) return false;
    this.#saveIntent({ ...this.#intent!, committing: true, handover: handover.id });
    return submitEdit(port, holder, { type: "commit", handover: handover.id, slots, time: port.now(), reason });
  }

  /** Lazy, as is `#sinceStored`: each piece is read only after the receiver has taken the one before. */
  *#stored(slots: number[]): Generator<Piece> {
    const [store, buckets] = [this.#store, bucketsOf(slots)];
    store.receiptsWritten = new Set();
    // An empty piece creates the receiver before the freeze, so that no frozen request waits for that.
    yield {};
    for (const identities of store.identities.stored(buckets)) yield { identities };
    for (const receipts of KeyReceipts.inBuckets(this.#records, KeyReceipts.recordKeys(this.#records), buckets))
      yield { receipts };
  }

  *#sinceStored(slots: number[]): Generator<Piece> {
    const [store, buckets, moving] = [this.#store, bucketsOf(slots), new Set(slots)];
    store.checkpoint(this.#port.now());
    for (const identities of identitiesLogged(store.log, this.#intent!.since, buckets)) yield { identities };
    for (const receipts of KeyReceipts.inBuckets(this.#records, [...store.receiptsWritten!], buckets))
      yield { receipts };
    for (const { records, next } of store.sources.allPages("", ({ slot }) => moving.has(slot)))
      yield { sources: records, ...(next === null && this.#lastPiece(moving)) };
  }

  /** The floors are read last, so that they cover any identity or source record that was dropped during the copy. */
  #lastPiece(moving: ReadonlySet<number>): Piece {
    const { horizon, marks } = this.#store;
    return { samples: this.#loadHistory.samplesOf(moving), floors: horizon.floors, marks: marks.state };
  }

  async #send({ to }: Handover, piece: HandoverPiece): Promise<boolean> {
    const { incarnation, tree } = this.#holder.directory;
    const receiver = cellOf(tree, to);
    if (!receiver) return false;
    const reply = await retrying(this.#port, () =>
      withPromptDeadline(this.#port).call("cell", cellName(incarnation, receiver), "take", piece),
    );
    if (!reply.ok && reply.code === "unreachable") this.#holder.placer.markFailed(receiver.host);
    return reply.ok && reply.taken;
  }

  /** If a commit arrived first, the abort changes nothing, and the directory that comes back shows the commit. */
  #abort(): Promise<boolean> {
    this.#store.receiptsWritten = undefined;
    if (!this.#intent!.committing) this.#frozen = new Set();
    return submitEdit(this.#port, this.#holder, { type: "abort", cell: this.#holder.id, time: this.#port.now() });
  }

  #conclude(): void {
    const {
      id,
      directory: { tree },
    } = this.#holder;
    const { slots, handover } = this.#intent!;
    const owns = (slot: number) => ownerOf(tree.owners, slot) === id;
    const cell = cellOf(tree, id);
    if (cell?.deposed ? handover !== undefined && cell.committed === handover : !owns(slots[0]!)) {
      // Drop only these slots' records: if this leaf was deposed meanwhile, it must still transfer the others.
      const given = new Set(slots);
      this.#store.sources.pages.compact(({ slot }) => !given.has(slot));
      this.#loadHistory.rebuild(this.#port.now(), owns);
    }
    this.#store.receiptsWritten = undefined;
    this.#records.delete(intentKey);
    this.#intent = undefined;
    this.#frozen = new Set();
  }

  #saveIntent(intent: Intent): void {
    this.#records.put(intentKey, intent);
    this.#intent = intent;
  }
}

const bucketsOf = (slots: number[]) => new Set(slots.map((slot) => slot % bucketCount));
