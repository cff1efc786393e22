import type { Ballot, CopyState, KeyPage, Proposal } from "../../../core/protocol/messages/register.ts";
import type { Port } from "../../../runtime/port.ts";
import { under } from "../../../runtime/storage/keys.ts";
import { Records } from "../../../runtime/storage/records.ts";
import { ballotAt, forgetAfterMs, staleAfterMs, timeOf } from "./ballots.ts";

const slotPrefix = "slot/";
const valuePrefix = "value/";
const vacancyPrefix = "vacancy/";
const countsKey = "counts";

/** A key's Paxos state. It is stored apart from the value, so that a promise does not rewrite the value. */
interface Slot {
  /** Never less than `accepted`. */
  promised: Ballot;
  accepted: Ballot;
  tag: string | null;
}

/** Stored for each slot that has no value. */
export interface Vacancy {
  since: number;
  /** When to forget the slot if it is `released`, and otherwise when to try to have it released. */
  dueAt: number;
  released: boolean;
}

/** How many of a copy's slots have a value, and how many have none. */
export interface Counts {
  values: number;
  vacancies: number;
}

export function acceptedIn(records: Records, key: string): Proposal {
  const slot = records.get<Slot>(slotPrefix + key);
  const held = slot?.tag ? { tag: slot.tag, value: records.get(valuePrefix + key) ?? null } : null;
  return { ballot: slot?.accepted ?? 0, held };
}

/** The Paxos acceptor: one copy's stored promises and accepted values. It makes no calls. */
export class Acceptor {
  readonly #port: Port;
  readonly #records: Records;
  readonly #sweepAfterMs: number;
  readonly #keepsCounts: boolean;

  /** `keepsCounts` costs a row whenever a key comes or goes, and saves `counts` from reading every key. */
  constructor(port: Port, sweepAfterMs: number, keepsCounts: boolean) {
    this.#port = port;
    this.#records = new Records(port.store);
    this.#sweepAfterMs = sweepAfterMs;
    this.#keepsCounts = keepsCounts;
  }

  promised(key: string): Ballot {
    return this.#slot(key).promised;
  }

  tag(key: string): string | null {
    return this.#slot(key).tag;
  }

  accepted(key: string): Proposal {
    return acceptedIn(this.#records, key);
  }

  state(key: string): CopyState {
    const { accepted } = this.#slot(key);
    return { accepted, blank: accepted === 0 || this.vacancy(key)?.released === true };
  }

  /** Paxos phase 1. Returns the promise that now holds. */
  prepare(key: string, ballot: Ballot): Ballot {
    const slot = this.#slot(key);
    if (ballot <= slot.promised) return slot.promised;
    this.#counting(key, () => {
      this.#records.add(slotPrefix + key, { ...slot, promised: ballot } satisfies Slot);
      if (slot.accepted === 0 || this.vacancy(key)) this.#vacate(key);
    });
    return ballot;
  }

  /** Paxos phase 2. Returns the promise that now holds. */
  accept(key: string, proposal: Proposal): Ballot {
    const { promised } = this.#slot(key);
    if (proposal.ballot < promised) return promised;
    this.store(key, proposal);
    return proposal.ballot;
  }

  /** Stores a proposal without checking the promise. */
  store(key: string, { ballot, held }: Proposal): void {
    const slot = this.#slot(key);
    if (ballot === slot.accepted) return;
    const tag = held?.tag ?? null;
    this.#counting(key, () => {
      this.#records.add(slotPrefix + key, { promised: ballot, accepted: ballot, tag } satisfies Slot);
      if (!held || held.value === null) {
        this.#records.delete(valuePrefix + key);
        this.#vacate(key);
      } else if (tag !== slot.tag) {
        this.#records.put(valuePrefix + key, held.value);
        this.#records.delete(vacancyPrefix + key);
      }
    });
  }

  release(key: string, ballot: Ballot): void {
    const { promised, accepted } = this.#slot(key);
    const vacancy = this.vacancy(key);
    if (!vacancy || vacancy.released || promised !== ballot || accepted !== ballot) return;
    const dueAt = Math.max(this.#port.now(), timeOf(ballot)) + forgetAfterMs;
    this.schedule(key, { ...vacancy, dueAt, released: true });
  }

  forget(key: string): void {
    this.#counting(key, () => {
      this.#records.delete(slotPrefix + key);
      this.#records.delete(vacancyPrefix + key);
    });
  }

  vacancy(key: string): Vacancy | undefined {
    return this.#records.get(vacancyPrefix + key);
  }

  schedule(key: string, vacancy: Vacancy): void {
    this.#records.add(vacancyPrefix + key, vacancy);
    this.#port.wakeBy(vacancy.dueAt);
  }

  /** The keys that have a slot, in order, with or without a value. */
  keys(page: KeyPage): string[] {
    return this.#keysUnder(slotPrefix, page);
  }

  vacantKeys(page: KeyPage): string[] {
    return this.#keysUnder(vacancyPrefix, page);
  }

  hasValue(key: string): boolean {
    return this.#kindOf(key) === "values";
  }

  /** Storage that has no counts yet is counted key by key. */
  counts(): Counts {
    const stored = this.#records.get<Counts>(countsKey);
    if (stored) return stored;
    const vacancies = this.#records.keys(under(vacancyPrefix)).length;
    return { values: this.#records.keys(under(slotPrefix)).length - vacancies, vacancies };
  }

  /** Makes a change to one slot, and keeps the counts in step with it. */
  #counting(key: string, change: () => void): void {
    if (!this.#keepsCounts) return void change();
    const [counts, before] = [this.counts(), this.#kindOf(key)];
    change();
    const after = this.#kindOf(key);
    if (before === after && this.#records.get(countsKey)) return;
    if (before) counts[before]--;
    if (after) counts[after]++;
    this.#records.add(countsKey, counts);
  }

  #kindOf(key: string): keyof Counts | undefined {
    if (this.vacancy(key)) return "vacancies";
    return this.#records.get(slotPrefix + key) ? "values" : undefined;
  }

  #keysUnder(prefix: string, { after, before, limit }: KeyPage): string[] {
    const range = { from: `${prefix}${after}!`, to: before === undefined ? under(prefix).to : prefix + before };
    return this.#records.keys(range, { limit }).map((key) => key.slice(prefix.length));
  }

  #slot(key: string): Slot {
    const stored = this.#records.get<Slot>(slotPrefix + key);
    return stored ?? { promised: ballotAt(this.#port.now() - staleAfterMs, 0), accepted: 0, tag: null };
  }

  /** Marks a slot as having no value. A release applies to one ballot, so a later ballot cancels it. */
  #vacate(key: string): void {
    if (this.vacancy(key)?.released === false) return;
    const now = this.#port.now();
    this.schedule(key, { since: now, dueAt: now + this.#sweepAfterMs, released: false });
  }
}
