/** A result of this many steps delays other events noticeably. */
const longSteps = 1_000_000;

/**
 * Delays the work that can wait: open results and revisions. A long result is charged up to five times its steps, so
 * that results which hold up other events are rare. Nothing is stored, so a rendezvous that was idle starts afresh.
 */
export class Throttle {
  /** When the next result may be built. */
  freeAt = Number.NEGATIVE_INFINITY;
  readonly #burstMs: number;

  /** Unused time is saved up to `burstMs`, and may be spent at once. */
  constructor(burstMs = 1000) {
    this.#burstMs = burstMs;
  }

  static weigh(steps: number): number {
    return steps * Math.min(5, 1 + steps / longSteps);
  }

  spend(now: number, steps: number, stepsPerSecond: number): void {
    this.freeAt = Math.max(this.freeAt, now - this.#burstMs) + (1000 * Throttle.weigh(steps)) / stepsPerSecond;
  }
}
