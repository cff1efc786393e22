import type { Directory } from "../../core/protocol/metadata/directory.ts";
import type { Tuning } from "../../core/protocol/metadata/settings.ts";
import type { Edit } from "../../core/tree/edits.ts";
import { placeNewBranches } from "../../core/tree/placement.ts";
import type { Tree } from "../../core/tree/tree.ts";
import type { Port } from "../../runtime/port.ts";
import { ignoreFailure } from "../errors.ts";
import type { Placer } from "../placement/placer.ts";
import { editDirectory, updateDirectory } from "../registers/client.ts";

/** The part of a role that holds its copy of the directory. */
export interface DirectoryHolder {
  /** The object's number in the directory. */
  readonly id: number;
  readonly directory: Directory;
  readonly tuning: Tuning;
  readonly placer: Placer;
  /** Ignores a directory that is not newer; stores one that is. */
  adopt(directory: Directory): void;
}

type Adopter = Pick<DirectoryHolder, "directory" | "adopt">;

/**
 * Changes the tree by compare-and-swap, and has `holder` adopt the outcome. False if the directory was out of reach: the
 * change may then have been made, or may yet be. If the stream has been deleted, the object is erased.
 */
export function editTree(port: Port, holder: DirectoryHolder, change: (tree: Tree) => Tree): Promise<boolean> {
  return amendDirectory(port, holder, (current) => {
    const { space, policy } = holder.placer;
    const tree = placeNewBranches(change(current.tree), current.rendezvous, space, policy);
    return tree === current.tree ? current : { ...current, version: current.version + 1, tree };
  });
}

/** Has `holder` adopt the current directory. Returns as `editTree` does. */
export function refreshDirectory(port: Port, holder: Adopter): Promise<boolean> {
  return amendDirectory(port, holder, (current) => current);
}

/** As `editTree`, for any part of the directory. */
export function amendDirectory(
  port: Port,
  holder: Adopter,
  change: (directory: Directory) => Directory,
): Promise<boolean> {
  return adoptOutcome(port, holder, () => updateDirectory(port, holder.directory.incarnation, change));
}

/** As `editTree`, for an edit that the register applies itself. */
export function submitEdit(port: Port, holder: Adopter, edit: Edit): Promise<boolean> {
  return adoptOutcome(port, holder, () => editDirectory(port, holder.directory.incarnation, edit));
}

async function adoptOutcome(port: Port, holder: Adopter, change: () => Promise<Directory | null>): Promise<boolean> {
  const directory = await change().catch(ignoreFailure);
  if (directory === undefined) return false;
  if (!directory || directory.deleted) return port.expire();
  // The rendezvous passes it on to every cell in its receipts.
  if (directory.version > holder.directory.version && port.name !== directory.rendezvous) {
    port.background(port.call("rendezvous", directory.rendezvous, "configure", { directory }));
  }
  holder.adopt(directory);
  return true;
}
