import { Standby, type StandbyRole } from "../../../cluster/replication/standby.ts";
import type { Succession } from "../../../core/protocol/metadata/directory.ts";
import { idOf, operatorReplicaName } from "../../../core/protocol/names.ts";
import { afterTakeover, isInSync } from "../../../core/tree/succession.ts";
import type { Port } from "../../../runtime/port.ts";
import { localStoreOf, type Membership } from "./membership.ts";

/** A replica of an operator, which the operator's location lists. */
export class OperatorStandby implements StandbyRole {
  /** A piece mostly holds one result, so with a short retention many results expire before they are applied. */
  readonly batchPieces = 256;
  readonly standby: Standby;
  readonly #port: Port;
  readonly #membership: Membership;

  /** `tookOver` is called in the commit that makes this object the primary. A `reason` marks a planned move. */
  constructor(port: Port, membership: Membership, tookOver: (from: string, reason: string | undefined) => void) {
    this.#port = port;
    this.#membership = membership;
    this.standby = new Standby(port, localStoreOf(port), this);
    membership.changed = (previous) => {
      const { reason } = this.standby;
      this.standby.registerChanged();
      if (membership.isPrimary) tookOver(previous.operator, reason);
    };
  }

  get primaryName(): string {
    return this.#membership.members.operator;
  }

  get succession(): Succession {
    return this.#membership.members.succession;
  }

  probe(name: string, deadlineMs: number) {
    const request = { replica: idOf(this.#port.name), version: this.#membership.members.version };
    return this.#port.call("operator", name, "probe", request, deadlineMs);
  }

  refresh(): Promise<boolean> {
    return this.#membership.refresh();
  }

  promote(): Promise<boolean> {
    const { name } = this.#port;
    return this.#membership.amend(({ operator, succession }) => {
      if (!isInSync(succession, idOf(name))) return undefined;
      const next = afterTakeover(succession, operator, idOf(name), (replica) => operatorReplicaName(name, replica));
      return { operator: name, succession: next };
    });
  }
}
