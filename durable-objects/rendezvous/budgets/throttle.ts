/** A result of this many steps holds up other events for long enough to be felt. */
const longSteps = 1_000_000;
const burstMs = 1000;

/**
 * Spaces out work that can wait, which is open results and revisions. A long result counts up to five times over, so
 * that those which hold others up are rare. It is kept in memory only, and a rendezvous that was idle starts afresh.
 */
export class Throttle {
  /** When the next result may be made. */
  freeAt = Number.NEGATIVE_INFINITY;

  static weigh(steps: number): number {
    return steps * Math.min(5, 1 + steps / longSteps);
  }

  spend(now: number, steps: number, stepsPerSecond: number): void {
    this.freeAt = Math.max(this.freeAt, now - burstMs) + (1000 * Throttle.weigh(steps)) / stepsPerSecond;
  }
}
