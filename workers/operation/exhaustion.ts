import { type Exhaustion, exhaustionIn } from "../../core/protocol/exhaustion.ts";
import { watchdogName } from "../../core/protocol/messages/watchdog.ts";
import { cloudflareCaller, lastExhaustion } from "../../runtime/cloudflare/network.ts";
import { promptDeadlineMs } from "../../runtime/port.ts";
import type { Edge } from "../http/context.ts";

/** For so long after a call has failed for want of something, that is taken to be still so. */
const freshMs = 5000;
const probeEveryMs = 60_000;

/** When this isolate last asked the watchdog to try a write. */
let probedAt = Number.NEGATIVE_INFINITY;

/**
 * What has run out, if anything. It goes by the calls that have just failed in this isolate, and otherwise asks the
 * watchdog, but seldom: anyone may ask for `/health`.
 */
export async function findExhaustion(bindings: Edge["Bindings"]): Promise<Exhaustion | undefined> {
  const ofDisk = bindings.DISK && exhaustionIn(await (await bindings.DISK.fetch("http://disk/")).text());
  const caller = cloudflareCaller(bindings);
  if (ofDisk) {
    caller.log({ event: "exhausted", ...ofDisk });
    return ofDisk;
  }
  const fresh = () => (caller.now() < lastExhaustion.at + freshMs ? lastExhaustion.cause : undefined);
  // After a failure, only a write that succeeds shows that it is over.
  const force = lastExhaustion.at >= probedAt && lastExhaustion.cause !== undefined;
  if (!fresh() && (force || caller.now() >= probedAt + probeEveryMs)) {
    probedAt = caller.now();
    await caller.call("watchdog", watchdogName, "probe", { force }, promptDeadlineMs);
  }
  return fresh();
}
