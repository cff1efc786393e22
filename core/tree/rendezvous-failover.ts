import type { Directory } from "../protocol/metadata/directory.ts";
import { hostIn, idOf, rendezvousName } from "../protocol/names.ts";
import { withEvent } from "./changes.ts";
import { afterTakeover, isInSync } from "./succession.ts";
import { rootId } from "./tree.ts";

/** Makes an in-sync standby the rendezvous. A `reason` marks a planned move. */
export function promoteReplica(directory: Directory, successor: string, time: number, reason?: string): Directory {
  const { succession, incarnation, rendezvous } = directory;
  if (!isInSync(succession, idOf(successor))) return directory;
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
    succession: afterTakeover(succession, rendezvous, idOf(successor), (each) => rendezvousName(incarnation, each)),
    tree: withEvent(directory.tree, event),
  };
}
