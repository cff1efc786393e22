import type { Port } from "../../../runtime/port.ts";
import { requestDeadlineMs } from "../hedge.ts";

/**
 * Whether a copy should pass its clients' requests to an earlier one that is running rounds too. Where all is slow,
 * clients ask every copy, and three proposers would duel for ever. Requests go only to earlier copies, so none loops.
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

  /** `roundMs` is how long it took to lose, which shows how slow calls are just now. */
  lostTo(copy: number, roundMs: number): void {
    const deadlineMs = Math.min(requestDeadlineMs, 1000 + 8 * roundMs);
    this.#rival = { copy, deadlineMs, until: this.#port.now() + deadlineMs };
  }

  /** Only after `lostTo`. An answer keeps it open, and a failure closes it. */
  async refer<Reply extends { ok: boolean }>(call: (copy: number, deadlineMs: number) => Promise<Reply>) {
    const rival = this.#rival!;
    const reply = await call(rival.copy, rival.deadlineMs);
    rival.until = reply.ok ? this.#port.now() + rival.deadlineMs : 0;
    return reply;
  }
}
