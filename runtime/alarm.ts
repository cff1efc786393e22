import type { Store } from "./port.ts";
import { under } from "./storage/keys.ts";

/** Marks an object that has no deadline. Like `usageKey`, it sorts after every range that a role uses. */
export const idleKey = "\x7fidle";
/** An alarm this far overdue is set again, in case the platform has dropped it. */
const overdueMs = 5000;

export interface AlarmHost {
  readonly store: Store;
  now(): number;
  /** Rejects, before the turn's writes commit, if the alarm could not be set. */
  setAlarm(timeMs: number): Promise<void>;
  /** Discards the object's memory and its uncommitted writes. */
  abort(error: unknown): void;
}

/**
 * An object's one alarm. The platform can lose it in two ways.
 *
 * Setting it can fail. That is handled like any failed write: the event's writes are undone, and its caller retries.
 *
 * The platform drops an alarm whose runs keep failing, and a restarted object cannot tell that from having no deadline.
 * So an object with no deadline writes `idleKey`. If it holds data but has neither an alarm nor that mark, its alarm
 * was lost. Roles work out their deadlines from their stores, so running the alarm once restores them all.
 */
export class Alarm {
  readonly #host: AlarmHost;
  /** Null while no alarm is set, and while the alarm is running. */
  #at: number | null;
  #markedIdle: boolean | undefined;

  constructor(host: AlarmHost, at: number | null) {
    this.#host = host;
    this.#at = at;
  }

  get at(): number | null {
    return this.#at;
  }

  /** Does nothing if the alarm is due sooner anyway. */
  setBy(timeMs: number): void {
    if (timeMs === Number.POSITIVE_INFINITY) return;
    // An alarm set for exactly now can stall.
    const wanted = Math.max(Math.ceil(timeMs), this.#host.now() + 1);
    if (this.#at === null || this.#at > wanted) {
      if (this.#idle) this.#host.store.delete({ from: idleKey, to: `${idleKey}!` });
      this.#markedIdle = false;
      this.#at = wanted;
      this.#host.setAlarm(wanted).catch((error) => this.#host.abort(error));
    } else if (this.#overdue) this.#restore();
  }

  /** Call when the platform starts to run the alarm. */
  started(): void {
    this.#at = null;
  }

  /** Sets the alarm again if it seems lost. An object that is still `working` may just not have set it yet. */
  repair(working: boolean): void {
    if (this.#overdue || (!working && this.#lacksAlarmAndMark)) this.#restore();
  }

  /** Call when all work has ended, since by then any alarm that is needed has been set. */
  markIfIdle(): void {
    if (!this.#lacksAlarmAndMark) return;
    try {
      this.#host.store.put(idleKey, new Uint8Array());
      this.#markedIdle = true;
    } catch {
      // Without the mark, the alarm runs once for nothing.
    }
  }

  /** If this fails, the next event tries again. No abort: an object that cannot write must still answer reads. */
  #restore(): void {
    const now = this.#host.now();
    this.#at = now + 1;
    this.#host.setAlarm(this.#at).catch(() => {
      this.#at = now - overdueMs;
    });
  }

  get #overdue(): boolean {
    return this.#at !== null && this.#at <= this.#host.now() - overdueMs;
  }

  get #lacksAlarmAndMark(): boolean {
    return this.#at === null && !this.#idle && holdsData(this.#host.store);
  }

  get #idle(): boolean {
    this.#markedIdle ??= this.#host.store.get(idleKey) !== undefined;
    return this.#markedIdle;
  }
}

/** Whether a role has stored anything. */
export function holdsData(store: Store): boolean {
  return store.keys(under(""), { limit: 1 }).length > 0;
}
