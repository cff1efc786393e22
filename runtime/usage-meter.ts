import { catalogName, directoryName, incarnationOf } from "../core/protocol/names.ts";
import { addDays, addWork, type Days, dayOf, recentDays, type Usage, type Work } from "../core/usage/days.ts";
import { phaseAt, rounded, stepMax } from "../core/usage/rounding.ts";
import { holdsData } from "./alarm.ts";
import type { Store } from "./port.ts";
import { Records } from "./storage/records.ts";

/** A store as its binding sees it. */
export interface BilledStore extends Store {
  /** Only rises, from any start. */
  readonly rowsWritten: number;
}

/** Past every range of a role's, so that none lists it, or copies it to another object. */
export const usageKey = "\x7f";
/** An object whose alarm is sooner than this will not be idle for long enough to lose its memory. */
const awakeMs = 9000;
/** How often such a one stores its counts, which is what a crash can lose. */
const busySaveMs = 60_000;
/** Bequests that are remembered, so that one which arrives twice counts once. */
const testatorsMax = 8;

/**
 * How a role spares rows, at a cost in accuracy. `"coarse"` rounds even small counts to the largest step.
 * `"coarseReads"` does so only for events that write nothing.
 */
export type Thrift = "coarse" | "coarseReads";

interface Stored {
  /** Today's are rounded. */
  days: Days;
  /** Bequests, and the writes of this row. Rounded with the rest, those would count most where they tip the rounding. */
  exact: Days;
  testators: string[];
}

/** One object's requests and rows by day, in a row of its own store. A blank object keeps them only in memory. */
export class UsageMeter {
  readonly #store: BilledStore;
  readonly #records: Records;
  readonly #phase: number;
  readonly #thrift: Thrift | undefined;
  #state: Stored | undefined;
  #saved: (Work & { day: number }) | undefined;
  #savedAt = Number.NEGATIVE_INFINITY;
  /** Not yet put down to a day. */
  #fresh: Work = { requests: 0, rowsWritten: 0 };
  #rowsSeen: number;
  /** Since it was last found whether the counts need storing. */
  #wrote = false;

  constructor(store: BilledStore, now: number, thrift?: Thrift) {
    this.#thrift = thrift;
    this.#store = store;
    this.#records = new Records(store);
    this.#phase = phaseAt(now);
    this.#rowsSeen = store.rowsWritten;
  }

  /** Whether it has yet to be stored, as that of a blank object never is. */
  get empty(): boolean {
    return this.#store.get(usageKey) === undefined;
  }

  countRequests(requests: number): void {
    this.#fresh.requests += requests;
  }

  /** The platform bills it as a row. */
  countAlarmSet(): void {
    this.#fresh.rowsWritten++;
  }

  usage(now: number): Usage {
    const { days, exact } = this.#current(now);
    const total: Days = {};
    for (const part of [days, exact]) addDays(total, recent(part, now));
    return { days: total, bytesStored: this.#store.bytes };
  }

  /** For the end of every event, after which the object may be evicted. `thrift` is for that event alone. */
  settle(now: number, alarmAt: number | null, thrift = this.#thrift): void {
    if (alarmAt !== null && alarmAt < now + awakeMs && now < this.#savedAt + busySaveMs) return;
    const { requests, rowsWritten } = this.#roundedToday(now);
    if (thrift === "coarseReads" && !this.#wrote) {
      this.#settleReads(now);
      return;
    }
    this.#wrote = false;
    const saved = this.#saved;
    if (saved?.day !== dayOf(now) || saved.requests !== requests || saved.rowsWritten !== rowsWritten) this.#save(now);
  }

  /** Takes on the counts of an object that has been erased. */
  inherit(testator: string, days: Days, now: number): void {
    const state = this.#current(now);
    if (state.testators.includes(testator)) return;
    state.testators = [testator, ...state.testators].slice(0, testatorsMax);
    addDays(state.exact, days);
    this.#save(now);
  }

  /** Adds to what is stored in whole steps. To drop reads instead would hide most of what a register is asked. */
  #settleReads(now: number): void {
    const day = dayOf(now);
    const { requests } = this.#current(now).days[day]!;
    const saved = this.#saved?.day === day ? this.#saved : { requests: 0, rowsWritten: 0 };
    const added = rounded(requests - saved.requests, this.#phase, stepMax);
    if (added > 0) this.#save(now, { requests: saved.requests + added, rowsWritten: saved.rowsWritten });
  }

  #current(now: number): Stored {
    const day = dayOf(now);
    if (!this.#state) {
      this.#state = this.#records.get<Stored>(usageKey) ?? { days: {}, exact: {}, testators: [] };
      const today = this.#state.days[day];
      this.#saved = today && { day, ...today };
    }
    this.#fresh.rowsWritten += this.#store.rowsWritten - this.#rowsSeen;
    this.#rowsSeen = this.#store.rowsWritten;
    addWork(this.#state.days, day, this.#fresh);
    this.#wrote ||= this.#fresh.rowsWritten > 0;
    this.#fresh = { requests: 0, rowsWritten: 0 };
    return this.#state;
  }

  #roundedToday(now: number): Work {
    const { requests, rowsWritten } = this.#current(now).days[dayOf(now)]!;
    const round = (count: number) => rounded(count, this.#phase, this.#thrift === "coarse" ? stepMax : 1);
    return { requests: round(requests), rowsWritten: round(rowsWritten) };
  }

  #save(now: number, today = this.#roundedToday(now)): void {
    if (!holdsData(this.#store)) return;
    const { days, exact, testators } = this.#current(now);
    addWork(exact, dayOf(now), { requests: 0, rowsWritten: 1 });
    const stored: Stored = {
      days: { ...recent(days, now), [dayOf(now)]: today },
      exact: recent(exact, now),
      testators,
    };
    try {
      this.#records.add(usageKey, stored);
    } catch {
      // A store that is full, or past its plan's quota, must still answer what only reads it.
      addWork(exact, dayOf(now), { requests: 0, rowsWritten: -1 });
      return;
    }
    this.#rowsSeen = this.#store.rowsWritten;
    this.#saved = { day: dayOf(now), ...today };
    this.#savedAt = now;
  }
}

function recent(days: Days, now: number): Days {
  return Object.fromEntries(recentDays(days, now));
}

/** Who keeps an object's counts once it is erased: its stream's directory, or else the catalog, which has no heir. */
export function heirOf(name: string): { role: "directory" | "catalog"; name: string } | undefined {
  if (/\/(?:cell|rendezvous|matcher)-/.test(name))
    return { role: "directory", name: directoryName(incarnationOf(name)) };
  return /\/(?:operator|gateway|region|directory)\b/.test(name) ? { role: "catalog", name: catalogName } : undefined;
}
