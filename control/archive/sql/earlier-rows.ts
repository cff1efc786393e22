import { callOperator } from "../../../cluster/operators/client.ts";
import { getOrCreate } from "../../../core/lists.ts";
import { mayLackRows } from "../../../core/protocol/data/result.ts";
import type { QueryEntry } from "../../../core/protocol/metadata/directory.ts";
import type { Result } from "../../../core/protocol/schemas/replies.ts";
import { earliestMs } from "../../../core/protocol/time.ts";
import type { StepMeter } from "../../../core/sql/cost.ts";
import type { DerivedPlan, Lag, Tuple } from "../../../core/sql/plan/derived/plan.ts";
import type { Json, Row } from "../../../core/sql/plan/plan.ts";
import type { Caller } from "../../../runtime/port.ts";
import { checkHeldSize } from "./answer.ts";

interface Kept {
  start: number;
  values: Json[];
  complete: boolean;
  characters: number;
}

/**
 * Gives rows their LAG as a query's history is read forwards. It holds each group's latest rows, and reads the history
 * before the range backwards, only as far as some group needs.
 */
export class EarlierRows {
  /** The earliest start that any row has needed. */
  reach: number;
  readonly #caller: Caller;
  readonly #entry: QueryEntry;
  readonly #plan: DerivedPlan;
  readonly #lag: Lag;
  readonly #meter: StepMeter;
  /** Newest first. */
  readonly #groups = new Map<string, Kept[]>();
  #characters = 0;
  /** The windows from this start on have been read. */
  #readFrom: number;
  /** A group whose rows reach back before this time may have had others, which expired or were cut. */
  #lostBefore = earliestMs;

  constructor(caller: Caller, entry: QueryEntry, plan: DerivedPlan, from: number, meter: StepMeter) {
    this.#caller = caller;
    this.#entry = entry;
    this.#plan = plan;
    this.#lag = plan.lag!;
    this.#meter = meter;
    this.#readFrom = from;
    this.reach = from;
  }

  /** Call it for each window of the range, oldest first. `lacks` if a row may have needed one that is not there. */
  async addTo(
    rows: readonly Row[],
    start: number,
    { complete: isComplete, flags }: Pick<Result, "complete" | "flags">,
  ): Promise<{ complete: boolean; lacks: boolean }> {
    const lag = this.#lag;
    const status = { complete: true, lacks: false };
    const tails = rows.map((row) => this.#tailOf(row));
    for (const [index, tail] of tails.entries()) {
      while (tail.length < lag.depth && this.#readFrom > earliestMs) await this.#readEarlier();
      this.#meter.spend(tail.length);
      for (const [place, kept] of tail.entries()) lag.give(rows[index]!, place + 1, kept.start, kept.values);
      status.complete &&= tail.every(({ complete }) => complete);
      const reach = tail[lag.depth - 1]?.start ?? earliestMs;
      this.reach = Math.min(this.reach, reach);
      status.lacks ||= reach < this.#lostBefore;
    }
    for (const [index, tail] of tails.entries()) {
      tail.unshift(this.#keep(rows[index]!, start, isComplete));
      if (tail.length > lag.depth) this.#characters -= tail.pop()!.characters;
    }
    this.#noteFlags(start, flags);
    return status;
  }

  async #readEarlier(): Promise<void> {
    const request = { starts: { from: earliestMs, to: this.#readFrom }, window: this.#plan.inputWindow, filter: null };
    const page = await callOperator(this.#caller, this.#entry.operator, "recall", request);
    this.#readFrom = page?.from ?? earliestMs;
    this.#lostBefore = Math.max(this.#lostBefore, page?.lost.at(-1)?.to ?? earliestMs);
    for (const { start, complete, flags, json } of page?.sheets.filter(({ empty }) => !empty) ?? []) {
      this.#meter.spend(json.length);
      this.#noteFlags(start, flags);
      for (const [row] of JSON.parse(json) as Tuple[]) {
        const tail = this.#tailOf(row!);
        if (tail.length < this.#lag.depth) tail.push(this.#keep(row!, start, complete));
      }
    }
  }

  #noteFlags(start: number, flags: Result["flags"]): void {
    if (mayLackRows(flags)) this.#lostBefore = Math.max(this.#lostBefore, start);
  }

  #tailOf(row: Row): Kept[] {
    const group = this.#lag.groupOf(row);
    return getOrCreate(this.#groups, group, () => {
      this.#characters += group.length;
      return [];
    });
  }

  #keep(row: Row, start: number, complete: boolean): Kept {
    const values = this.#lag.valuesOf(row);
    const characters = 64 + JSON.stringify(values).length;
    this.#characters += characters;
    checkHeldSize(this.#characters, "rows");
    return { start, values, complete, characters };
  }
}
