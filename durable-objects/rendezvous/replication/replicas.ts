import { amendDirectory, type DirectoryHolder } from "../../../cluster/directory/editor.ts";
import { type ReplicaPolicy, ReplicaSet } from "../../../cluster/replication/replica-set.ts";
import type { Replicator } from "../../../cluster/replication/replicator.ts";
import { totalOf, weights } from "../../../core/adaptation/migration.ts";
import { historyEpochs, meanLoad, windowEpochs } from "../../../core/adaptation/triggers.ts";
import type { Succession } from "../../../core/protocol/metadata/directory.ts";
import { hostIn, rendezvousName } from "../../../core/protocol/names.ts";
import type { Host } from "../../../core/protocol/regions.ts";
import { never } from "../../../core/protocol/time.ts";
import { type Replica, rootId } from "../../../core/tree/tree.ts";
import type { Port } from "../../../runtime/port.ts";

/** Parcels a second, weighted by their groups. One busy leaf sends more than this. */
const busyRate = 0.8;
const reviewEpochs = 16;

/** Decides how many replicas the rendezvous has and whether it should move, and lists them in the directory. */
export class RendezvousReplicas implements ReplicaPolicy {
  wanted = 0;
  readonly #port: Port;
  readonly #holder: DirectoryHolder;
  readonly #set: ReplicaSet;
  readonly #startedAt: number;
  #busyUntil = 0;
  #reviewAt = 0;

  constructor(port: Port, holder: DirectoryHolder, replicator: Replicator) {
    this.#port = port;
    this.#holder = holder;
    this.#set = new ReplicaSet(port, this, replicator);
    this.#startedAt = port.now();
  }

  get stalled(): boolean {
    return this.#set.stalled;
  }

  get replicaHosts(): Host[] {
    return this.#holder.placer.replicaHosts;
  }

  /** For after a takeover, when no traffic is measured yet. The old primary was busy if it had several replicas. */
  tookOver(): void {
    const { directory, tuning } = this.#holder;
    if (directory.tree.events.findLast(({ cell }) => cell === rootId)?.type === "failover")
      this.markFailed(hostIn(directory.succession.former.at(-1)!)!);
    if (directory.succession.former.length > 1) this.#busyUntil = this.#port.now() + windowEpochs * tuning.shipMs;
  }

  /** Called when the settings may have changed. */
  reconsider(): void {
    this.#reviewAt = 0;
  }

  /** As `ReplicaSet.tick`. */
  tick(now: number): number {
    if (now >= this.#reviewAt) this.#review(now);
    return Math.min(this.#set.tick(now), this.#hasSeveral ? this.#reviewAt : never);
  }

  markFailed(host: Host): void {
    this.#holder.placer.markFailed(host);
  }

  nameOf(replica: Replica): string {
    return rendezvousName(this.#holder.directory.incarnation, replica);
  }

  changeSuccession(change: (succession: Succession) => Succession): Promise<boolean> {
    return amendDirectory(this.#port, this.#holder, (current) =>
      current.rendezvous === this.#port.name
        ? { ...current, version: current.version + 1, succession: change(current.succession) }
        : current,
    );
  }

  async handOver(successor: string, reason: string): Promise<boolean> {
    const request = { directoryVersion: this.#holder.directory.version, reason };
    const reply = await this.#port.call("rendezvous", successor, "succeed", request);
    if (reply.ok) this.#holder.adopt(reply.directory);
    return reply.ok;
  }

  get #hasSeveral(): boolean {
    return this.#holder.directory.succession.replicas.length > 1;
  }

  /** A busy rendezvous wants one replica more than a leaf has, and a quiet one wants a single replica. */
  #review(now: number): void {
    const { placer, tuning } = this.#holder;
    const parcelsPerSecond = meanLoad(totalOf(placer.inflow.flows(now))) / weights.call;
    const busy = now < this.#busyUntil || parcelsPerSecond >= (this.#hasSeveral ? busyRate / 2 : busyRate);
    this.#reviewAt = now + reviewEpochs * tuning.epochMs;
    this.wanted = tuning.replicas === 0 ? 0 : busy ? tuning.replicas + 1 : 1;
    // A move copies every pane, so it is considered only after traffic has been measured for a good while.
    this.#set.move = now >= this.#startedAt + historyEpochs * tuning.epochMs ? placer.proposeMove() : undefined;
  }
}
