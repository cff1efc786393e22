import { never } from "../../../../core/protocol/time.ts";
import { before, numberEnding, sortable, under } from "../../../../runtime/storage/keys.ts";
import type { Records } from "../../../../runtime/storage/records.ts";
import type { Entry } from "./change-log.ts";

/** `slow` entries wait while the receiver rests. In `reminder` are those that have made way for a later change. */
export type Lane = "prompt" | "slow" | "reminder";

export interface BacklogState {
  /** The number of its entries. */
  held: number;
  /** How far its schedule's clock is ahead of the real one. */
  aheadMs: number;
}

/**
 * One receiver's entries that could not go in their turn: those that failed or made way, and those behind them in their
 * group. The first of each group is in a schedule. It is all in storage, so a cold start costs the same however many
 * wait.
 */
export class Backlog {
  readonly #records: Records;
  readonly #prefix: string;
  readonly #state: BacklogState;

  constructor(records: Records, receiver: string, state: BacklogState) {
    this.#records = records;
    this.#prefix = `backlog/${receiver}/`;
    this.#state = state;
  }

  add({ key, sequence }: Entry): void {
    this.#records.add(this.#groupPrefix(key) + sortable(sequence), 0);
    this.#state.held++;
  }

  remove({ key, sequence }: Entry): void {
    this.#records.delete(this.#groupPrefix(key) + sortable(sequence));
    this.#state.held--;
  }

  /** The sequence of a group's first entry here, or `never`. */
  firstOf(group: string): number {
    const key = this.#state.held > 0 && this.#records.first(under(this.#groupPrefix(group)));
    return key ? numberEnding(key) : never;
  }

  /** Returns the entry's place, for `unschedule`. */
  schedule(sequence: number, lane: Lane, dueAt: number): string {
    const place = `${lane}/${sortable(dueAt + this.#state.aheadMs)}${sortable(sequence)}`;
    this.#records.add(this.#prefix + place, 0);
    return place;
  }

  unschedule(place: string | undefined): void {
    if (place) this.#records.delete(this.#prefix + place);
  }

  /** The first of a lane that are due by then. */
  due(lane: Lane, byMs: number, limit: number): { sequence: number; dueAt: number }[] {
    const { held, aheadMs } = this.#state;
    if (held === 0) return [];
    return this.#records.keys(before(`${this.#prefix}${lane}/`, byMs + aheadMs + 1), { limit }).map((key) => {
      const sequence = numberEnding(key);
      return { sequence, dueAt: numberEnding(key.slice(0, -sortable(sequence).length)) - aheadMs };
    });
  }

  /** Makes all that is scheduled due this much sooner, without rewriting any of it. */
  hasten(byMs: number): void {
    if (this.#state.held > 0) this.#state.aheadMs += byMs;
  }

  erase(): void {
    if (this.#state.held > 0) this.#records.deleteRange(under(this.#prefix));
    this.#state.held = 0;
  }

  #groupPrefix(group: string): string {
    return `${this.#prefix}group/${group}/`;
  }
}
