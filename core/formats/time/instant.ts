/** Indexed by the number of digits below the second. */
export const nanosecondsPerUnit = [1e9, 1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 100, 10, 1];

/** A time at full precision, which one double cannot hold. Readers fill it in place. */
export class Instant {
  /** Whole seconds since 1970, rounded down. */
  seconds = 0;
  /** From 0 to 999,999,999. */
  nanoseconds = 0;

  /** Unix ms, rounded down to whole microseconds. */
  toMs(): number {
    const microseconds = (this.nanoseconds / 1000) | 0;
    const wholeMs = this.seconds * 1000 + ((microseconds / 1000) | 0);
    const timeMs = wholeMs + (microseconds % 1000) / 1000;
    // Centuries from 1970, doubles lie up to 1/32 ms apart, and the sum can round up into the next millisecond.
    return timeMs < wholeMs + 1 ? timeMs : wholeMs + 31 / 32;
  }
}
