import { amendDirectory, type DirectoryHolder } from "../../../cluster/directory/editor.ts";
import type { Replicator } from "../../../cluster/replication/replicator.ts";
import { totalOf, weights } from "../../../core/adaptation/migration.ts";
import { historyEpochs, meanLoad, windowEpochs } from "../../../core/adaptation/triggers.ts";
import type { Directory, Succession } from "../../../core/protocol/metadata/directory.ts";
import { hostIn, rendezvousName } from "../../../core/protocol/names.ts";
import { never } from "../../../core/protocol/time.ts";
import { withInSync, withoutReplica, withReplica } from "../../../core/tree/rendezvous-failover.ts";
import { rootId } from "../../../core/tree/tree.ts";
import { OneAtATime } from "../../../runtime/one-at-a-time.ts";
import type { Port } from "../../../runtime/port.ts";

/** Nothing becomes stable while an in-sync replica is unreachable, so it is removed soon. */
const removeAfterMs = 2500;
/** A replica that has failed for this long could not be removed, so it is the primary that is cut off. */
const stalledMs = 15_000;
/** Parcels a second, weighted by their groups. One busy leaf sends more than this. */
const busyRate = 0.8;
const reviewEpochs = 16;
const retryMs = 1000;

/** Manages the primary's replicas: adds them, lists them as in sync, removes them, and hands over to one to move. */
export class ReplicaSet {
  readonly #port: Port;
  readonly #holder: DirectoryHolder;
  readonly #replicator: Replicator;
  readonly #startedAt: number;
  readonly #acting = new OneAtATime();
  #busyUntil = 0;
  #reviewAt = 0;
  #retryAt = 0;
  #move: { host: string; reason: string } | undefined;
  #wanted = 0;

  constructor(port: Port, holder: DirectoryHolder, replicator: Replicator) {
    this.#port = port;
    this.#holder = holder;
    this.#replicator = replicator;
    this.#startedAt = port.now();
  }

  get stalled(): boolean {
    return this.#replicator.links.some(
      ({ state, failingSince }) => state.mark && failingSince < this.#port.now() - stalledMs,
    );
  }

  /** For after a takeover, when no traffic is measured yet. The old primary was busy if it had several replicas. */
  tookOver(): void {
    const { directory, tuning, placer } = this.#holder;
    if (directory.tree.events.findLast(({ cell }) => cell === rootId)?.type === "failover")
      placer.markFailed(hostIn(directory.succession.former.at(-1)!)!);
    if (directory.succession.former.length > 1) this.#busyUntil = this.#port.now() + windowEpochs * tuning.shipMs;
  }

  /** Called when the settings may have changed. */
  reconsider(): void {
    this.#reviewAt = 0;
  }

  /** Starts the next change, if one is needed. Returns when to be called again if nothing else happens. */
  tick(now: number): number {
    if (now >= this.#reviewAt) this.#review(now);
    const action = this.#acting.busy ? undefined : this.#nextAction(now);
    if (action && now >= this.#retryAt) {
      this.#acting.start(this.#port, async () => {
        this.#retryAt = (await action()) ? 0 : this.#port.now() + retryMs;
        this.#port.wakeBy(this.#port.now());
      });
    }
    if (action || this.#acting.busy) return now + retryMs;
    return this.#replicator.links.length > 1 ? this.#reviewAt : never;
  }

  /** A busy rendezvous wants one replica more than a leaf has, and a quiet one wants a single replica. */
  #review(now: number): void {
    const { placer, tuning } = this.#holder;
    const parcelsPerSecond = meanLoad(totalOf(placer.inflow.flows(now))) / weights.call;
    const busy =
      now < this.#busyUntil || parcelsPerSecond >= (this.#replicator.links.length > 1 ? busyRate / 2 : busyRate);
    this.#reviewAt = now + reviewEpochs * tuning.epochMs;
    this.#wanted = tuning.replicas === 0 ? 0 : busy ? tuning.replicas + 1 : 1;
    // A move copies every pane, so it is considered only after traffic has been measured for a good while.
    this.#move = now >= this.#startedAt + historyEpochs * tuning.epochMs ? placer.proposeMove() : undefined;
  }

  #nextAction(now: number): (() => Promise<boolean>) | undefined {
    const { directory, placer } = this.#holder;
    const { replicas } = directory.succession;
    const { links } = this.#replicator;
    const failed = links.find(({ failingSince }) => failingSince < now - removeAfterMs)?.state;
    if (failed) {
      placer.markFailed(failed.host);
      this.#move = undefined;
      return () => this.#change((current) => withoutReplica(current, failed.id));
    }
    const ready = links.find(({ state }, index) => state.current && !replicas[index]!.inSync)?.state;
    if (ready) return () => this.#change(({ succession }) => withInSync(succession, ready.id));
    if (replicas.some(({ inSync }) => !inSync)) return undefined;

    const move = this.#move;
    const successor = replicas.find(({ host }) => host === move?.host);
    if (successor) return () => this.#handOver(rendezvousName(directory.incarnation, successor), move!.reason);
    const free = placer.replicaHosts.find((host) => !replicas.some((replica) => replica.host === host));
    const host = move?.host ?? (replicas.length < this.#wanted ? free : undefined);
    if (host !== undefined) return () => this.#change(({ succession }) => withReplica(succession, host));
    if (replicas.length > this.#wanted)
      return () => this.#change((current) => withoutReplica(current, replicas.at(-1)!.id));
    return undefined;
  }

  /** Always writes, so that no earlier attempt can still take effect. The answer reveals if it has been deposed. */
  #change(change: (directory: Directory) => Succession): Promise<boolean> {
    return amendDirectory(this.#port, this.#holder, (current) =>
      current.rendezvous === this.#port.name
        ? { ...current, version: current.version + 1, succession: change(current) }
        : current,
    );
  }

  /** A planned takeover. If it fails halfway, the fenced successor refuses the next piece and so is removed. */
  async #handOver(successor: string, reason: string): Promise<boolean> {
    this.#move = undefined;
    const reply = await this.#port.call("rendezvous", successor, "succeed", {
      directoryVersion: this.#holder.directory.version,
      reason,
    });
    if (reply.ok) this.#holder.adopt(reply.directory);
    return reply.ok;
  }
}
