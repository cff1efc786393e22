import { limits } from "../../core/protocol/limits.ts";
import type { AnswerOf, MethodOf, RequestOf } from "../../core/protocol/messages/messages.ts";
import type { OperatorLocation } from "../../core/protocol/messages/operators.ts";
import type { Refusal } from "../../core/protocol/messages/reply.ts";
import { locationsName } from "../../core/protocol/names.ts";
import { fanOut, retrying } from "../../runtime/calls.ts";
import type { Caller } from "../../runtime/port.ts";
import { failureOf } from "../errors.ts";
import { catalogValues } from "../registers/client.ts";
import { askOperator } from "./locator.ts";

/** The first attempt is short, so that a standby is soon woken if the operator is lost. */
const firstDeadlineMs = 3000;

/** Calls an operator wherever it is now, with retries, and throws if that fails. Null if it has been deleted. */
export async function callOperator<Method extends MethodOf<"operator">>(
  caller: Caller,
  name: string,
  method: Method,
  request: RequestOf<"operator", Method>,
): Promise<AnswerOf<"operator", Method> | null> {
  let attempts = 0;
  const attempt = () => {
    const deadlineMs = attempts++ === 0 ? firstDeadlineMs : undefined;
    return askOperator(caller, name, method, request, { deadlineMs }) as Promise<{ ok: true } | Refusal>;
  };
  const reply = await retrying(caller, attempt);
  if (!reply.ok && reply.code !== "gone") throw failureOf(reply);
  return reply.ok ? (reply as AnswerOf<"operator", Method>) : null;
}

/** One attempt to read an operator's status, which wakes no standby. Null if it did not answer, or has been deleted. */
export async function operatorStatus(caller: Caller, name: string, deadlineMs?: number) {
  const reply = await askOperator(caller, name, "status", {}, { deadlineMs, failover: false });
  return reply.ok ? reply : null;
}

/** Throws if an operator is unreachable, so that a change is not begun which an outage would leave half made. */
export async function requireReachable(caller: Caller, operators: (string | undefined)[]): Promise<void> {
  const named = operators.filter((operator) => operator !== undefined);
  await fanOut(named, (operator) => callOperator(caller, operator, "status", {}));
}

/** Whether the operator of a query or an alert has yet to be configured with this version. */
export async function isBehind(caller: Caller, { operator, version }: { operator: string; version: number }) {
  return ((await callOperator(caller, operator, "status", {}))?.version ?? 0) < version;
}

/**
 * Calls some operators, then those that they name, and so on. So `connect` returns once every operator upstream knows
 * what is needed of it, and `flush` once every operator downstream has their results.
 */
export async function walkOperators(caller: Caller, names: string[], method: "connect" | "flush"): Promise<void> {
  let next = names;
  for (let level = 0; next.length > 0 && level <= limits.queryLevelsMax * limits.joinInputsMax; level++) {
    const replies = await fanOut(next, (name) => callOperator(caller, name, method, {}));
    next = [...new Set(replies.flatMap((reply) => reply?.next ?? []))];
  }
}

export function listOperatorLocations(caller: Caller): Promise<OperatorLocation[]> {
  return catalogValues<OperatorLocation>(caller, locationsName);
}
