import { expect, test } from "vitest";
import { dominantPeriod, periodBinsMax } from "../../../core/aggregates/dominant-period.ts";
import { Dice } from "../sql/dice.ts";
import { aggregateOf, partialOf, planOf } from "../sql/engine.ts";
import { brokenLaws } from "./laws.ts";

const hourMs = 3_600_000;
const plan = planOf("SELECT DOMINANT_PERIOD(x) AS period FROM s WINDOW 1h");
const periodOf = (readings) => plan.finish(partialOf(plan, readings)).rows[0].period;
const sine = (timeMs, periodSeconds, phase = 0) => Math.sin(2 * Math.PI * (timeMs / 1000 / periodSeconds + phase));
const evenly = (count) => Array.from({ length: count }, (_, index) => (index * hourMs) / count);
const signal = (times, valueAt, originMs = Date.UTC(2026, 0, 1)) =>
  times.map((time) => ({ source: "a", time: originMs + time, x: valueAt(time) }));
const errorOf = (readings, period) => Math.abs(periodOf(readings) / period - 1);

const samplings = {
  evenly: () => evenly(720),
  "at random times": (dice) => dice.several(720, 720, () => dice.share() * hourMs),
  "with a gap of 20 minutes": () => evenly(1080).filter((time) => time < hourMs / 6 || time >= hourMs / 2),
};

test.each(Object.entries(samplings))(
  "a drifting sine in noise, read %s, is found within 2 percent",
  (name, timesOf) => {
    for (let seed = 0; seed < 100; seed++) {
      const dice = new Dice(`${name} ${seed}`);
      const [period, phase] = [15 * 24 ** dice.share(), dice.share()];
      const valueAt = (time) => 1000 + (5 * time) / hourMs + sine(time, period, phase) + 2 * (dice.share() - 0.5);
      expect(errorOf(signal(timesOf(dice), valueAt), period), `seed ${seed}`).toBeLessThan(0.02);
    }
  },
);

test("the stronger of two waves wins, whichever is slower", () => {
  const mixed = (slow, fast) => signal(evenly(720), (time) => slow * sine(time, 300) + fast * sine(time, 40));
  expect(errorOf(mixed(3, 2), 300)).toBeLessThan(0.01);
  expect(errorOf(mixed(2, 3), 40)).toBeLessThan(0.01);
});

test("few readings give their own period, not a faster one that fits them too", () => {
  expect(aggregateOf("DOMINANT_PERIOD(x)", [0, 1, 0, -1, 0, 1, 0, -1, 0, 1, 0, -1])).toBeCloseTo(4, 0);
});

test.each([1e-200, 1e200])("an amplitude of %d makes no difference", (amplitude) => {
  const scaled = (factor) => periodOf(signal(evenly(720), (time) => factor * sine(time, 60)));
  expect([scaled(amplitude), scaled(1)]).toEqual([expect.closeTo(60, 1), scaled(amplitude)]);
});

test.each([
  ["no readings", []],
  ["seven readings", signal(evenly(7), (time) => sine(time, 1500))],
  ["readings of one moment", signal(new Array(50).fill(0), () => 1).map((reading, x) => ({ ...reading, x }))],
  ["zeros", signal(evenly(100), () => 0)],
  ["a constant whose sums round", signal(evenly(5000), () => 0.1)],
  ["a wave that does not come twice", signal(evenly(720), (time) => sine(time, 2700))],
  ["sums too large for a double", signal(evenly(5000), (time) => 1.7e308 * sine(time, 60))],
])("%s: NULL", (_, readings) => {
  expect(periodOf(readings)).toBeNull();
});

test("when the bins are full they widen, and every reading still counts", () => {
  const binsOf = (times) => {
    const partial = partialOf(
      plan,
      signal(times, () => 1, 0),
    );
    const [widthMs, bins] = partial.contents().groups[0].summaries[0].encode();
    return { widthMs, bins: bins.length, readings: bins.reduce((sum, [, count]) => sum + count, 0) };
  };
  const everyMs = (count) => Array.from({ length: count }, (_, time) => time);
  const full = periodBinsMax;
  expect(binsOf(everyMs(full))).toEqual({ widthMs: 1, bins: full, readings: full });
  expect(binsOf(everyMs(full + 1))).toEqual({ widthMs: 2, bins: full / 2 + 1, readings: full + 1 });
  expect(binsOf(evenly(50_000))).toEqual({ widthMs: 4096, bins: 879, readings: 50_000 });
});

test("the laws hold for waves, spikes and constants, before 1970 and across it", () => {
  const dice = new Dice("laws");
  const shapes = {
    wave: (time) => sine(time, 90) + dice.share(),
    spike: (time) => (time === hourMs / 2 ? 5.3 : 0.1),
    constant: () => 0.1,
  };
  const samples = Object.entries(shapes).flatMap(([shape, valueAt]) =>
    [-2 * hourMs, -hourMs / 2, Date.UTC(2026, 0, 1)].flatMap((originMs) =>
      [16, 4000].map((count) => ({
        name: `${count} of a ${shape} from ${originMs}`,
        readings: signal(evenly(count), valueAt, originMs),
      })),
    ),
  );
  expect(brokenLaws(dominantPeriod, { samples })).toEqual({});
});
