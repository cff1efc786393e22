import { changeDirectory } from "../../cluster/directory/client.ts";
import { Failure, failureOf } from "../../cluster/errors.ts";
import { askRendezvous } from "../../cluster/failure-detection/failover-client.ts";
import { editDirectory } from "../../cluster/registers/client.ts";
import type { TimeSpan } from "../../core/archive/spans.ts";
import { gone } from "../../core/protocol/messages/reply.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { cellName } from "../../core/protocol/names.ts";
import { earliestMs } from "../../core/protocol/time.ts";
import { labelOf, type Replica } from "../../core/tree/tree.ts";
import { fanOut } from "../../runtime/calls.ts";
import { type Caller, promptDeadlineMs } from "../../runtime/port.ts";

/** What is given up with a leaf. */
export interface Loss {
  /** Holds the readings that it reported and had not archived. Null if there are none. */
  span: TimeSpan | null;
  /** When it was replaced. What it took and never reported is lost too, and nothing knows the times of that. */
  deposedAt: number;
}

/**
 * Gives up a deposed leaf that will not come back. Whatever waited for it goes on, and the windows that counted
 * readings which only it held are made again without them. With `dryRun` it only says what would be lost.
 */
export async function abandonCell(caller: Caller, directory: Directory, label: string, dryRun = false): Promise<Loss> {
  const { incarnation, tree, stream, version: directoryVersion } = directory;
  const cell = tree.cells.find(({ id }) => labelOf(id) === label);
  if (!cell)
    throw new Failure(404, "cell_not_found", `Stream ${stream} has no cell ${JSON.stringify(label.slice(0, 64))}.`);
  if (!cell.deposed)
    throw new Failure(
      409,
      "not_deposed",
      `${label} has not been replaced. Only a leaf that /tree lists as deposed can be abandoned.`,
    );
  const { span } = await askRendezvous(caller, directory, "unarchived", { directoryVersion, leaf: cell.id });
  const loss = { span, deposedAt: cell.deposed.time };
  if (dryRun) return loss;
  const lostBefore = span?.to ?? earliestMs;
  await editDirectory(caller, incarnation, { type: "abandon", cell: cell.id, lostBefore, time: caller.now() });
  if (!(await changeDirectory(caller, incarnation, () => null))) throw failureOf(gone);
  await eraseAbandoned(caller, incarnation, [cell]);
  return loss;
}

/** One attempt, since they are seldom in reach. The cron tries again for as long as the stream exists. */
export async function eraseAbandoned(caller: Caller, incarnation: string, leaves: Replica[] = []): Promise<void> {
  await fanOut(leaves, (leaf) => caller.call("cell", cellName(incarnation, leaf), "erase", {}, promptDeadlineMs));
}
