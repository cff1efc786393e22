import type { ReplicatedRole, ReplicationMark } from "../../cluster/replication/replica-link.ts";
import { type PlannedMove, ReplicaSet } from "../../cluster/replication/replica-set.ts";
import { Replicator } from "../../cluster/replication/replicator.ts";
import type { RequestOf } from "../../core/protocol/messages/messages.ts";
import type { Work } from "../../core/protocol/messages/operators.ts";
import type { StorePiece } from "../../core/protocol/messages/replication.ts";
import { done, unreachable } from "../../core/protocol/messages/reply.ts";
import type { Succession } from "../../core/protocol/metadata/directory.ts";
import { never } from "../../core/protocol/time.ts";
import type { Replica } from "../../core/tree/tree.ts";
import { type Port, promptDeadlineMs, type Store } from "../../runtime/port.ts";
import { Records } from "../../runtime/storage/records.ts";
import { ActiveOperator, type OperatorHost } from "./active-operator.ts";
import { type Gate, gatedPort } from "./replication/gated-port.ts";
import { copiedKeys, localStoreOf, type Membership } from "./replication/membership.ts";
import { OperatorReplicas } from "./replication/replicas.ts";

/**
 * How long writes that nothing waits for, such as the trimming of an outbox, may stay unsynced. A query's mostly go
 * with its next result. An alert's go sooner, so that a successor seldom sends a delivered webhook again.
 */
const syncAfterMs = { alert: 1000, query: 15_000 } as const;

/** The primary of an operator: runs its work, and replicates its store to the standby. */
export class Primary implements ReplicatedRole, Gate, OperatorHost {
  readonly active: ActiveOperator;
  readonly localRecords: Records;
  /** An operator sends no heartbeats of its own: its standby expects to hear from it only when `wakeAt` has come. */
  readonly busy = false;
  /** Counts the times that `mark` has found new writes. */
  sequence: number;
  readonly #port: Port;
  readonly #membership: Membership;
  readonly #replicator: Replicator;
  readonly #replicas: OperatorReplicas;
  readonly #replicaSet: ReplicaSet;
  /** Whether there are writes that `sequence` does not stand for yet. */
  #unmarked: boolean;

  /** `first` is the work for a blank store. Pass the operator an event straight away. */
  constructor(port: Port, membership: Membership, first?: Work) {
    this.#port = port;
    this.#membership = membership;
    this.localRecords = new Records(localStoreOf(port));
    this.#replicator = new Replicator(port, this, { local: localStoreOf(port), copied: copiedKeys });
    const states = this.#replicator.links.map(({ state }) => state);
    this.sequence = Math.max(0, ...states.map(({ mark }) => mark?.sequence ?? 0));
    this.#unmarked = states.some(({ ranges }) => ranges.length > 0);
    this.#replicas = new OperatorReplicas(port, membership, () => this.active.replication);
    this.#replicaSet = new ReplicaSet(port, this.#replicas, this.#replicator);
    this.active = ActiveOperator.open(gatedPort(port, this), this, first);
    membership.changed = () => this.#membersChanged();
  }

  get succession(): Succession {
    return this.#membership.members.succession;
  }

  get syncAfterMs(): number {
    return this.active.work.kind === "alert" ? syncAfterMs.alert : syncAfterMs.query;
  }

  /** No sooner than the next sync, which mostly tells the standby that the work is done. */
  get wakeAt(): number {
    return Math.max(this.active.dueAt, this.#port.now() + this.syncAfterMs);
  }

  get store(): Store {
    return this.#replicator.store;
  }

  get replicated(): boolean {
    return this.#replicator.links.length > 0;
  }

  written(): void {
    this.#unmarked = true;
  }

  mark(): ReplicationMark {
    if (this.#unmarked) this.sequence++;
    this.#unmarked = false;
    return { ledger: {}, sequence: this.sequence };
  }

  endOfTurn(): Promise<void> {
    return this.#port.sleep(0);
  }

  sendPiece(replica: Replica, piece: StorePiece, deadlineMs: number) {
    return this.#port.call("operator", this.#replicas.nameOf(replica), "mirror", piece, deadlineMs);
  }

  async whenStable(withinMs: number, { confirm }: { confirm: boolean }): Promise<boolean> {
    if (!this.replicated) return true;
    const endsAt = this.#port.now() + withinMs;
    const before = this.sequence;
    // Lets the caller reach its next await, so that all its writes are covered.
    await Promise.resolve();
    // New writes need a new piece, whose answer is confirmation enough.
    if (confirm && this.mark().sequence === before && !(await this.#isConfirmed())) this.#unmarked = true;
    const { sequence } = this.mark();
    this.pump();
    const stable = () => this.#replicator.stableSequence >= sequence;
    return this.#replicator.syncUntil(stable, Math.max(0, endsAt - this.#port.now()), { patient: true });
  }

  async alarm(): Promise<void> {
    this.pump();
    await this.active.alarm();
  }

  /** Starts the calls of replication that are due, and sets the alarm for them. */
  pump(): void {
    const port = this.#port;
    const { eraser } = this.#replicas;
    if (eraser.ready) port.background(eraser.run());
    const checkAt = this.#replicator.pump();
    // A piece in flight needs no alarm: if a restart loses it, whoever waited for it calls again.
    const waits = this.#replicator.links.some(
      (link) => link.dueAt() < never && (!link.sending || link.failingSince < never || !link.state.current),
    );
    port.wakeBy(Math.min(waits ? checkAt : never, this.#replicaSet.tick(port.now()), eraser.checkAt(never)));
  }

  probe({ replica, version }: RequestOf<"operator", "probe">) {
    if (this.#replicaSet.stalled) return unreachable;
    const { members } = this.#membership;
    const wanted = version > members.version || members.succession.replicas.some(({ id }) => id === replica);
    this.active.runDue();
    return { ...done, wanted, withinMs: this.#replicator.withinMs() };
  }

  moveTo(move: PlannedMove): void {
    this.#replicaSet.move = move;
    this.pump();
  }

  disband(): Promise<boolean> {
    return this.#replicas.disband();
  }

  /** A primary that has been replaced erases itself, and must not act on its successor's list of replicas. */
  #membersChanged(): void {
    if (this.#membership.isPrimary) {
      this.#replicator.updateReplicas();
      this.pump();
    } else this.#port.background(this.#port.expire());
  }

  /** Cheaper than a piece, since neither side writes anything. */
  async #isConfirmed(): Promise<boolean> {
    const holding = this.#replicator.links.filter(({ state }) => state.mark);
    if (holding.some(({ failingSince }) => failingSince < never)) return false;
    const names = holding.map(({ state }) => this.#replicas.nameOf(state));
    const replies = names.map((name) => this.#port.call("operator", name, "confirm", {}, promptDeadlineMs));
    return (await Promise.all(replies)).every(({ ok }) => ok);
  }
}
