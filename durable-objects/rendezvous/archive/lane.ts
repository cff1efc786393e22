import { Failure } from "../../../cluster/errors.ts";
import { never } from "../../../core/protocol/time.ts";
import { OneAtATime } from "../../../runtime/one-at-a-time.ts";
import type { Port } from "../../../runtime/port.ts";
import type { ArchiveStore } from "./archive-store.ts";
import type { ArchiveHost } from "./host.ts";

const pauseMs = { min: 500, max: 5 * 60_000 } as const;
/**
 * While a step runs, an alarm this far ahead resumes the work if the object restarts. It is near enough that the usage
 * meter takes the object to be awake, and does not store its counts after each event.
 */
const resumeMs = 8000;
const pausesKey = (lane: string) => `pauses/${lane}`;

/** Background work that goes in steps. All that it needs in order to resume is stored. */
export interface Job {
  readonly name: string;
  /** Set if each step itself waits for what it needs to be stable, which saves the lane a sync. */
  readonly awaitsStability?: true;
  /** When the next step is due. It is asked with every parcel, so it must be cheap and write nothing. */
  dueAt(): number;
  /** Returns false, or throws a `Failure`, if it must be tried again later. */
  step(): Promise<boolean>;
}

/** Runs one step at a time of its jobs, the earlier in the list first. A job that fails pauses, and the others go on. */
export class Lane {
  readonly #name: string;
  readonly #port: Port;
  readonly #store: ArchiveStore;
  readonly #host: Pick<ArchiveHost, "pump">;
  readonly #jobs: readonly Job[];
  readonly #running = new OneAtATime();
  /** By job. They are stored, since a long pause outlasts the object's memory. */
  readonly #pauses: Record<string, { lengthMs: number; since: number }>;
  readonly #hurried = new Set<Job>();
  #last: Job | undefined;
  #waiting: (() => void)[] = [];

  constructor(name: string, port: Port, store: ArchiveStore, host: Pick<ArchiveHost, "pump">, jobs: readonly Job[]) {
    this.#name = name;
    this.#port = port;
    this.#store = store;
    this.#host = host;
    this.#jobs = jobs;
    this.#pauses = store.get(pausesKey(name)) ?? {};
  }

  /** Starts a step if one is due, and returns when to look again. */
  pump(): number {
    const now = this.#port.now();
    if (this.#running.busy) return now + resumeMs;
    const dueAt = Math.min(never, ...this.#jobs.map((job) => this.#dueAt(job)));
    if (dueAt > now) return dueAt;
    this.#port.background(this.#running.run(() => this.#runNext()).then(() => this.#stepEnded()));
    return now + resumeMs;
  }

  /** Cuts a job's pause short, because someone is waiting for it. */
  hurry(job: Job): void {
    this.#hurried.add(job);
  }

  /** Waits until `enough`, which is asked after each step. False if time ran out. */
  async waitFor(enough: () => boolean, withinMs: number): Promise<boolean> {
    if (enough()) return true;
    let late = false;
    const timeout = this.#port.sleep(withinMs).then(() => (late = true));
    this.#port.background(timeout);
    this.#host.pump();
    while (!enough() && !late) await Promise.race([timeout, new Promise<void>((wake) => this.#waiting.push(wake))]);
    return enough();
  }

  #dueAt(job: Job): number {
    const pause = this.#pauses[job.name];
    if (!pause) return job.dueAt();
    return Math.max(job.dueAt(), pause.since + (this.#hurried.has(job) ? pauseMs.min : pause.lengthMs));
  }

  async #runNext(): Promise<void> {
    // Lets other events in between steps that make no call.
    await this.#port.sleep(1);
    const committed = this.#jobs.every((job) => job.awaitsStability) || (await this.#lastStepIsCommitted());
    const due = this.#jobs.filter((job) => this.#dueAt(job) <= this.#port.now());
    // A job that is always due takes turns with the next.
    const job = due.find((other) => other !== this.#last) ?? due[0];
    if (!job) return;
    this.#last = job;
    this.#hurried.delete(job);
    this.#noteOutcome(job, committed && (await job.step().catch((error) => this.#failed(job, error))));
  }

  /** No step builds on what a takeover could undo. This also stops a primary that has been deposed. */
  #lastStepIsCommitted(): Promise<boolean> {
    return this.#store.whenStable();
  }

  #failed(job: Job, error: unknown): false {
    if (!(error instanceof Failure)) throw error;
    this.#port.log({ event: "call_failed", object: this.#port.name, method: job.name, error: error.message });
    return false;
  }

  #noteOutcome({ name }: Job, succeeded: boolean): void {
    const pause = this.#pauses[name];
    if (succeeded && !pause) return;
    const lengthMs = Math.min(pauseMs.max, pause ? 2 * pause.lengthMs : pauseMs.min);
    if (succeeded) delete this.#pauses[name];
    else this.#pauses[name] = { lengthMs, since: this.#port.now() };
    this.#store.put(pausesKey(this.#name), this.#pauses);
  }

  #stepEnded(): void {
    for (const wake of this.#waiting.splice(0)) wake();
    this.#host.pump();
  }
}
