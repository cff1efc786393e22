/** The share of its capacity that an overloaded leaf admits. It is the load at which a leaf always tries to split. */
const admittedShare = 1.25;
const burstEpochs = 8;

/** A token bucket that holds a leaf which cannot split to a load that it can carry. */
export class Throttle {
  /** The message of a refusal. */
  why = "";
  /** If set, only requests that include this slot are refused. */
  hotSlot: number | undefined;
  /** In epochs of full load. A request may overdraw it, so that no request is too large ever to pass. */
  #balance = admittedShare * burstEpochs;
  #filledAt: number;

  constructor(now: number) {
    this.#filledAt = now;
  }

  /** `cost` is in epochs of full load. */
  admits(now: number, epochMs: number, slots: readonly number[], cost: number): boolean {
    const earned = (admittedShare * Math.max(0, now - this.#filledAt)) / epochMs;
    this.#balance = Math.min(admittedShare * burstEpochs, this.#balance + earned);
    this.#filledAt = now;
    const refusable = this.hotSlot === undefined || slots.includes(this.hotSlot);
    if (refusable && this.#balance <= 0) return false;
    this.#balance -= cost;
    return true;
  }
}
