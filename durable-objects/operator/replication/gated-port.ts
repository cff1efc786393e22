import { unreachable } from "../../../core/protocol/messages/reply.ts";
import { callDeadlineMs, type Port, type Store } from "../../../runtime/port.ts";

export interface Gate {
  /** Writes here are copied to the standbys. */
  readonly store: Store;
  /** False while there is no standby to wait for. */
  readonly replicated: boolean;
  /**
   * Waits until all that is written by the end of this turn is stable. With `confirm`, it hears from the standbys even
   * if they lack nothing, which proves that none has taken over. False if that takes longer than `withinMs`.
   */
  whenStable(withinMs: number, options: { confirm: boolean }): Promise<boolean>;
}

const bucketWaitMs = 5000;

/**
 * A port through which no call, webhook or change to the bucket leaves until the writes before it are stable. So to an
 * operator's work a takeover is no more than a restart: what the successor lacks, nobody has seen.
 */
export function gatedPort(port: Port, gate: Gate): Port {
  const gated = <Outcome>(send: () => Promise<Outcome>, refusal: Outcome, withinMs: number, confirm = false) =>
    gate.replicated ? gate.whenStable(withinMs, { confirm }).then((stable) => (stable ? send() : refusal)) : send();
  return {
    ...port,
    store: gate.store,
    call(role, name, method, request, deadlineMs = callDeadlineMs) {
      const endsAt = port.now() + deadlineMs;
      // The request may share objects with the state, which goes on changing while the call waits.
      const held = gate.replicated ? structuredClone(request) : request;
      const send = () => port.call(role, name, method, held, Math.max(1, endsAt - port.now()));
      // A deposed primary must not overwrite what its successor has put in a register.
      return gated(send, unreachable, deadlineMs, method === "swap");
    },
    post(request) {
      const refusal = { error: "The alert's replica could not be reached." };
      return gated(() => port.post(request), refusal, request.deadlineMs, true);
    },
    bucket: {
      ...port.bucket,
      put: (key, bytes) => gated(() => port.bucket.put(key, bytes), unreachable, bucketWaitMs),
      delete: (keys) => gated(() => port.bucket.delete(keys), unreachable, bucketWaitMs),
    },
  };
}
