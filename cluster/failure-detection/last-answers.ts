import { CallerCache } from "../../runtime/cache/caller-cache.ts";
import type { Caller } from "../../runtime/port.ts";

/** A callee is suspected after this long or this many failures. Anything less may be a restart or a lost message. */
export const suspectAfter = { afterMs: 2000, failures: 3 } as const;

interface Answer {
  sentAt: number;
  answeredAt: number;
}

const lastAnswers = new CallerCache<Answer>();

export function noteAnswer(caller: Caller, callee: string, sentAt: number): void {
  lastAnswers.set(caller, callee, { sentAt, answeredAt: caller.now() });
}

/**
 * The callee's last answer to this caller, if that came just now and after `since`. Such a callee is not suspected, or
 * in a large tree every lost reply would wake a replica.
 */
export function recentAnswer(caller: Caller, callee: string, since: number): Answer | undefined {
  const last = lastAnswers.get(caller, callee);
  return last && last.answeredAt > Math.max(since, caller.now() - suspectAfter.afterMs) ? last : undefined;
}
