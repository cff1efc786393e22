/* A release with one webhook for each alert stored each waiting message in a row of its own. */
import type { DeliveryCounts } from "../../../../core/protocol/schemas/notifications.ts";
import { under } from "../../../../runtime/storage/keys.ts";
import type { Records } from "../../../../runtime/storage/records.ts";
import type { Item } from "./change-log.ts";

const prefix = "webhook/";
const stateKey = "webhooks";

/** `sequence` is the last number that a `webhook-id` had. */
export function earlierState(records: Records): (DeliveryCounts & { sequence: number }) | undefined {
  return records.get(stateKey);
}

/** Yields the waiting messages in order, in runs that were queued together, and then deletes all that was stored. */
export function* takeEarlierMessages(records: Records): Generator<{ items: Item[]; at: number }> {
  const runLengthMax = 1024;
  let run: { items: Item[]; at: number } | undefined;
  for (const key of records.walk(under(prefix))) {
    const { sequence, group, queuedAt, body } = records.get<{
      sequence: number;
      group: string;
      queuedAt: number;
      body: string;
    }>(key)!;
    if (run?.at !== queuedAt || run.items.length === runLengthMax) {
      if (run) yield run;
      run = { items: [], at: queuedAt };
    }
    run.items.push({ key: group, change: JSON.parse(body), number: sequence });
  }
  if (run) yield run;
  records.deleteRange(under(prefix));
  records.delete(stateKey);
}
