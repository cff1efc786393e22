import { digest } from "../../core/protocol/hash.ts";
import { purgerName, registerHosts } from "../../core/protocol/names.ts";
import type { Host } from "../../core/protocol/regions.ts";
import type { Caller } from "../../runtime/port.ts";
import { requireAnswer } from "../errors.ts";

/**
 * Has an object delete every file under a prefix, now and again once no write can still be on its way. If they are few
 * and the bucket answers, they are gone when this returns. Throws a `Failure`.
 */
export async function purge(caller: Caller, prefix: string, host: Host = registerHosts[0]!): Promise<void> {
  await requireAnswer(caller, () => caller.call("scanner", purgerName(digest(prefix), host), "purge", { prefix }));
}
