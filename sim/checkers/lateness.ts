import { ok } from "node:assert";
import { limits } from "../../core/protocol/limits.ts";
import type { Settings } from "../../core/protocol/metadata/settings.ts";
import { parseDuration } from "../../core/protocol/time.ts";
import type { Sent } from "./sent.ts";

/** The largest clock skew that the simulator gives an object. */
const skewMsMax = 3000;

/** A model of the rule for late readings. It records the settings and seals that users requested, and when. */
export class Lateness {
  readonly #onWallClock: boolean;
  readonly #settings: { at: number; latenessMs: number }[] = [];
  readonly #seals: { at: number; through: number }[] = [];

  constructor({ clock, lateness }: Settings) {
    this.#onWallClock = clock === "wall";
    this.set(0, lateness);
  }

  /** Call this and `seal` before the request is sent, since it may take effect before it is answered. */
  set(at: number, lateness: string | null | undefined): void {
    this.#settings.push({ at, latenessMs: lateness ? parseDuration(lateness)! : Infinity });
  }

  seal(at: number, through: number): void {
    this.#seals.push({ at, through });
  }

  /** Whether a leaf could rightly call the reading late at that moment, by any setting that it may have had. */
  mayBeLate({ time, firstSentAt }: Sent, moment: number): boolean {
    const stamp = time ?? firstSentAt;
    if (!this.#onWallClock) return this.#seals.some(({ at, through }) => at <= moment && stamp < through);
    return this.#settings.some(({ at, latenessMs }) => at <= moment && stamp < moment + skewMsMax - latenessMs);
  }

  /** Whether the reading was too old or too far ahead to be counted on every attempt. */
  isUncountable(reading: Sent): boolean {
    const { time, firstSentAt, attempts } = reading;
    if (!this.#onWallClock || time === undefined) return false;
    const longestMs = Math.max(...this.#settings.map(({ latenessMs }) => latenessMs));
    const lastAt = Math.max(...attempts.map(({ endedAt }) => endedAt));
    return time < firstSentAt - skewMsMax - longestMs || time > lastAt + skewMsMax + limits.futureMsMax;
  }

  /** Checks that the reading was rejected only when it was late or too far ahead. */
  checkReplies(reading: Sent): void {
    const { id, time = 0, attempts } = reading;
    for (const { sentAt, endedAt, answer } of attempts) {
      if (answer === undefined || answer === "taken") continue;
      const ahead = this.#onWallClock && time > sentAt - skewMsMax + limits.futureMsMax;
      const right = answer === "late" ? this.mayBeLate(reading, endedAt) : answer === "future_time" && ahead;
      ok(right, `Reading ${id} was turned away as ${answer} without cause.`);
    }
  }
}
