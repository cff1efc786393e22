/** How long results are held back for gateways that have no subscriber. */
const unattendedPauseMs = 10_000;

/**
 * Slows an origin down while nobody is listening. A gateway logs results for minutes after its last socket has closed,
 * in case that client resumes. While all of an origin's gateways are _unattended_ like that, results go in batches.
 * This is kept only in memory, so after a restart they go at once.
 */
export class Pacing {
  readonly #unattended = new Set<string>();
  #pausedUntil = 0;
  #arrivals = 0;

  /** When the next round may begin. */
  nextRoundAt(watchers: () => string[]): number {
    return this.#unattended.size > 0 && watchers().every((gateway) => this.#unattended.has(gateway))
      ? this.#pausedUntil
      : 0;
  }

  /** Call this as a round to these gateways begins, and what it returns when they have answered. */
  beginRound(gateways: string[]): (unattended: boolean, now: number) => void {
    const arrivals = this.#arrivals;
    return (unattended, now) => {
      // A subscriber may have come since its gateway answered.
      if (unattended && arrivals === this.#arrivals) {
        for (const gateway of gateways) this.#unattended.add(gateway);
        this.#pausedUntil = now + unattendedPauseMs;
      } else for (const gateway of gateways) this.#unattended.delete(gateway);
    };
  }

  subscriberCame(): void {
    this.#arrivals++;
    this.#unattended.clear();
  }
}
