import type { Succession } from "../protocol/metadata/directory.ts";
import type { Host } from "../protocol/regions.ts";
import type { Replica } from "./tree.ts";

/*
 * Changes to the list of a primary's standbys. A rendezvous keeps it in the directory, and an operator in the catalog.
 */

type NameOf = (replica: Replica) => string;

/** The first standby starts in sync, so it may be given only while its primary holds nothing yet. */
export function firstSuccession(replicaHost: Host | undefined): Succession {
  return {
    term: 1,
    replicas: replicaHost === undefined ? [] : [{ id: 2, host: replicaHost, inSync: true }],
    nextId: 3,
    former: [],
  };
}

export function isInSync({ replicas }: Succession, id: number): boolean {
  return replicas.some((replica) => replica.id === id && replica.inSync);
}

export function withReplica(succession: Succession, host: Host): Succession {
  const { replicas, nextId } = succession;
  if (replicas.some((replica) => replica.host === host)) return succession;
  return { ...succession, replicas: [...replicas, { id: nextId, host, inSync: false }], nextId: nextId + 1 };
}

export function withInSync(succession: Succession, id: number): Succession {
  return {
    ...succession,
    replicas: succession.replicas.map((replica) => (replica.id === id ? { ...replica, inSync: true } : replica)),
  };
}

export function withoutReplica(succession: Succession, id: number, nameOf: NameOf): Succession {
  return {
    ...succession,
    replicas: succession.replicas.filter((replica) => replica.id !== id),
    former: [...succession.former, ...succession.replicas.filter((replica) => replica.id === id).map(nameOf)],
  };
}

/** After the standby `id` has replaced `primary`. It drops the others, which may be ahead of or behind that one. */
export function afterTakeover(succession: Succession, primary: string, id: number, nameOf: NameOf): Succession {
  const others = succession.replicas.filter((replica) => replica.id !== id).map(nameOf);
  return { ...succession, term: succession.term + 1, replicas: [], former: [...succession.former, ...others, primary] };
}
