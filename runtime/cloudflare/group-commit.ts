/** However long calls have come alone, one in this many still waits to see whether that has changed. */
const probeEvery = 16;

/**
 * Holds a call until those that have already arrived are in too, and releases them together. Their writes then share
 * one commit, which costs more than a small request does. A sender that is alone would only lose by it, so is seldom held.
 */
export class GroupCommit {
  readonly #pause: () => Promise<void>;
  #gathering: Promise<void> | undefined;
  /** Gatherings in a row that nobody else joined. */
  #lonelyWaits = 0;
  #skipsLeft = 0;

  /** `pause` lets the events that are ready run. */
  constructor(pause: () => Promise<void>) {
    this.#pause = pause;
  }

  run<Answer>(call: () => Promise<Answer>): Promise<Answer> {
    if (this.#gathering) this.#lonelyWaits = 0;
    else if (this.#skipsLeft-- > 0) return call();
    else this.#gathering = this.#gather();
    return this.#gathering.then(call);
  }

  async #gather(): Promise<void> {
    this.#lonelyWaits++;
    await this.#pause();
    this.#gathering = undefined;
    this.#skipsLeft = Math.min(this.#lonelyWaits, probeEvery) - 1;
  }
}
