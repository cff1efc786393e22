import { readingOf } from "../../../core/export/readings.ts";
import type { Value } from "../../../core/protocol/data/reading.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { type StepMeter, stepsOf } from "../../../core/sql/cost.ts";
import { compareBy } from "../../../core/sql/evaluate/sort.ts";
import type { Ordering } from "../../../core/sql/parse/statement.ts";
import type { ListingPlan } from "../../../core/sql/plan/listing-plan.ts";
import type { Row } from "../../../core/sql/plan/plan.ts";
import type { View } from "../view.ts";
import { checkReplySize } from "./answer.ts";

/** The readings that a plan picks, in its order. Ties go by time and then source. */
export async function listReadings(view: View, plan: ListingPlan, meter: StepMeter): Promise<Row[]> {
  const { orderBy, limit, condition: where, fields, cost } = plan;
  if (limit === 0) return [];
  const [first] = orderBy;
  const byTime = !first || (first.expression.kind === "reference" && first.expression.name === "time");
  const order = byTime && first?.descending ? "desc" : "asc";
  const inScanOrder = byTime && orderBy.length <= 1;
  const best = new FirstRows(orderBy, limit);

  for await (const { batch, rows } of view.readings({ where, fields, order, limit: inScanOrder ? limit : undefined })) {
    const keysOf = plan.sortKeys(batch);
    meter.spend(rows.length * stepsOf(cost.fold, batch.longestTextBytes));
    for (const row of rows) {
      const keys = keysOf(row);
      if (!best.admits(keys)) continue;
      meter.spend(stepsOf(cost.row) + cost.row.perCharacter * plan.longCharacters(batch, [row]));
      // This gives the keys their order, and the time its precision.
      const reading = readingOf(batch, row, () => fields === undefined);
      best.add(keys, { ...reading, ...plan.project(batch, [row])[0], time: reading.time! });
    }
    if (!byTime || rows.length === 0) continue;
    // Once the scan has passed the time of the last row that is kept, no later page can have a better one.
    const last = best.trim();
    if (last && (inScanOrder || last[0] !== batch.times[rows.at(-1)!])) break;
  }
  return best.rows();
}

/** Keeps the first `limit` rows in some order. Of equal ones it keeps those that were added first. */
class FirstRows {
  readonly #orderBy: readonly Ordering[];
  readonly #limit: number;
  readonly #kept: { keys: Value[]; row: Row; characters: number }[] = [];
  #characters = 0;
  /** The keys of the last row within the limit, as of the last `trim`. Undefined while there are too few. */
  #last: Value[] | undefined;

  constructor(orderBy: readonly Ordering[], limit = Number.POSITIVE_INFINITY) {
    this.#orderBy = orderBy;
    this.#limit = limit;
  }

  admits(keys: Value[]): boolean {
    return !this.#last || compareBy(this.#orderBy, keys, this.#last) < 0;
  }

  add(keys: Value[], row: Row): void {
    const characters = JSON.stringify([keys, row]).length;
    this.#kept.push({ keys, row, characters });
    this.#characters += characters;
    // Waiting for twice the limit spreads the cost of a sort.
    if (this.#kept.length > 2 * this.#limit || this.#characters > limits.answerHeldCharactersMax) this.trim();
    if (this.#kept.length <= this.#limit) checkReplySize(this.#characters, "rows");
  }

  trim(): Value[] | undefined {
    if (this.#kept.length < this.#limit) return undefined;
    this.#sort();
    for (const { characters } of this.#kept.splice(this.#limit)) this.#characters -= characters;
    this.#last = this.#kept.at(-1)!.keys;
    return this.#last;
  }

  rows(): Row[] {
    this.#sort();
    return this.#kept.slice(0, this.#limit).map(({ row }) => row);
  }

  #sort(): void {
    this.#kept.sort((left, right) => compareBy(this.#orderBy, left.keys, right.keys));
  }
}
