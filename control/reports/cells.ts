import { meanLoad } from "../../core/adaptation/triggers.ts";
import { gone } from "../../core/protocol/messages/reply.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { cellName } from "../../core/protocol/names.ts";
import { branchLoad, leafLoad } from "../../core/tree/load.ts";
import type { TreeCell } from "../../core/tree/tree.ts";
import { fanOut } from "../../runtime/calls.ts";
import { type Caller, promptDeadlineMs } from "../../runtime/port.ts";

export interface CellReport extends TreeCell {
  /** A share of its capacity; null if the cell did not answer. */
  load: number | null;
  overload: string | null;
}

export function reportCells(caller: Caller, { tree, incarnation }: Directory): Promise<CellReport[]> {
  return fanOut(tree.cells, async (cell) => {
    const reply = cell.deposed
      ? gone
      : await caller.call("cell", cellName(incarnation, cell), "status", {}, 2 * promptDeadlineMs);
    if (!reply.ok) return { ...cell, load: null, overload: null };
    const load = meanLoad((cell.level === 0 ? leafLoad : branchLoad)(reply.load));
    return { ...cell, load, overload: reply.overload };
  });
}
