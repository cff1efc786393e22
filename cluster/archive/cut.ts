import type { Cut, SettlingRound, Unsure } from "../../core/protocol/data/archive.ts";
import { unreachable } from "../../core/protocol/messages/reply.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { cellName } from "../../core/protocol/names.ts";
import { cellOf, isAway, leavesOf } from "../../core/tree/tree.ts";
import { fanOut } from "../../runtime/calls.ts";
import { type Caller, promptDeadlineMs } from "../../runtime/port.ts";
import { failureOf } from "../errors.ts";
import { callWithFailover, suspectCell } from "../failure-detection/failover-client.ts";

export interface TakenCut {
  cut: Cut;
  directoryVersion: number;
  /** By leaf. */
  unsure: Record<number, Unsure>;
  /** The leaves that did not answer, or that know of a later round. They are not in the cut. */
  away: number[];
  /** Those of them that the directory lists as deposed. */
  fenced: number[];
  /** The leaves that have lately settled readings, or may have before they retired. */
  settling: number[];
}

/**
 * Asks every leaf that is not known to be away. `directory` must have been read from its register after the request
 * began.
 */
export async function takeCut(caller: Caller, directory: Directory, round?: SettlingRound): Promise<TakenCut> {
  const request = { directoryVersion: directory.version, ...(round && { round }) };
  const taken: TakenCut = {
    cut: {},
    directoryVersion: directory.version,
    unsure: {},
    away: [],
    fenced: [],
    settling: [],
  };
  await fanOut(leavesOf(directory.tree), async (leaf) => {
    const name = cellName(directory.incarnation, leaf);
    const call = (deadlineMs: number) => caller.call("cell", name, "cut", request, deadlineMs);
    const reply = isAway(leaf)
      ? unreachable
      : leaf.deposed
        ? await call(promptDeadlineMs)
        : await callWithFailover(caller, name, call, () => suspectCell(caller, directory, leaf.id));
    if (reply.ok && !reply.superseded) {
      taken.cut[leaf.id] = reply.through;
      if (reply.unsure) taken.unsure[leaf.id] = reply.unsure;
      if (reply.settledLately) taken.settling.push(leaf.id);
    } else if (reply.ok || reply.code === "unreachable" || reply.code === "stale") taken.away.push(leaf.id);
    // A leaf that is gone has retired, so the index has all its readings.
    else if (reply.code === "gone") taken.settling.push(leaf.id);
    else throw failureOf(reply);
  });
  taken.fenced = taken.away.filter((leaf) => cellOf(directory.tree, leaf)!.deposed);
  return taken;
}
