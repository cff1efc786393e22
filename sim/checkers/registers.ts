import { directoryKey } from "../../cluster/directory/fetch.ts";
import { acceptedIn } from "../../cluster/registers/paxos/acceptor.ts";
import type { Proposal } from "../../core/protocol/messages/register.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { copyName, directoryName, registerHosts } from "../../core/protocol/names.ts";
import { Records } from "../../runtime/storage/records.ts";
import type { Cluster } from "../platform/cluster.ts";
import type { MemoryStore } from "../platform/memory-store.ts";

const parsed = new WeakMap<MemoryStore, { rowsWritten: number; accepted: Proposal }>();

/**
 * A stream's directory as its copies have it now, which nobody inside the system can know; undefined if there is none.
 * It is that of the middle ballot of the three. A majority holds any chosen ballot or a later one, so this is never
 * older than what a caller was told. Only while all three differ may it be a proposal that goes on to lose.
 */
export function chosenDirectory(cluster: Cluster, incarnation: string): Directory | undefined {
  const proposals = registerHosts.map((_, copy) => {
    const { store } = cluster.object("directory", copyName(directoryName(incarnation), copy));
    if (parsed.get(store)?.rowsWritten !== store.rowsWritten) {
      parsed.set(store, { rowsWritten: store.rowsWritten, accepted: acceptedIn(new Records(store), directoryKey) });
    }
    return parsed.get(store)!.accepted;
  });
  const { held } = proposals.sort((left, right) => left.ballot - right.ballot)[1]!;
  return (held?.value ?? undefined) as Directory | undefined;
}
