import { ignoreFailure } from "../../../cluster/errors.ts";
import { locationRegister } from "../../../cluster/registers/client.ts";
import type { ReplicaPolicy } from "../../../cluster/replication/replica-set.ts";
import { replicaHosts } from "../../../core/cost-space/placement/replicas.ts";
import { CostSpace } from "../../../core/cost-space/space.ts";
import type { Replication } from "../../../core/protocol/messages/operators.ts";
import type { Succession } from "../../../core/protocol/metadata/directory.ts";
import { hostIn, operatorReplicaName } from "../../../core/protocol/names.ts";
import type { Host } from "../../../core/protocol/regions.ts";
import { never } from "../../../core/protocol/time.ts";
import { withoutReplica } from "../../../core/tree/succession.ts";
import type { Replica } from "../../../core/tree/tree.ts";
import { fanOut } from "../../../runtime/calls.ts";
import { type Port, promptDeadlineMs } from "../../../runtime/port.ts";
import { Pump } from "../../../runtime/pump.ts";
import { type Membership, membersOf } from "./membership.ts";

/** Chooses an operator's replica, lists it in the operator's location, and erases former members. */
export class OperatorReplicas implements ReplicaPolicy {
  /** Calls former members until each has been erased, however long its region is away. */
  readonly eraser: Pump;
  readonly #port: Port;
  readonly #membership: Membership;
  readonly #replication: () => Replication | undefined;
  /** Hosts on which a replica has failed, the latest last. */
  #failed: Host[] = [];

  /** While `replication` returns undefined, no replica is added or given up. */
  constructor(port: Port, membership: Membership, replication: () => Replication | undefined) {
    this.#port = port;
    this.#membership = membership;
    this.#replication = replication;
    const dueAt = () => (this.#succession.former.length > 0 ? 0 : never);
    this.eraser = new Pump(port, { dueAt, send: () => this.#eraseFormer() });
  }

  get wanted(): number {
    const replication = this.#replication();
    return replication === undefined ? this.#succession.replicas.length : replication === "none" ? 0 : 1;
  }

  /** A former member that is not erased yet may be out of reach, so its host is left out. */
  get replicaHosts(): Host[] {
    const { geography, name } = this.#port;
    const placement = this.#replication() === "far" ? "far" : "near";
    return replicaHosts(CostSpace.of(geography.seed), hostIn(name)!, placement)
      .filter((host) => !this.#succession.former.some((former) => hostIn(former) === host))
      .sort((left, right) => this.#failed.indexOf(left) - this.#failed.indexOf(right));
  }

  markFailed(host: Host): void {
    this.#failed = [...this.#failed.filter((other) => other !== host), host];
  }

  nameOf(replica: Replica): string {
    return operatorReplicaName(this.#port.name, replica);
  }

  changeSuccession(change: (succession: Succession) => Succession): Promise<boolean> {
    return this.#membership.amendSuccession(change);
  }

  async handOver(successor: string, reason: string): Promise<boolean> {
    const { version } = this.#membership.members;
    const reply = await this.#port.call("operator", successor, "succeed", { version, reason });
    return reply.ok && this.#membership.refresh();
  }

  /** Erases every other member, and then the location. False if one is left, and this must be tried again. */
  async disband(): Promise<boolean> {
    const port = this.#port;
    const dismissAll = (succession: Succession) =>
      succession.replicas.reduce((left, { id }) => withoutReplica(left, id, (each) => this.nameOf(each)), succession);
    const dismissed = this.#succession.replicas.length === 0 && this.#membership.members.version > 0;
    if (!dismissed && !(await this.changeSuccession(dismissAll))) return false;
    // After a failure, the eraser goes on at its own pace.
    if (dismissed && this.#succession.former.length > 0) return false;
    if (!(await this.eraser.runUntil(() => this.#succession.former.length === 0))) return false;
    const left = await locationRegister(port, port.name)
      .update((location) => {
        const { operator, succession } = membersOf(location ?? this.#membership.members);
        return operator === port.name && succession.replicas.length + succession.former.length === 0 ? null : location;
      })
      .catch(ignoreFailure);
    if (left) this.#membership.adopt(membersOf(left));
    return left === null;
  }

  get #succession(): Succession {
    return this.#membership.members.succession;
  }

  async #eraseFormer(): Promise<boolean> {
    const { former } = this.#succession;
    const replies = await fanOut(former, (name) => this.#port.call("operator", name, "discard", {}, promptDeadlineMs));
    const erased = former.filter((_, index) => replies[index]!.ok);
    const unlist = (succession: Succession) => ({
      ...succession,
      former: succession.former.filter((name) => !erased.includes(name)),
    });
    return erased.length > 0 && (await this.changeSuccession(unlist)) && erased.length === former.length;
  }
}
