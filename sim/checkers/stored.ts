import { deepStrictEqual, ok } from "node:assert/strict";
import type { Row } from "../scenario/query-model.ts";
import type { Deletions } from "./deletions.ts";
import { type Counted, type Sent, timesOf } from "./sent.ts";

interface Expectations {
  sent: Sent[];
  deletions: Deletions;
  timesAllowed(reading: Sent): number;
}

/**
 * Checks an answer of `/readings` that was asked for at `askedAt`. It has each reading as it was sent, in order, no
 * more often than allowed, and none that was deleted. If it says that it is complete, it has all that were
 * acknowledged. Returns its readings.
 */
export function checkStored(
  { readings, complete }: { readings: Row[]; complete: boolean },
  askedAt: number,
  { sent, deletions, timesAllowed }: Expectations,
): Counted[] {
  const times = new Map<number, number>();
  const stored = readings.map(({ time: iso, ...fields }) => {
    const [reading, time] = [sent[fields.id as number], Date.parse(iso as string)];
    ok(reading, `Reading ${fields.id} is stored, and was never sent.`);
    const { id, source, site, v } = reading;
    deepStrictEqual(fields, JSON.parse(JSON.stringify({ source, id, site, v })), `Reading ${id} was changed.`);
    const { oldest, newest } = timesOf(reading);
    ok(oldest <= time && time <= newest, `Reading ${id} is stored with the wrong time.`);
    ok(!deletions.isGone(reading, askedAt), `Reading ${id} was deleted, and is stored.`);
    times.set(id, (times.get(id) ?? 0) + 1);
    return { ...reading, time };
  });
  for (const reading of sent) {
    const { id } = reading;
    const count = times.get(id) ?? 0;
    ok(count > 0 || !complete || !deletions.isKept(reading, askedAt), `Reading ${id} was acknowledged and lost.`);
    ok(count === 0 || count <= timesAllowed(reading), `Reading ${id} counts ${count} times.`);
  }
  for (const [index, { id, time, source }] of stored.entries()) {
    const before = stored[index - 1];
    const follows = !before || before.time < time || (before.time === time && before.source <= source);
    ok(follows, `Reading ${id} is out of order.`);
  }
  return stored;
}
