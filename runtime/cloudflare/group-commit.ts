/** Even after a long run of lone calls, one in this many still waits, to find out if others now arrive with it. */
const probeEvery = 16;

/**
 * Holds a call until the others that have already arrived are read too, and then runs them together. Their writes share
 * one commit, which costs more than a small request does. A lone sender gains nothing by waiting, so it is seldom held.
 */
export class GroupCommit {
  readonly #pause: () => Promise<void>;
  #gathering: Promise<void> | undefined;
  /** How many waits in a row no other call joined. */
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
