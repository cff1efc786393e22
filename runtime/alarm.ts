import type { Store } from "./port.ts";
import { under } from "./storage/keys.ts";

/** Holds an empty value while the object has no deadline. Like the account's key, it is past every range of a role's. */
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
 * An object's one alarm, which the platform can lose in two ways.
 *
 * Setting it can fail. That is treated as any failed write is: the turn is undone, and whoever caused it tries again.
 *
 * It is dropped when its runs keep failing, and an object that starts afresh cannot tell that from having no deadline.
 * So an object with no deadline marks its store. One that holds data, and has neither an alarm nor the mark, has lost
 * its alarm. Roles work out their deadlines from their stores, so running the alarm once restores them all.
 */
export class Alarm {
  readonly #host: AlarmHost;
  /** Null while none is set, which includes while it runs. */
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

  /** The platform has begun to run it. */
  started(): void {
    this.#at = null;
  }

  /** Sets it again if it seems lost. While the object is `working` it may have none, and be about to set one. */
  repair(working: boolean): void {
    if (this.#overdue || (!working && this.#unaccountedFor)) this.#restore();
  }

  /** For when all work has ended, and so has set whatever alarm it needs. */
  markIfIdle(): void {
    if (!this.#unaccountedFor) return;
    try {
      this.#host.store.put(idleKey, new Uint8Array());
      this.#markedIdle = true;
    } catch {
      // Without the mark, the alarm runs once for nothing.
    }
  }

  /** If this fails, the next call tries again. An object that cannot write must still answer what only reads it. */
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

  get #unaccountedFor(): boolean {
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
