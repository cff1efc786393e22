import { type Sent, timesOf } from "./sent.ts";

/** A request to delete the readings of a span of time, and perhaps of one source only. */
export interface Deletion {
  from: number;
  to: number;
  source: string | undefined;
  firstSentAt: number;
  /** When each attempt that failed was sent. */
  failed: number[];
  /** When the attempt that succeeded was sent, and when it was answered. Infinite until then. */
  lastSentAt: number;
  endedAt: number;
}

/**
 * A model of what deletions do. A reading that was sent before a deletion began is gone, and one that is sent after it
 * has ended counts anew. One whose requests overlap the deletion may have either fate.
 */
export class Deletions {
  readonly all: Deletion[] = [];
  /** How long after its sender has given up a request may still arrive. */
  lingerMs = 0;

  /** The deletions that pick the reading, or may, if it was stamped on arrival. */
  picking(reading: Sent): Deletion[] {
    const { oldest, newest } = timesOf(reading);
    return this.all.filter(
      ({ from, to, source = reading.source }) => source === reading.source && from <= newest && oldest < to,
    );
  }

  /**
   * How often the reading may have been deleted: once by each deletion, and again if it was resent after an attempt that
   * failed. That attempt may have deleted it and lost only its reply, and the next must then delete the new copy.
   */
  timesDeleted(reading: Sent): number {
    const lastAt = this.#lastArrivalOf(reading);
    const timesBy = ({ failed }: Deletion) => 1 + failed.filter((sentAt) => sentAt <= lastAt).length;
    return this.picking(reading).reduce((times, deletion) => times + timesBy(deletion), 0);
  }

  /** Whether a read that began at `moment` must not find the reading. */
  isGone(reading: Sent, moment: number): boolean {
    const { oldest, newest } = timesOf(reading);
    const lastAt = this.#lastArrivalOf(reading);
    return this.picking(reading).some(
      ({ from, to, lastSentAt, endedAt }) => from <= oldest && newest < to && lastAt < lastSentAt && endedAt <= moment,
    );
  }

  /** Whether a read that began at `moment`, and has just ended, must find the reading. */
  isKept(reading: Sent, moment: number): boolean {
    const ends = this.picking(reading).map(({ firstSentAt, lastSentAt, endedAt }) =>
      // An attempt that failed may yet take effect.
      firstSentAt < lastSentAt ? endedAt + 2 * this.lingerMs : endedAt,
    );
    const deletedBy = Math.max(...ends);
    // The key of a request without times is remembered through a deletion, so only its first attempt can count anew.
    const isLater = (sentAt: number) => (reading.time === undefined ? reading.firstSentAt : sentAt) > deletedBy;
    return reading.attempts.some(
      ({ sentAt, endedAt, answer }) => answer === "taken" && endedAt <= moment && isLater(sentAt),
    );
  }

  /** No request that carried the reading can arrive after this. */
  #lastArrivalOf({ firstSentAt, attempts }: Sent): number {
    return Math.max(firstSentAt, ...attempts.map(({ endedAt }) => endedAt)) + this.lingerMs;
  }
}
