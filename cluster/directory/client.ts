import { limits } from "../../core/protocol/limits.ts";
import type { AnswerOf, MethodOf, Refusal, RequestOf } from "../../core/protocol/messages/messages.ts";
import type { Directory, InstalledQuery } from "../../core/protocol/metadata/directory.ts";
import { revisableMsOf, tuningOf } from "../../core/protocol/metadata/settings.ts";
import { cellName } from "../../core/protocol/names.ts";
import { leavesOf, type TreeCell } from "../../core/tree/tree.ts";
import { fanOut } from "../../runtime/calls.ts";
import type { Caller } from "../../runtime/port.ts";
import { Failure, failureOf } from "../errors.ts";
import { askRendezvous, callWithFailover, suspectCell } from "../failure-detection/failover-client.ts";
import { callOperator } from "../operators/client.ts";
import { directoryRegister } from "../registers/client.ts";

const flushMs = 5000;

/** Null once the stream is deleted, or on its way to that. */
export async function readDirectory(caller: Caller, incarnation: string): Promise<Directory | null> {
  const directory = await directoryRegister(caller, incarnation).read();
  return directory?.deleted ? null : directory;
}

/** The keys to change, or null for none. Like any change to a register, it must be idempotent. */
type Change = (directory: Directory) => Partial<Directory> | null;

/**
 * Changes a directory, and returns once its objects all work by it; null if the stream is gone. They are told even if
 * nothing changed, since an earlier attempt may have stopped half-way. With `drain`, all that the leaves hold is also made stable.
 */
export async function changeDirectory(
  caller: Caller,
  incarnation: string,
  change: Change,
  { drain = false } = {},
): Promise<Directory | null> {
  const directory = await directoryRegister(caller, incarnation).update((current) => {
    const changed = current && !current.deleted ? change(current) : null;
    if (!current || !changed) return current;
    return { ...current, ...changed, version: current.version + 1, configVersion: current.version + 1 };
  });
  if (!directory || directory.deleted) return null;
  await askRendezvous(caller, directory, "configure", { directory });
  await askLeaves(caller, directory, "configure", { directory, ...(drain && { drain: "stable" as const }) });
  return directory;
}

/** Calls the leaves, each of which must answer. One that has retired or been deposed is passed over. */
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
 * Asks the leaves, once, to ship what they hold. Nothing is miscounted if they do not; it makes counters current, and
 * makes a new query begin with the readings that follow it and not with those of the last epoch.
 */
export async function flushLeaves(caller: Caller, directory: Directory): Promise<void> {
  const names = servingLeaves(directory).map((leaf) => cellName(directory.incarnation, leaf));
  await fanOut(names, (name) => caller.call("cell", name, "configure", { directory, drain: "applied" }, flushMs));
}

/** The change that installs a query, or a later version of it. */
export function withQuery(directory: Directory, query: Omit<InstalledQuery, "since">): Partial<Directory> | null {
  const installed = directory.queries.find(({ id }) => id === query.id);
  if (installed && installed.version >= query.version) return null;
  if (!installed) requireRoom(directory);
  const since = directory.version + 1;
  return {
    queries: [...directory.queries.filter((other) => other !== installed), { ...query, since }],
    foldsVersion: since,
  };
}

/** The change that removes a query, if `which` picks it. */
export function withoutQueries(
  directory: Directory,
  which: (query: InstalledQuery) => boolean,
): Partial<Directory> | null {
  const queries = directory.queries.filter((query) => !which(query));
  return queries.length < directory.queries.length ? { queries, foldsVersion: directory.version + 1 } : null;
}

function requireRoom(directory: Directory): void {
  if (directory.queries.length < limits.queriesPerStreamMax) return;
  const message = `Stream ${directory.stream} already has ${limits.queriesPerStreamMax} queries. Delete one first.`;
  throw new Failure(409, "too_many", message);
}

/** Null if the query has no operator. */
export async function configureOperator(
  caller: Caller,
  directory: Directory,
  { name: query, operator, version, sql }: Pick<InstalledQuery, "name" | "operator" | "version" | "sql">,
) {
  if (operator === null) return null;
  const tuning = tuningOf(directory.settings);
  const stream = { stream: directory.incarnation, directoryVersion: directory.version };
  const times = { clock: tuning.clock, retentionMs: tuning.retentionMs, revisableMs: revisableMsOf(tuning) };
  return callOperator(caller, operator, "configure", { kind: "keep", query, version, sql, ...stream, ...times });
}

/** Has the gateways that watch a stream look at its directory again. */
export function recheckWatches(caller: Caller, { watches, incarnation }: Directory): Promise<void> {
  return recheckGateways(caller, [...new Set(watches.map(({ gateway }) => gateway))], incarnation);
}

/** The same for a stream or an operator. A gateway that is out of reach looks again by itself, later. */
export async function recheckGateways(caller: Caller, gateways: string[], incarnation: string): Promise<void> {
  await fanOut(gateways, async (gateway) => {
    const recheck = () => caller.call("gateway", gateway, "recheck", { incarnation });
    if (!(await recheck()).ok) await recheck();
  });
}
