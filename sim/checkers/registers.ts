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
 * Reads a stream's directory straight from the storage of its three copies, which no role can do. Returns undefined if
 * there is none. It takes the value with the middle ballot. A majority holds any chosen ballot or a later one, so this
 * is never older than what a caller was told. It can be a proposal that later loses only while all three copies differ.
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
