import { expect, test } from "vitest";
import { Fold } from "../../../core/folds/fold.ts";
import { StepMeter } from "../../../core/sql/cost.ts";
import { spanOfWindows } from "../../../core/windows/bounds.ts";
import { SlidingWindows } from "../../../core/windows/sliding.ts";
import { batchOf } from "../../support/batches.ts";
import { Dice } from "../sql/dice.ts";
import { allRows, planOf } from "../sql/engine.ts";

/** The sum of each window that starts in `range`, and the steps that it took. */
function slide(window, readings, range) {
  const plan = planOf(`SELECT SUM(v) AS total FROM s WINDOW ${window}`);
  const span = spanOfWindows(plan.window, range);
  const fold = new Fold([plan], 10);
  const batch = batchOf(readings);
  const inSpan = (row) => batch.times[row] >= span.from && batch.times[row] < span.to;
  fold.add(batch, Uint16Array.from(allRows(batch)).filter(inSpan));
  const meter = new StepMeter();
  const windows = new SlidingWindows(plan.window, span.from, meter, () => {});
  const sums = [];
  const take = (time) => {
    for (const { start, partial } of windows.take(time)) sums.push([start, plan.finish(partial).rows[0].total]);
  };
  for (const [start, partial] of [...fold.take()].sort(([left], [right]) => left - right)) {
    take(start);
    windows.add({ start, partial: partial.encode() });
  }
  take(span.to);
  return { sums, steps: meter.steps };
}

test("the windows are those of a plain sum over each", () => {
  const dice = new Dice("sliding");
  for (let round = 0; round < 80; round++) {
    const every = dice.integer(1, 12);
    const length = dice.pick([every, dice.integer(every, 40)]);
    const readings = dice.several(1, 40, () => ({
      source: "a",
      time: dice.integer(-150, 150),
      v: dice.integer(1, 99),
    }));
    const range = { from: dice.integer(-220, 0), to: dice.integer(0, 220) };
    const expected = [];
    for (let start = Math.ceil(range.from / every) * every + 0; start < range.to; start += every) {
      const held = readings.filter(({ time }) => time >= start && time < start + length);
      if (held.length > 0) expected.push([start, held.reduce((sum, { v }) => sum + v, 0)]);
    }
    const { sums } = slide(`${length}ms EVERY ${every}ms`, readings, range);
    expect(sums.map(([start, sum]) => [start + 0, sum])).toEqual(expected);
  }
});

test("a window a hundred times as long takes hardly more work", () => {
  const readings = Array.from({ length: 4000 }, (_, time) => ({ source: "a", time, v: 1 }));
  const steps = (length) => slide(`${length}ms EVERY 1ms`, readings, { from: 0, to: 4000 }).steps;
  expect(steps(1000)).toBeLessThan(1.5 * steps(10));
});
