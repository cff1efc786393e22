import { unreachable } from "../core/protocol/messages/reply.ts";
import { type Caller, type Port, promptDeadlineMs } from "./port.ts";

/**
 * A caller for a report on many objects, where a partial answer on time beats none. Each call has a short deadline.
 * Once `budgetMs` is spent, calls fail and sleeps end at once.
 */
export function withTimeBudget(caller: Caller, budgetMs: number): Caller {
  const endsAt = caller.now() + budgetMs;
  const leftMs = () => Math.max(0, endsAt - caller.now());
  return {
    ...caller,
    sleep: async (durationMs) => {
      if (leftMs() > 0) await caller.sleep(Math.min(durationMs, leftMs()));
    },
    call: async (role, name, method, request, deadlineMs = Number.POSITIVE_INFINITY) =>
      leftMs() > 0
        ? caller.call(role, name, method, request, Math.min(deadlineMs, 2 * promptDeadlineMs, leftMs()))
        : unreachable,
  };
}

/** For small calls that hold up others, where it is better to retry soon than to wait long for a lost reply. */
export function withPromptDeadline(port: Port): Caller {
  return { ...port, call: (role, name, method, request) => port.call(role, name, method, request, promptDeadlineMs) };
}
