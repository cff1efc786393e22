import { ignoreFailure } from "../../../cluster/errors.ts";
import { locationRegister } from "../../../cluster/registers/client.ts";
import type { OperatorLocation } from "../../../core/protocol/messages/operators.ts";
import type { Succession } from "../../../core/protocol/metadata/directory.ts";
import { firstSuccession } from "../../../core/tree/succession.ts";
import type { KeyRange, Port, Store } from "../../../runtime/port.ts";
import { prefixedStore } from "../../../runtime/storage/prefixed.ts";
import { Records } from "../../../runtime/storage/records.ts";

const key = "membership";

/** The keys that standbys get: those of all the operator's records. */
export const copiedKeys: KeyRange = { from: "+", to: "\x7f" };
/** What each object keeps to itself, such as the state of replication. It sorts before `copiedKeys`. */
export const localStoreOf = (port: Port): Store => prefixedStore(port.store, "#");

/** Which object is an operator's primary, and which are its standbys. */
export type Members = Required<Pick<OperatorLocation, "operator" | "version" | "succession">>;

export function membersOf(location: Pick<OperatorLocation, "operator" | "version" | "succession">): Members {
  const { operator, version = 0, succession = firstSuccession(undefined) } = location;
  return { operator, version, succession };
}

/** An object's copy of the members in its operator's location. An operator that never had a standby stores none. */
export class Membership {
  members: Members;
  /** Runs in the commit that stores newer members. */
  changed: (previous: Members) => void = () => {};
  readonly #port: Port;
  readonly #records: Records;

  constructor(port: Port) {
    this.#port = port;
    this.#records = new Records(localStoreOf(port));
    this.members = this.#records.get<Members>(key) ?? membersOf({ operator: port.name });
  }

  get isPrimary(): boolean {
    return this.members.operator === this.#port.name;
  }

  /** Ignores members that are not newer. */
  adopt(members: Members): void {
    const previous = this.members;
    if (members.version <= previous.version) return;
    this.#records.put(key, members);
    this.members = members;
    this.changed(previous);
  }

  refresh(): Promise<boolean> {
    return this.amend(() => undefined);
  }

  /**
   * Changes the location by compare-and-swap, unless `change` returns undefined, and adopts the outcome. False if the
   * catalog was out of reach. If the operator has been deleted, the object is erased.
   */
  async amend(change: (members: Members) => Omit<Members, "version"> | undefined): Promise<boolean> {
    const port = this.#port;
    const wasListed = () => this.members.version > 0;
    const location = await locationRegister(port, port.name)
      .update((current) => {
        if (!current && wasListed()) return null;
        const members = membersOf(current ?? this.members);
        const changed = change(members);
        return changed ? { ...current, ...changed, version: members.version + 1 } : current;
      })
      .catch(ignoreFailure);
    if (location === undefined) return false;
    if (location) this.adopt(membersOf(location));
    else if (wasListed()) return port.expire();
    return true;
  }

  /** Changes the list of standbys, if this object is still the primary. */
  amendSuccession(change: (succession: Succession) => Succession): Promise<boolean> {
    return this.amend(({ operator, succession }) =>
      operator === this.#port.name ? { operator, succession: change(succession) } : undefined,
    );
  }
}
