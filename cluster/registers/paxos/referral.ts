import type { Port } from "../../../runtime/port.ts";
import { requestDeadlineMs } from "../hedge.ts";

/**
 * Forwards a copy's client requests to an earlier copy that is also proposing. When everything is slow, clients ask
 * every copy, and three proposers would duel for ever. Requests go only to earlier copies, so they cannot loop.
 */
export class Referral {
  readonly #port: Port;
  #rival: { copy: number; deadlineMs: number; until: number } | undefined;

  constructor(port: Port) {
    this.#port = port;
  }

  get open(): boolean {
    return this.#rival !== undefined && this.#port.now() < this.#rival.until;
  }

  /** `roundMs` is how long the lost round took, which shows how slow calls are just now. */
  lostTo(copy: number, roundMs: number): void {
    const deadlineMs = Math.min(requestDeadlineMs, 1000 + 8 * roundMs);
    this.#rival = { copy, deadlineMs, until: this.#port.now() + deadlineMs };
  }

  /** Call only after `lostTo`. An answer keeps the referral open, and a failure closes it. */
  async refer<Reply extends { ok: boolean }>(call: (copy: number, deadlineMs: number) => Promise<Reply>) {
    const rival = this.#rival!;
    const reply = await call(rival.copy, rival.deadlineMs);
    rival.until = reply.ok ? this.#port.now() + rival.deadlineMs : 0;
    return reply;
  }
}
