import { OneAtATime } from "./one-at-a-time.ts";
import { type Caller, callDeadlineMs, promptDeadlineMs } from "./port.ts";

/** Well below the ten idle seconds after which the object could be evicted and forget a message's outcome. */
const followUpMs = 1000;
/** How soon sending resumes after a restart, for an owner that needs no alarm to hear how a message has fared. */
const resumeMs = 3000;
const pauseMsMin = 250;
/** Pauses stay short for ten minutes, so that sending resumes within seconds of a brief outage. */
export const shortOutage = { forMs: 600_000, pauseMsMax: 3000, deadlineMsMax: 5000 } as const;
/**
 * A pump forgets how long it has been failing when its object is evicted. An owner that stores that can pause so
 * itself.
 */
export const longOutage = { pauseMsMax: 30_000, deadlineMsMax: callDeadlineMs } as const;

export interface PumpWork {
  /** When the next message is due. It may be long past, or infinity if there is none. */
  dueAt(): number;
  /** Sends one message. False if it must be tried again later. */
  send(deadlineMs: number): Promise<boolean>;
}

/** Sends one message at a time while any is due, and backs off after failures. Its owner sets the alarm. */
export class Pump {
  readonly #clock: Pick<Caller, "now" | "random">;
  readonly #work: PumpWork;
  readonly #sending = new OneAtATime<boolean>();
  #pauseMs = 0;
  #pausedUntil = 0;
  #failingSince = Number.POSITIVE_INFINITY;

  constructor(clock: Pick<Caller, "now" | "random">, work: PumpWork) {
    this.#clock = clock;
    this.#work = work;
  }

  get dueAt(): number {
    return Math.max(this.#work.dueAt(), this.#pausedUntil);
  }

  /** When the owner's alarm should next run: when a message is due or, while one is in flight, within an epoch. */
  checkAt(epochMs: number): number {
    const now = this.#clock.now();
    return this.#sending.busy || this.dueAt <= now ? now + Math.min(epochMs, followUpMs) : this.dueAt;
  }

  /**
   * As `checkAt`, for an owner that looks again whenever `run` ends. Another deadline mostly comes first, which saves
   * an alarm.
   */
  get resumeAt(): number {
    const now = this.#clock.now();
    return this.#sending.busy || this.dueAt <= now ? now + resumeMs : this.dueAt;
  }

  /** Whether `run` would send anything. */
  get ready(): boolean {
    return !this.#sending.busy && this.dueAt <= this.#clock.now();
  }

  /** Ends the backoff, when there is reason to think that the next message will get through. */
  hurry(): void {
    this.#pauseMs = 0;
    this.#pausedUntil = 0;
  }

  async run(): Promise<void> {
    while (this.ready) await this.#send();
  }

  /** Sends until `enough` holds, whether messages are due or not. False if one failed first. */
  async runUntil(enough: () => boolean): Promise<boolean> {
    while (!enough()) {
      // If a message that was already in flight fails, this still makes an attempt of its own.
      const joined = this.#sending.busy;
      if (!(await this.#send()) && !joined) return false;
    }
    return true;
  }

  #send(): Promise<boolean> {
    return this.#sending.run(async () => {
      // The deadline grows with the backoff: a lost reply delays little, and a slow callee still gets enough time in
      // the end.
      const { pauseMsMax, deadlineMsMax } =
        this.#clock.now() - this.#failingSince > shortOutage.forMs ? longOutage : shortOutage;
      const deadlineMs = Math.min(deadlineMsMax, promptDeadlineMs + 2 * this.#pauseMs);
      const sent = await this.#work.send(deadlineMs);
      this.#failingSince = sent ? Number.POSITIVE_INFINITY : Math.min(this.#failingSince, this.#clock.now());
      this.#pauseMs = sent ? 0 : Math.min(pauseMsMax, Math.max(pauseMsMin, this.#pauseMs * 2));
      this.#pausedUntil = sent ? 0 : this.#clock.now() + this.#pauseMs * (0.5 + this.#clock.random() / 2);
      return sent;
    });
  }
}
