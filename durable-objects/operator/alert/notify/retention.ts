import { limits } from "../../../../core/protocol/limits.ts";
import type { ChangeLog } from "./change-log.ts";
import { entriesPerTurn, type Queue } from "./queue.ts";

const pagesPerTurn = 32;

/** Gives up a queue's oldest entries while it has too many. Returns true if there is more to do than fits in a turn. */
export function shedExcess(queue: Queue): boolean {
  const isOver = () => queue.state.undelivered > limits.webhooksWaitingMax;
  for (let count = 0; count < entriesPerTurn && isOver(); count++) {
    const entry = queue.oldestWaiting();
    if (!entry) break;
    queue.abandon(entry, "Too many were waiting.");
  }
  return isOver();
}

/**
 * Deletes the oldest pages while the history is too large or too old. A page with an entry that is still waiting stays,
 * with all that follow it, until the log is full. Returns true if there is more to do than fits in a turn.
 */
export function trimLog(log: ChangeLog, queues: Queue[], now: number): boolean {
  const { state } = log;
  for (let steps = 0; state.start < state.end; steps++) {
    if (state.bytes <= limits.alertHistoryBytesMax && now - log.startAt <= limits.alertHistoryMs) break;
    if (steps === pagesPerTurn) return true;
    const { to } = log.at(state.start).page;
    for (const queue of queues) {
      while (queue.state.oldest < to) {
        const entry = queue.oldestWaiting();
        if (!entry || entry.sequence >= to) continue;
        if (state.bytes <= limits.alertLogBytesMax) return false;
        queue.abandon(entry, "Too much was waiting.");
      }
    }
    log.dropFirstPage();
  }
  return false;
}
