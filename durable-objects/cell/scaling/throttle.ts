/** What an overloaded leaf lets through, as a share of its capacity: the load at which it would have had to split. */
const admittedShare = 1.25;
const burstEpochs = 8;

/** Holds a leaf that cannot split to a load that it can carry. */
export class Throttle {
  /** For users. */
  why = "";
  /** Only requests with this slot are refused; undefined for all. */
  hotSlot: number | undefined;
  /** In epochs of full load. A request may overdraw it, so that none is too large ever to pass. */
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
