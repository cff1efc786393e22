import type { MethodOf, ReplyOf, RequestOf } from "../../core/protocol/messages/messages.ts";
import type { OperatorLocation } from "../../core/protocol/messages/operators.ts";
import { type Refusal, unreachable } from "../../core/protocol/messages/reply.ts";
import { incarnationOf, locationsName, operatorReplicaName } from "../../core/protocol/names.ts";
import { CallerCache } from "../../runtime/cache/caller-cache.ts";
import type { Caller } from "../../runtime/port.ts";
import { askRegister } from "../registers/requests.ts";

const movesMax = 4;
/** Covers a standby's probes and its claim. */
const verdictDeadlineMs = 8000;
/** For each caller, the last known name of an operator, by the name that the caller uses for it. */
const lastLocations = new CallerCache<string>();

/** The location is null if the operator has no record. `name` is any name that the operator has had. */
export async function readOperatorLocation(
  caller: Caller,
  name: string,
): Promise<{ ok: true; location: OperatorLocation | null } | Refusal> {
  const reply = await askRegister(caller, "catalog", locationsName, "read", { key: incarnationOf(name) });
  return reply.ok ? { ok: true, location: (reply.held?.value ?? null) as OperatorLocation | null } : reply;
}

export interface AskOptions {
  deadlineMs?: number | undefined;
  /** Whether to have a standby check on an operator that does not answer. That can take some seconds more. */
  failover?: boolean;
}

/** One attempt to call an operator by any name that it has had. `gone` means that it has been deleted. */
export async function askOperator<Method extends MethodOf<"operator">>(
  caller: Caller,
  name: string,
  method: Method,
  request: RequestOf<"operator", Method>,
  { deadlineMs, failover = true }: AskOptions = {},
): Promise<ReplyOf<"operator", Method> | Refusal> {
  for (let moves = 0; moves < movesMax; moves++) {
    const reply = await askWhereLastFound(caller, name, method, request, { deadlineMs, failover });
    if (reply !== "moved") return reply;
  }
  return unreachable;
}

/** As `askOperator`, but does not follow a takeover: it returns "moved", and the next call goes to the successor. */
export async function askWhereLastFound<Method extends MethodOf<"operator">>(
  caller: Caller,
  name: string,
  method: Method,
  request: RequestOf<"operator", Method>,
  { deadlineMs, failover = false }: AskOptions = {},
): Promise<ReplyOf<"operator", Method> | Refusal | "moved"> {
  const at = lastLocations.get(caller, name) ?? name;
  const reply = await caller.call("operator", at, method, request, deadlineMs);
  const { code } = reply as { code?: string };
  if (code !== "gone" && code !== "unreachable") return reply;
  const read = await readOperatorLocation(caller, name);
  if (!read.ok) return read;
  const { location } = read;
  if (!location) return reply;
  const suspected = failover && code === "unreachable" && location.operator === at;
  const primary = suspected ? await suspectOperator(caller, location) : location.operator;
  if (primary === at) return reply;
  lastLocations.set(caller, name, primary);
  return "moved";
}

/** The names of the standbys that could take over. */
export function standbysOf({ operator, succession }: OperatorLocation): string[] {
  return (succession?.replicas ?? []).filter(({ inSync }) => inSync).map((each) => operatorReplicaName(operator, each));
}

/** Has a standby probe the primary, and take over if need be. Returns the primary's name after that. */
async function suspectOperator(caller: Caller, location: OperatorLocation): Promise<string> {
  for (const standby of standbysOf(location)) {
    const reply = await caller.call("operator", standby, "suspect", { version: location.version! }, verdictDeadlineMs);
    if (reply.ok) return reply.operator;
  }
  return location.operator;
}
