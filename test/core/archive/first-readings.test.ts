import { expect, test } from "vitest";
import { Pager } from "../../../cluster/archive/pager.ts";
import { FirstReadings } from "../../../core/archive/first-readings.ts";
import { wholeBatch } from "../../../core/archive/rows.ts";
import { Batch } from "../../../core/batch/batch.ts";
import { BatchBuilder } from "../../../core/batch/builder.ts";
import { Cell, Row } from "../../../core/batch/row.ts";
import { Random } from "../../../sim/platform/random.ts";

/** Each reading is [time, source, identity], and has so much text that few fit in a batch. */
function batchOf(readings) {
  const builder = new BatchBuilder();
  for (const [timeMs, source, identity] of readings) {
    const row = Object.assign(new Row(), { timeMs });
    row.source.write(source);
    row.cells.push(new Cell("text"));
    row.cells[0].set(`${timeMs}${source}${identity}`.repeat(20_000));
    builder.add(row);
  }
  const { bytes, identities } = builder.finish();
  identities.set(readings.flatMap(([, , identity]) => [identity, 0]));
  return wholeBatch(new Batch(bytes));
}

test.each([
  ["asc", { limit: 7, bytesMax: 1e9 }],
  ["desc", { limit: 1e9, bytesMax: 1 }],
])("bounded parts from several scanners add up to a plain %s sort, repeats included", (order, limits) => {
  const random = new Random(1);
  const reading = () => [random.pick([1, 2, 3]), random.pick(["a", "b", "c"]), random.pick([1, 2, 3, 4, 5, 6])];
  const tasks = [0, 1, 2].map(() => [0, 1, 2].map(() => Array.from({ length: 10 }, reading)));
  const batches = tasks.map((task) => task.map(batchOf));
  const pager = new Pager({ from: 0, to: 9 }, order, undefined);
  const given = [];
  let rounds = 0;
  for (let more = true; more; rounds++) {
    const range = { order, from: pager.position?.key ?? null, ...limits };
    const merged = new FirstReadings(range);
    for (const task of batches) {
      const first = new FirstReadings(range);
      for (const rows of task) first.add(rows);
      merged.merge(first.take());
    }
    const sorted = merged.take();
    for (const { batch, rows } of pager.pages(sorted, {}, 0))
      given.push(...Array.from(rows, (row) => `${batch.times[row]},${batch.source(row)},${batch.identities[2 * row]}`));
    more = sorted.through !== null;
  }
  const expected = tasks.flat(2).map(String).sort();
  expect(given).toEqual(order === "asc" ? expected : expected.reverse());
  expect(rounds).toBeGreaterThan(1);
});
