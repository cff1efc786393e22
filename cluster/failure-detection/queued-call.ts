import { type Refusal, unreachable } from "../../core/protocol/messages/reply.ts";
import { retrying } from "../../runtime/calls.ts";
import type { Caller } from "../../runtime/port.ts";
import type { CellCheck, Replaced } from "./failover-client.ts";
import { noteAnswer, recentAnswer, suspectAfter } from "./last-answers.ts";

/** How long a call may wait for its turn. It must be longer than the time for which `retrying` starts attempts. */
const waitMs = 20_000;
/** A call is sent again after this long if nothing shows whether it was lost or is queued. */
const resendMs = 5000;
/** Calls that are sent this close together may be answered in either order. */
const reorderMs = 1000;

const tooSlow = {
  ok: false,
  code: "overloaded",
  message: "Readings are arriving faster than their cell can take them. These may yet be taken.",
} as const;

/**
 * As `callWithFailover`, for calls that may pile up at a cell. A call stays open while the cell is checked on, so the
 * check can begin early. It is not sent again while it seems to be queued, since that would only lengthen the queue,
 * and if its turn does not come it is refused as `overloaded`.
 */
export function callThroughQueue<Reply extends { ok: boolean; code?: string }>(
  caller: Caller,
  callee: string,
  attempt: (deadlineMs: number) => Promise<Reply>,
  check: () => Promise<CellCheck>,
): Promise<Reply | Replaced | Refusal> {
  const startedAt = caller.now();
  const endAt = startedAt + waitMs;
  let failures = 0;
  // The first answer to any of the attempts.
  let answer: Reply | undefined;
  let onAnswer: (nothing: undefined) => void;
  const answered = new Promise<undefined>((resolve) => {
    onAnswer = resolve;
  });

  return retrying(caller, async (): Promise<Reply | Replaced | Refusal> => {
    if (answer) return answer;
    const sentAt = caller.now();
    let failed = false;
    const ended = attempt(Math.max(endAt - sentAt, resendMs)).then((reply) => {
      failed = reply.code === "unreachable";
      if (failed) return;
      noteAnswer(caller, callee, sentAt);
      answer ??= reply;
      onAnswer(undefined);
    });
    // A short wait that ends at the deadline follows earlier attempts that were lost, which is not overload.
    const waitedLong = () => caller.now() >= Math.max(endAt, sentAt + waitMs / 2);
    for (let queued = false; ; ) {
      await Promise.race([answered, ended, caller.sleep(suspectAfter.afterMs)]);
      if (answer) return answer;
      const now = caller.now();
      if (failed && queued && waitedLong()) return tooSlow;
      if (failed && ++failures < suspectAfter.failures && now < startedAt + suspectAfter.afterMs) return unreachable;

      const other = recentAnswer(caller, callee, sentAt);
      if (other) {
        // If a later call has been answered, this one was lost.
        queued = other.sentAt < sentAt + reorderMs;
        if (failed || !queued) return unreachable;
        continue;
      }
      const found = await Promise.race([answered, check()]);
      if (answer || !found) return answer!;
      if (found.state === "replaced") return { ok: false, code: "stale", directory: found.directory };
      queued = found.state === "busy";
      if (failed) return queued && waitedLong() ? tooSlow : unreachable;
      if (found.state === "alive" || (!queued && caller.now() >= sentAt + resendMs)) return unreachable;
    }
  });
}
