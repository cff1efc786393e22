import type { Directory } from "../protocol/directory.ts";
import { commitHandover } from "./changes.ts";

/**
 * A change that the directory makes itself, so that it loses no race however far away its author is. Each may be
 * repeated, or arrive long after its author has given up.
 */
export type Edit = { type: "commit"; handover: number; slots: number[]; time: number; reason: string };

/** Returns the directory that it was given if there is nothing to change. */
export function applyEdit(directory: Directory, edit: Edit): Directory {
  if (directory.deleted) return directory;
  const tree = commitHandover(directory.tree, edit.handover, edit.slots, edit);
  return tree === directory.tree ? directory : { ...directory, version: directory.version + 1, tree };
}
