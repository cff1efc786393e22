import { readingOf } from "../../../core/export/readings.ts";
import type { Value } from "../../../core/protocol/data/reading.ts";
import { type StepMeter, stepsOf } from "../../../core/sql/cost.ts";
import { compareBy } from "../../../core/sql/evaluate/sort.ts";
import type { ListingPlan, Partitioning } from "../../../core/sql/plan/listing-plan.ts";
import type { Row } from "../../../core/sql/plan/plan.ts";
import type { View } from "../view.ts";
import { checkHeldSize } from "./answer.ts";
import { listReadings } from "./listing.ts";

/** As `listReadings`, and also for a plan that keeps one reading for each key, or the last readings. */
export async function pickReadings(view: View, plan: ListingPlan, meter: StepMeter): Promise<Row[]> {
  const rows = await (plan.firstPer ? firstOfEach(view, plan, plan.firstPer, meter) : listReadings(view, plan, meter));
  return plan.reversed ? rows.reverse() : rows;
}

interface Kept {
  rank: Value[];
  sortKeys: Value[];
  row: Row;
  characters: number;
}

/** Ties go by time and then source, both for which reading is first and for the order of those that are. */
async function firstOfEach(view: View, plan: ListingPlan, { orderBy, placesIn }: Partitioning, meter: StepMeter) {
  const { condition: where, fields, cost } = plan;
  const kept = new Map<string, Kept>();
  let characters = 0;
  for await (const { batch, rows } of view.readings({ where, fields, order: "asc" })) {
    meter.spend(rows.length * stepsOf(cost.fold, batch.longestTextBytes));
    // Making a row is the costly part, so the best of the page are found first.
    const placeOf = placesIn(batch);
    const best = new Map<string, { rank: Value[]; row: number }>();
    for (const row of rows) {
      const { key, rank } = placeOf(row);
      const id = JSON.stringify(key);
      const rival = best.get(id) ?? kept.get(id);
      if (rival && compareBy(orderBy, rank, rival.rank) >= 0) continue;
      best.delete(id);
      best.set(id, { rank, row });
    }
    const sortKeysOf = plan.sortKeys(batch);
    for (const [id, { rank, row: index }] of best) {
      meter.spend(stepsOf(cost.row) + cost.row.perCharacter * plan.longCharacters(batch, [index]));
      const reading = readingOf(batch, index, () => fields === undefined);
      const [row, sortKeys] = [
        { ...reading, ...plan.project(batch, [index])[0], time: reading.time! },
        sortKeysOf(index),
      ];
      const size = JSON.stringify([id, rank, sortKeys, row]).length;
      characters += size - (kept.get(id)?.characters ?? 0);
      checkHeldSize(characters, "rows");
      // Entering it afresh keeps the map in the order of the scan.
      kept.delete(id);
      kept.set(id, { rank, sortKeys, row, characters: size });
    }
  }
  const sorted = [...kept.values()].sort((left, right) => compareBy(plan.orderBy, left.sortKeys, right.sortKeys));
  return sorted.slice(0, plan.limit).map(({ row }) => row);
}
