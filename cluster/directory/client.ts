import type { AnswerOf, MethodOf, RequestOf } from "../../core/protocol/messages/messages.ts";
import type { Refusal } from "../../core/protocol/messages/reply.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { cellName } from "../../core/protocol/names.ts";
import { leavesOf, type TreeCell } from "../../core/tree/tree.ts";
import { fanOut } from "../../runtime/calls.ts";
import type { Caller } from "../../runtime/port.ts";
import { failureOf } from "../errors.ts";
import { askRendezvous, callWithFailover, suspectCell } from "../failure-detection/failover-client.ts";
import { directoryRegister, updateDirectory } from "../registers/client.ts";

const flushMs = 5000;

/** Null once the stream is deleted or being deleted. */
export async function readDirectory(caller: Caller, incarnation: string): Promise<Directory | null> {
  const directory = await directoryRegister(caller, incarnation).read();
  return directory?.deleted ? null : directory;
}

/** The keys to change, or null for none. Like any change to a register, it must be idempotent. */
type Change = (directory: Directory) => Partial<Directory> | null;

/**
 * Changes a directory, and returns once the rendezvous and leaves have adopted it; null if the stream is gone. They are
 * told even if nothing changed, in case an earlier attempt was cut short. `drain` also makes the leaves' data stable.
 */
export async function changeDirectory(
  caller: Caller,
  incarnation: string,
  change: Change,
  { drain = false } = {},
): Promise<Directory | null> {
  const directory = await updateDirectory(caller, incarnation, (current) => {
    const [changed, version] = [change(current), current.version + 1];
    return changed ? { ...current, ...changed, version, configVersion: version } : current;
  });
  if (!directory) return null;
  await askRendezvous(caller, directory, "configure", { directory });
  await askLeaves(caller, directory, "configure", { directory, ...(drain && { drain: "stable" as const }) });
  return directory;
}

/** Calls the leaves, each of which must answer. A leaf that has retired or been deposed is skipped. */
export async function askLeaves<Method extends MethodOf<"cell">>(
  caller: Caller,
  directory: Directory,
  method: Method,
  request: RequestOf<"cell", Method>,
  which = (_leaf: TreeCell) => true,
) {
  const replies = await fanOut(servingLeaves(directory).filter(which), async (leaf) => {
    const name = cellName(directory.incarnation, leaf);
    const call = (deadlineMs: number) =>
      caller.call("cell", name, method, request, deadlineMs) as Promise<{ ok: true } | Refusal>;
    const reply = await callWithFailover(caller, name, call, () => suspectCell(caller, directory, leaf.id));
    if (reply.ok) return [reply as AnswerOf<"cell", Method>];
    if (reply.code === "gone" || reply.code === "stale") return [];
    throw failureOf(reply);
  });
  return replies.flat(1) as AnswerOf<"cell", Method>[];
}

const servingLeaves = ({ tree }: Directory) => leavesOf(tree).filter(({ deposed }) => !deposed);

/**
 * Asks the leaves, once, to ship what they hold. Nothing is miscounted if they do not. It brings counters up to date,
 * and makes a new query begin with the readings that follow it, not with those of the last epoch.
 */
export async function flushLeaves(caller: Caller, directory: Directory): Promise<void> {
  const names = servingLeaves(directory).map((leaf) => cellName(directory.incarnation, leaf));
  await fanOut(names, (name) => caller.call("cell", name, "configure", { directory, drain: "applied" }, flushMs));
}

/** Has the gateways that watch a stream look at its directory again. */
export function recheckWatches(caller: Caller, { watches, incarnation }: Directory): Promise<void> {
  return recheckGateways(caller, [...new Set(watches.map(({ gateway }) => gateway))], incarnation);
}

/** Has gateways look at a stream or an operator again. One that is unreachable does so by itself later. */
export async function recheckGateways(caller: Caller, gateways: string[], incarnation: string): Promise<void> {
  await fanOut(gateways, async (gateway) => {
    const recheck = () => caller.call("gateway", gateway, "recheck", { incarnation });
    if (!(await recheck()).ok) await recheck();
  });
}
