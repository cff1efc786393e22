import type { Directory, Succession } from "../protocol/metadata/directory.ts";
import { hostIn, idOf, rendezvousName } from "../protocol/names.ts";
import type { Host } from "../protocol/regions.ts";
import { withEvent } from "./changes.ts";
import { rootId } from "./tree.ts";

/* Changes to the rendezvous's standbys, which the directory lists as `replicas`, and their takeover. */

/** The first standby starts in sync, since neither it nor the rendezvous holds anything yet. */
export function firstSuccession(replicaHost: Host | undefined): Succession {
  return {
    term: 1,
    replicas: replicaHost === undefined ? [] : [{ id: 2, host: replicaHost, inSync: true }],
    nextId: 3,
    former: [],
  };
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

export function withoutReplica({ succession, incarnation }: Directory, id: number): Succession {
  const names = succession.replicas
    .filter((replica) => replica.id === id)
    .map((replica) => rendezvousName(incarnation, replica));
  return {
    ...succession,
    replicas: succession.replicas.filter((replica) => replica.id !== id),
    former: [...succession.former, ...names],
  };
}

/** Drops the other standbys, which may be ahead of or behind the successor. A `reason` marks a planned move. */
export function promoteReplica(directory: Directory, successor: string, time: number, reason?: string): Directory {
  const { succession, incarnation, rendezvous } = directory;
  if (!succession.replicas.some(({ id, inSync }) => inSync && id === idOf(successor))) return directory;
  const others = succession.replicas
    .map((replica) => rendezvousName(incarnation, replica))
    .filter((name) => name !== successor);
  const why = reason ?? `It could not be reached in ${hostIn(rendezvous)}`;
  const event = {
    time,
    type: reason ? "migrate" : "failover",
    cell: rootId,
    reason: `${why}, so its replica in ${hostIn(successor)} took over.`,
  } as const;
  return {
    ...directory,
    version: directory.version + 1,
    rendezvous: successor,
    succession: {
      ...succession,
      term: succession.term + 1,
      replicas: [],
      former: [...succession.former, ...others, rendezvous],
    },
    tree: withEvent(directory.tree, event),
  };
}
