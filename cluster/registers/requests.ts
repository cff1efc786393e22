import { getOrCreate } from "../../core/lists.ts";
import type { AnswerOf, MethodOf, RequestOf } from "../../core/protocol/messages/messages.ts";
import type { KeyRead, TaggedValue } from "../../core/protocol/messages/register.ts";
import type { Refusal } from "../../core/protocol/messages/reply.ts";
import { copyName, registerHosts } from "../../core/protocol/names.ts";
import type { Caller } from "../../runtime/port.ts";
import { Hedge, requestDeadlineMs } from "./hedge.ts";
import type { RegisterRole } from "./paxos/peers.ts";

/** One hedge per caller, shared by all its registers, since an outage cuts off a whole host. */
const hedges = new WeakMap<object, Hedge>();

/** One attempt to have some copy of a register answer. More than one may run the request. */
export function askRegister<Role extends RegisterRole, Method extends MethodOf<Role>>(
  caller: Caller,
  role: Role,
  name: string,
  method: Method,
  request: RequestOf<Role, Method>,
  deadlineMs = requestDeadlineMs,
): Promise<AnswerOf<Role, Method> | Refusal> {
  const hedge = getOrCreate(hedges, caller.identity, () => new Hedge(registerHosts.length, 1));
  // A write takes longer than a read, and hedging it costs more, since the two copies then compete as proposers.
  const hedgeMs = method === "read" ? 700 : 1000;
  const askCopy = (copy: number, leftMs: number) =>
    caller.call(role, copyName(name, copy), method, request, leftMs) as Promise<AnswerOf<Role, Method> | Refusal>;
  return hedge.ask(caller, { hedgeMs, deadlineMs }, askCopy);
}

/** One attempt to read one or more keys in one call. Undefined if it failed. */
export async function readTogether(
  caller: Caller,
  role: RegisterRole,
  name: string,
  [first, ...also]: KeyRead[],
  deadlineMs: number,
): Promise<(TaggedValue | null)[] | undefined> {
  const reply = await askRegister(caller, role, name, "read", { ...first!, also }, deadlineMs);
  if (!reply.ok) return undefined;
  if (reply.others) return [reply.held, ...reply.others];
  // A copy that runs the previous release answers for one key at a time.
  const replies = await Promise.all(also.map((read) => askRegister(caller, role, name, "read", read, deadlineMs)));
  return replies.every((other) => other.ok) ? [reply.held, ...replies.map(({ held }) => held)] : undefined;
}
