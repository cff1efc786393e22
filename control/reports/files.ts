import { askRendezvous } from "../../cluster/failure-detection/failover-client.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import type { Caller } from "../../runtime/port.ts";

/** A page of a stream's index. Only one page is a snapshot: files may be replaced between two. */
export function listFiles(caller: Caller, directory: Directory, page: { after: string | null; limit: number }) {
  return askRendezvous(caller, directory, "listFiles", page);
}
