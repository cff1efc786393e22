import { type Exhaustion, exhaustionIn } from "../../core/protocol/exhaustion.ts";
import { watchdogName } from "../../core/protocol/messages/watchdog.ts";
import { cloudflareCaller, lastExhaustion } from "../../runtime/cloudflare/network.ts";
import { promptDeadlineMs } from "../../runtime/port.ts";
import type { Edge } from "../http/context.ts";

/** How long a quota or the storage is assumed to stay exhausted after a call has failed for that reason. */
const freshMs = 5000;
const probeEveryMs = 60_000;

/** When this isolate last asked the watchdog to try a write. */
let probedAt = Number.NEGATIVE_INFINITY;

/**
 * Finds which quota or storage has run out, if any, from the calls that have just failed in this isolate. Failing that
 * it asks the watchdog to try a write, but seldom, since anyone may call `/health`.
 */
export async function findExhaustion(bindings: Edge["Bindings"]): Promise<Exhaustion | undefined> {
  const ofDisk = bindings.DISK && exhaustionIn(await (await bindings.DISK.fetch("http://disk/")).text());
  const caller = cloudflareCaller(bindings);
  if (ofDisk) {
    caller.log({ event: "exhausted", ...ofDisk });
    return ofDisk;
  }
  const fresh = () => (caller.now() < lastExhaustion.at + freshMs ? lastExhaustion.cause : undefined);
  // After a failure, only a successful write shows that the exhaustion is over.
  const force = lastExhaustion.at >= probedAt && lastExhaustion.cause !== undefined;
  if (!fresh() && (force || caller.now() >= probedAt + probeEveryMs)) {
    probedAt = caller.now();
    await caller.call("watchdog", watchdogName, "probe", { force }, promptDeadlineMs);
  }
  return fresh();
}
