import type { Succession } from "../../core/protocol/metadata/directory.ts";
import type { Host } from "../../core/protocol/regions.ts";
import { never } from "../../core/protocol/time.ts";
import { withInSync, withoutReplica, withReplica } from "../../core/tree/succession.ts";
import type { Replica } from "../../core/tree/tree.ts";
import { OneAtATime } from "../../runtime/one-at-a-time.ts";
import type { Port } from "../../runtime/port.ts";
import type { Replicator } from "./replicator.ts";

/** Nothing becomes stable while an in-sync replica is unreachable, so it is removed soon. */
const removeAfterMs = 2500;
/** A replica that has failed for this long could not be removed, so it is the primary that is cut off. */
const stalledMs = 15_000;
const retryMs = 1000;

export interface PlannedMove {
  host: Host;
  reason: string;
}

/** What a role decides about its replicas, and how it reaches the register that lists them. */
export interface ReplicaPolicy {
  readonly wanted: number;
  /** Best first. */
  readonly replicaHosts: Host[];
  /** Called when a replica on this host is to be removed, because it does not answer. */
  markFailed(host: Host): void;
  nameOf(replica: Replica): string;
  /**
   * Changes the register if this object is still the primary, and adopts the outcome. It must always write, so that no
   * earlier attempt can still take effect. False if the register was out of reach.
   */
  changeSuccession(change: (succession: Succession) => Succession): Promise<boolean>;
  /** A planned takeover. If it fails halfway, the fenced successor refuses the next piece and so is removed. */
  handOver(successor: string, reason: string): Promise<boolean>;
}

/** Manages a primary's replicas: adds them, lists them as in sync, removes them, and hands over to one to move. */
export class ReplicaSet {
  /** Where the primary should go. It is cleared once that has been tried, or a replica fails. */
  move: PlannedMove | undefined;
  readonly #port: Port;
  readonly #policy: ReplicaPolicy;
  readonly #replicator: Replicator;
  readonly #acting = new OneAtATime();
  #retryAt = 0;

  constructor(port: Port, policy: ReplicaPolicy, replicator: Replicator) {
    this.#port = port;
    this.#policy = policy;
    this.#replicator = replicator;
  }

  get stalled(): boolean {
    return this.#replicator.links.some(
      ({ state, failingSince }) => state.mark && failingSince < this.#port.now() - stalledMs,
    );
  }

  /** Starts the next change, if one is needed. Returns when to be called again if nothing else happens. */
  tick(now: number): number {
    const action = this.#acting.busy ? undefined : this.#nextAction(now);
    if (action && now >= this.#retryAt) {
      this.#acting.start(this.#port, async () => {
        this.#retryAt = (await action()) ? 0 : this.#port.now() + retryMs;
        this.#port.wakeBy(this.#port.now());
      });
    }
    return action || this.#acting.busy ? now + retryMs : never;
  }

  #nextAction(now: number): (() => Promise<boolean>) | undefined {
    const policy = this.#policy;
    const { links, primary } = this.#replicator;
    const { replicas } = primary.succession;
    const changing = (change: (succession: Succession) => Succession) => () => policy.changeSuccession(change);
    const removing = (id: number) => changing((current) => withoutReplica(current, id, (each) => policy.nameOf(each)));
    const failed = links.find(({ failingSince }) => failingSince < now - removeAfterMs)?.state;
    if (failed) {
      policy.markFailed(failed.host);
      this.move = undefined;
      return removing(failed.id);
    }
    const ready = links.find(({ state }, index) => state.current && !replicas[index]!.inSync)?.state;
    if (ready) return changing((current) => withInSync(current, ready.id));
    if (replicas.some(({ inSync }) => !inSync)) return undefined;

    const { move } = this;
    const successor = replicas.find(({ host }) => host === move?.host);
    if (successor)
      return () => {
        this.move = undefined;
        return policy.handOver(policy.nameOf(successor), move!.reason);
      };
    const { wanted } = policy;
    const isFree = (host: Host) => !replicas.some((replica) => replica.host === host);
    const host = move?.host ?? (replicas.length < wanted ? policy.replicaHosts.find(isFree) : undefined);
    if (host !== undefined) return changing((current) => withReplica(current, host));
    return replicas.length > wanted ? removing(replicas.at(-1)!.id) : undefined;
  }
}
