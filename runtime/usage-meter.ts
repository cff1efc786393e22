import {
  addDays,
  addWork,
  type Days,
  dayOf,
  noWork,
  recentDays,
  type Usage,
  type Work,
  workKinds,
  workOf,
} from "../core/usage/days.ts";
import { phaseAt, requestFineness, rounded, stepMax } from "../core/usage/rounding.ts";
import { holdsData } from "./alarm.ts";
import type { Store } from "./port.ts";
import { Records } from "./storage/records.ts";

/** A store as its binding sees it. */
export interface BilledStore extends Store {
  /** Only rises, from any start. */
  readonly rowsWritten: number;
}

/** Sorts after every range that a role uses, so no role lists it or copies it to another object. */
export const usageKey = "\x7f";
/** An object whose alarm is sooner than this will not be idle for long enough to lose its memory. */
const awakeMs = 9000;
/** How often such an object stores its counts. A crash loses that much. */
const busySaveMs = 60_000;
/** How many erased objects are remembered, so that counts which arrive twice are added once. */
const predecessorsMax = 8;

/**
 * How a role writes fewer rows, at a cost in accuracy. `"coarse"` rounds even small counts to the largest step.
 * `"coarseReads"` does so only for events that write nothing.
 */
export type Precision = "coarse" | "coarseReads";

interface Stored {
  /** Today's are rounded. */
  days: Days;
  /** Erased objects' counts, and this row's own writes. In `days` they would bias the rounding, which they often tip. */
  exact: Days;
  /** The last erased objects whose counts were added. */
  testators: string[];
}

const recent = (days: Days, now: number): Days => Object.fromEntries(recentDays(days, now));

/** Counts one object's work by day, in a row of its store. An empty object keeps them only in memory. */
export class UsageMeter {
  /** Counted since the last event ended, and not yet put down to a day. Setting an alarm is billed as a row. */
  readonly pending: Work = { ...noWork };
  readonly #store: BilledStore;
  readonly #records: Records;
  readonly #phase: number;
  readonly #precision: Precision | undefined;
  #state: Stored | undefined;
  /** The counts as they were last stored. */
  #saved: Days = {};
  #savedAt = Number.NEGATIVE_INFINITY;
  #rowsSeen: number;
  /** Whether the object has written since `endEvent` last looked at the counts. */
  #wrote = false;

  constructor(store: BilledStore, now: number, precision?: Precision) {
    this.#precision = precision;
    this.#store = store;
    this.#records = new Records(store);
    this.#phase = phaseAt(now);
    this.#rowsSeen = store.rowsWritten;
  }

  usage(now: number): Omit<Usage, "bucketBytes"> {
    const { days, exact } = this.#current(now);
    return { days: recent(addDays(addDays({}, days), exact), now), bytesStored: this.#store.bytes };
  }

  /** Stores the counts if their rounded value has changed, since the object may be evicted after any event. */
  endEvent(now: number, alarmAt: number | null, precision = this.#precision): void {
    if (alarmAt !== null && alarmAt < now + awakeMs && now < this.#savedAt + busySaveMs) return;
    const today = this.#current(now).days[dayOf(now)]!;
    const saved = this.#saved[dayOf(now)];
    if (precision === "coarseReads" && !this.#wrote) {
      // Reads are added in whole steps. To drop them instead would hide most of a register's requests.
      const before = saved ?? noWork;
      const added = rounded(today.requests - before.requests, this.#phase, stepMax);
      if (added > 0) this.#save(now, { ...before, requests: before.requests + added });
      return;
    }
    this.#wrote = false;
    const work = this.#rounded(today);
    if (workKinds.some((kind) => saved?.[kind] !== work[kind])) this.#save(now, work);
  }

  /** Adds the counts of an object that has been erased. */
  inherit(predecessor: string, days: Days, now: number): void {
    const state = this.#current(now);
    if (state.testators.includes(predecessor)) return;
    state.testators = [predecessor, ...state.testators].slice(0, predecessorsMax);
    addDays(state.exact, days);
    this.#save(now, this.#rounded(state.days[dayOf(now)]!));
  }

  #current(now: number): Stored {
    if (!this.#state) {
      const { days = {}, exact = {}, testators = [] } = this.#records.get<Stored>(usageKey) ?? {};
      this.#state = { days: addDays({}, days), exact: addDays({}, exact), testators };
      this.#saved = addDays({}, this.#state.days);
    }
    this.pending.rowsWritten += this.#store.rowsWritten - this.#rowsSeen;
    this.#rowsSeen = this.#store.rowsWritten;
    addWork(this.#state.days, dayOf(now), this.pending);
    this.#wrote ||= this.pending.rowsWritten > 0;
    Object.assign(this.pending, noWork);
    return this.#state;
  }

  #rounded(work: Work): Work {
    if (this.#precision === "coarse") return workOf((kind) => rounded(work[kind], this.#phase, stepMax));
    return workOf((kind) => rounded(work[kind], this.#phase, 1, kind === "requests" ? requestFineness : 1));
  }

  #save(now: number, today: Work): void {
    if (!holdsData(this.#store)) return;
    const state = this.#current(now);
    const days = { ...recent(state.days, now), [dayOf(now)]: today };
    const exact = recent(addDays({ [dayOf(now)]: { ...noWork, rowsWritten: 1 } }, state.exact), now);
    try {
      this.#records.add(usageKey, { days, exact, testators: state.testators } satisfies Stored);
    } catch {
      // A store that is full, or past its plan's quota, must still answer reads.
      return;
    }
    state.exact = exact;
    this.#rowsSeen = this.#store.rowsWritten;
    this.#saved = { [dayOf(now)]: today };
    this.#savedAt = now;
  }
}
