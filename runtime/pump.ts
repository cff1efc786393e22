import { OneAtATime } from "./one-at-a-time.ts";
import { type Caller, callDeadlineMs, promptDeadlineMs } from "./port.ts";

/** Well inside the ten idle seconds after which the owner would have forgotten how a message fared. */
const followUpMs = 1000;
const pauseMsMin = 250;
/** So that work goes on within seconds of an outage's end, unless it has lasted long. */
const atFirst = { forMs: 600_000, pauseMsMax: 3000, deadlineMsMax: 5000 } as const;
const inTheEnd = { pauseMsMax: 30_000, deadlineMsMax: callDeadlineMs } as const;

export interface PumpWork {
  /** When there is next something to send: a time, however long past, or infinity. */
  dueAt(): number;
  /** Sends one message. False if it must be tried again later. */
  send(deadlineMs: number): Promise<boolean>;
}

/** Sends one message at a time for as long as one is due, and backs off after failures. Its owner keeps the alarm. */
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

  /** When the owner should look again: when a message is due or, while one is on its way, within an epoch. */
  checkAt(epochMs: number): number {
    const now = this.#clock.now();
    return this.#sending.busy || this.dueAt <= now ? now + Math.min(epochMs, followUpMs) : this.dueAt;
  }

  /** Whether `run` would send anything. */
  get ready(): boolean {
    return !this.#sending.busy && this.dueAt <= this.#clock.now();
  }

  /** There is reason to think that the next message will get through. */
  hurry(): void {
    this.#pauseMs = 0;
    this.#pausedUntil = 0;
  }

  async run(): Promise<void> {
    while (this.ready) await this.#send();
  }

  /** Sends, due or not, until `enough`. False if a message failed first. */
  async runUntil(enough: () => boolean): Promise<boolean> {
    while (!enough()) {
      // A message that was already on its way may fail, and this still makes an attempt of its own.
      const joined = this.#sending.busy;
      if (!(await this.#send()) && !joined) return false;
    }
    return true;
  }

  #send(): Promise<boolean> {
    return this.#sending.run(async () => {
      // A lost reply should hold up the next message only briefly, yet a slow callee must get its time in the end.
      const { pauseMsMax, deadlineMsMax } = this.#clock.now() - this.#failingSince > atFirst.forMs ? inTheEnd : atFirst;
      const deadlineMs = Math.min(deadlineMsMax, promptDeadlineMs + 2 * this.#pauseMs);
      const sent = await this.#work.send(deadlineMs);
      this.#failingSince = sent ? Number.POSITIVE_INFINITY : Math.min(this.#failingSince, this.#clock.now());
      this.#pauseMs = sent ? 0 : Math.min(pauseMsMax, Math.max(pauseMsMin, this.#pauseMs * 2));
      this.#pausedUntil = sent ? 0 : this.#clock.now() + this.#pauseMs * (0.5 + this.#clock.random() / 2);
      return sent;
    });
  }
}
