import { joinTime } from "../../batch/times.ts";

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
    return joinTime(this.seconds * 1000 + ((this.nanoseconds / 1_000_000) | 0), this.nanoseconds % 1_000_000);
  }
}
