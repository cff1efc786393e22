import { limits, sizes } from "../../../../core/protocol/limits.ts";
import type { AlertHistoryRange } from "../../../../core/protocol/messages/operators.ts";
import type { AlertHistory, AlertHistoryEntry } from "../../../../core/protocol/schemas/notifications.ts";
import { formatTime } from "../../../../core/protocol/time.ts";
import type { Port } from "../../../../runtime/port.ts";
import { type ChangeLog, type Entry, isFor, untried } from "./change-log.ts";
import { idOf } from "./endpoint.ts";
import type { Queue } from "./queue.ts";

/** A page of the log, newest first. Expired entries are left out, since an idle alert does not wake to delete them. */
export function readHistory(
  port: Port,
  log: ChangeLog,
  queues: Queue[],
  { after, limit }: AlertHistoryRange,
): AlertHistory {
  const isKept = (sequence: number) =>
    sequence >= log.state.start && port.now() - log.at(sequence).at <= limits.alertHistoryMs;
  const changes: AlertHistoryEntry[] = [];
  let sequence = Math.min(after ?? log.state.end, log.state.end) - 1;
  for (let characters = 0; isKept(sequence) && changes.length < limit && characters < sizes.messageBytes; sequence--) {
    const entry = log.at(sequence);
    const { type: _type, alert: _alert, ...change } = entry.change;
    const deliveries = deliveriesOf(entry, log, queues);
    const recordedAt = formatTime(entry.at);
    changes.push({ id: idOf(port, entry), recordedAt, ...change, ...(entry.muted && { muted: true }), deliveries });
    characters += JSON.stringify(changes.at(-1)).length;
  }
  return { changes, next: isKept(sequence) ? String(sequence + 1) : null };
}

function deliveriesOf(entry: Entry, log: ChangeLog, queues: Queue[]): AlertHistoryEntry["deliveries"] {
  return entry.receivers
    .filter(({ id }) => isFor(entry, id))
    .map(({ id, format }) => {
      const queue = queues.find(({ endpoint }) => endpoint.receiver.id === id);
      const { due: _, ...delivery } = queue?.deliveryOf(entry) ?? log.deliveryOf(entry, id) ?? untried;
      const dropped = !queue && delivery.state === "waiting";
      return { receiver: id, format, ...delivery, ...(dropped && { state: "abandoned", error: removedReason }) };
    });
}

export const removedReason = "The receiver was removed.";
