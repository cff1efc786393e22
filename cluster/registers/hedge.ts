import { type Refusal, unreachable } from "../../core/protocol/messages/reply.ts";
import type { Caller } from "../../runtime/port.ts";

/** How long a slow answer delays later hedging, and how often the first object is retried after it has failed. */
const memoryMs = 10_000;

/** The deadline of a client's request. A write is three calls in a row, and may first wait for another round. */
export const requestDeadlineMs = 14_000;

export interface HedgeTiming {
  /** How long to wait for one answer before asking elsewhere too. */
  hedgeMs: number;
  /** For all the calls together. */
  deadlineMs: number;
}

/** Hedged requests to interchangeable objects. It sticks with one that answers, and prefers the first. */
export class Hedge {
  readonly #count: number;
  readonly #laps: number;
  #preferred = 0;
  #probeAt = 0;
  #latency = { ms: 0, at: 0 };

  /** Each of `count` objects is asked at most `laps` times for one answer. */
  constructor(count: number, laps: number) {
    this.#count = count;
    this.#laps = laps;
  }

  /** Returns the first answer. A slow call is not cancelled when the next is sent, so several may run. */
  ask<Answer extends { ok: true }>(
    caller: Caller,
    timing: HedgeTiming,
    call: (index: number, deadlineMs: number) => Promise<Answer | Refusal>,
  ): Promise<Answer | Refusal> {
    const startedAt = caller.now();
    const endAt = startedAt + timing.deadlineMs;
    // Where everything is slow, more calls would only make it slower.
    const usualMs = startedAt - this.#latency.at < memoryMs ? this.#latency.ms : 0;
    const hedgeMs = Math.max(timing.hedgeMs, Math.min(1.5 * usualMs, timing.deadlineMs / 3));
    let untried = Array.from({ length: this.#count * this.#laps }, (_, turn) => (this.#preferred + turn) % this.#count);
    const probing = this.#preferred !== 0 && startedAt >= this.#probeAt;
    if (probing) untried.splice(untried.indexOf(0), 1);

    return new Promise((resolve, reject) => {
      let [sent, open, best, settled] = [0, 0, this.#count, false];
      let refusal: Refusal = unreachable;
      const settle = (reply: Answer | Refusal) => {
        settled = true;
        resolve(reply);
      };
      const send = (index: number, onFailure: () => void) => {
        const sentAt = caller.now();
        open++;
        call(index, endAt - sentAt)
          .then((reply) => {
            open--;
            if (reply.ok) this.#noteLatency(caller.now() - sentAt, caller.now());
            if (reply.ok && index < best) {
              best = index;
              if (index !== this.#preferred) this.#probeAt = caller.now() + memoryMs;
              this.#preferred = index;
            }
            if (reply.ok || reply.code === "full") return settle(reply);
            if (reply.code === "overloaded") [refusal, untried] = [reply, untried.filter((other) => other !== index)];
            onFailure();
          })
          .catch(reject);
      };
      const advance = () => {
        if (settled) return;
        const index = caller.now() < endAt ? untried.shift() : undefined;
        if (index === undefined) return void (open === 0 && settle(refusal));
        const turn = ++sent;
        send(index, advance);
        if (untried.length === 0) return;
        const waitMs = hedgeMs * Math.ceil(turn / this.#count) ** 2;
        caller
          .sleep(waitMs)
          .then(() => turn === sent && advance())
          .catch(reject);
      };
      advance();
      if (!probing) return;
      this.#probeAt = startedAt + memoryMs;
      send(0, () => open === 0 && advance());
    });
  }

  #noteLatency(ms: number, at: number): void {
    const earlierMs = at - this.#latency.at < memoryMs ? this.#latency.ms : 0;
    this.#latency = { ms: Math.max(ms, (ms + earlierMs) / 2), at };
  }
}
