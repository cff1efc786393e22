import { type DirectoryHolder, refreshDirectory } from "../../../cluster/directory/editor.ts";
import type { Refusal } from "../../../core/protocol/messages/reply.ts";
import type { Port } from "../../../runtime/port.ts";

/** How long a request waits. It is well under the router's deadline. */
export const unarchivedWaitMs = 3000;
const pauseMs = 150;

export const unarchivedUnknown: Refusal = {
  ok: false,
  code: "cut_off",
  message:
    "The stream has just been upgraded, and cannot judge old readings until its results are in reach. Send them again.",
};

/**
 * Tries for a few seconds to get a directory that has `unarchived`. The rendezvous writes that when it first runs, from
 * the readings that it has been shipped, so `report` must ship a parcel.
 */
export async function learnUnarchived(port: Port, leaf: DirectoryHolder, report: () => Promise<void>): Promise<void> {
  const deadline = port.now() + unarchivedWaitMs;
  const unknown = () => leaf.directory.unarchived === undefined;
  await report();
  while (unknown() && port.now() < deadline) {
    await refreshDirectory(port, leaf);
    if (unknown()) await port.sleep(pauseMs);
  }
}
