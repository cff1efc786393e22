import { requireAnswer } from "../../cluster/errors.ts";
import { cronEveryMs, watchdogName } from "../../core/protocol/messages/watchdog.ts";
import type { Caller } from "../../runtime/port.ts";

const hourMs = 3_600_000;

/** All that the cron trigger does. The work is an object's, since the free plan gives a Worker only 10 ms. */
export async function runCron(caller: Caller, scheduledAt: number): Promise<void> {
  const request = { hourly: scheduledAt % hourMs < cronEveryMs };
  await requireAnswer(caller, () => caller.call("watchdog", watchdogName, "sweep", request, cronEveryMs / 2));
}
