import {
  chatBody,
  intervalsMs,
  isChat,
  resolveBody,
  triggerBody,
  webhookBody,
} from "../../../../core/notify/formats.ts";
import { type MessageColumns, sampleChange } from "../../../../core/notify/samples.ts";
import { addToBurst, emptyBurst } from "../../../../core/notify/wording.ts";
import { limits } from "../../../../core/protocol/limits.ts";
import type { AlertChange } from "../../../../core/protocol/metadata/alerts.ts";
import type { AlertTest } from "../../../../core/protocol/schemas/notifications.ts";
import { formatTime } from "../../../../core/protocol/time.ts";
import { randomId } from "../../../../runtime/calls.ts";
import type { Port } from "../../../../runtime/port.ts";
import { type Endpoint, messageId } from "./endpoint.ts";
import type { IncidentQueue } from "./incident-queue.ts";
import type { Queue } from "./queue.ts";

type Answer = Omit<AlertTest["deliveries"][number], "receiver" | "format">;

const pollMs = 100;
const resolveAttemptsMax = 3;

/** Sends one marked message ahead of a receiver's queue, and within its rate. It is in no history and no count. */
export async function sendTest(
  port: Port,
  alert: string,
  columns: MessageColumns,
  queue: Queue,
): Promise<AlertTest["deliveries"][number]> {
  const { endpoint } = queue;
  const { id: receiver, format } = endpoint.receiver;
  const [name, time] = [`test_${randomId(port)}`, formatTime(port.now())];
  const id = messageId(port, name);
  const change: AlertChange = { ...sampleChange(alert, time, columns), test: true };
  const endsAt = port.now() + limits.alertTestMs;
  const send = async (body: string, startBy: number): Promise<Answer> => {
    if (format !== "webhook" && !(await awaitTurn(port, endpoint, startBy)))
      return { ok: false, status: null, error: "The receiver is busy, or has asked for a pause. Try again later." };
    const { ok, status, error } = (await endpoint.post(id, body)).attempt;
    return { ok, status, error };
  };
  const startBy = port.now() + limits.webhookTimeoutMs + intervalsMs[format];

  const sendIncident = async (incident: string): Promise<Answer> => {
    const triggered = await send(triggerBody(endpoint.receiver, incident, change, endpoint.template), startBy);
    // A trigger that got no answer may still have arrived.
    if (!triggered.ok && triggered.status !== null) return triggered;
    let resolved: Answer | undefined;
    for (let attempts = 0; attempts < resolveAttemptsMax && !resolved?.ok; attempts++)
      resolved = await send(resolveBody(endpoint.receiver, incident), endsAt - limits.webhookTimeoutMs);
    if (!triggered.ok || resolved!.ok) return triggered;
    return { ...resolved!, error: `The test's incident is still open. ${resolved!.error}` };
  };

  if (format === "webhook")
    return { receiver, format, ...(await send(webhookBody(change, endpoint.template), startBy)) };
  if (endpoint.reserved) return { receiver, format, ok: false, status: null, error: "Another test is under way." };
  endpoint.reserved = true;
  const answer = isChat(format)
    ? await send(chatBody(format, addToBurst(emptyBurst(), change), endpoint.template), startBy)
    : await sendIncident((queue as IncidentQueue).dedupKeyOf(name));
  endpoint.reserved = false;
  return { receiver, format, ...answer };
}

/** False if the receiver cannot be sent to by then. */
async function awaitTurn(port: Port, endpoint: Endpoint, byMs: number): Promise<boolean> {
  for (;;) {
    const freeAt = Math.max(endpoint.readyAt, port.now() + (endpoint.sending > 0 ? pollMs : 0));
    if (freeAt > byMs) return false;
    if (freeAt <= port.now()) return true;
    await port.sleep(freeAt - port.now());
  }
}
