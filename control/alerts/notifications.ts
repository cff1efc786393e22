import { failureOf, notFound } from "../../cluster/errors.ts";
import { callOperator, isBehind } from "../../cluster/operators/client.ts";
import { askOperator } from "../../cluster/operators/locator.ts";
import { limits } from "../../core/protocol/limits.ts";
import type { AlertHistoryRange } from "../../core/protocol/messages/operators.ts";
import type { AlertHistory, AlertTest } from "../../core/protocol/schemas/notifications.ts";
import { type Caller, callDeadlineMs } from "../../runtime/port.ts";
import { requireAlert } from "./alerts.ts";
import { installAlert } from "./installation.ts";

export async function readAlertHistory(caller: Caller, name: string, range: AlertHistoryRange): Promise<AlertHistory> {
  const reply = await callOperator(caller, await installedOperator(caller, name), "alertHistory", range);
  if (!reply) throw notFound("alert", name);
  return { changes: reply.changes, next: reply.next };
}

/** Makes one attempt, since another could send the message twice. */
export async function testAlert(caller: Caller, name: string): Promise<AlertTest> {
  const operator = await installedOperator(caller, name);
  const options = { deadlineMs: limits.alertTestMs + callDeadlineMs, failover: false };
  const reply = await askOperator(caller, operator, "testAlert", {}, options);
  if (!reply.ok) throw reply.code === "gone" ? notFound("alert", name) : failureOf(reply);
  return { deliveries: reply.deliveries };
}

/** Finishes any interrupted change, so that the operator has the receivers that were saved. */
async function installedOperator(caller: Caller, name: string): Promise<string> {
  const entry = await requireAlert(caller, name);
  if (await isBehind(caller, entry)) await installAlert(caller, entry);
  return entry.operator;
}
