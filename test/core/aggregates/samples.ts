import { limits } from "../../../core/protocol/limits.ts";
import { Dice } from "../sql/dice.ts";

const exactMax = limits.exactValuesMax;

const shapes = {
  "dirty values with many ties": (dice) => ({
    time: dice.integer(0, 5),
    x: dice.pick([null, "err", "", "😀", true, false, -0, 0, 1, 1, -2.5, 1e-320, dice.integer(-9, 9)]),
  }),
  "values that all differ": (dice) => ({
    time: dice.share() * 59_000,
    x: (dice.share() - 0.3) * 10 ** dice.integer(-2, 2),
  }),
  "a rising counter": (_, index) => ({ time: index * 5, x: 1000 + index }),
  "text alone": (dice) => ({ time: dice.integer(0, 99), x: `t${dice.integer(0, 3000)}` }),
};

// A third of each of the last two sizes is below and above the exact limit. The last overflows the quantile buckets.
const sizes = [0, 1, 2, 40, exactMax, exactMax + 1, 2 * exactMax, 6 * exactMax];

/** Named lists of readings `{source, time, x, y}`, all in the first minute of 1970. */
export const samples = Object.entries(shapes).flatMap(([shape, make]) =>
  sizes.map((size) => {
    const name = `${size} of ${shape}`;
    const dice = new Dice(name);
    return {
      name,
      readings: dice
        .several(size, size, (index) => ({ source: dice.pick("abc"), ...make(dice, index) }))
        .map((reading, index, all) => ({ ...reading, y: all[(7 * index + 1) % size].x })),
    };
  }),
);

samples.push({
  name: "flags that are all true",
  readings: [0, 1, 2].map((time) => ({ source: "a", time, x: true, y: true })),
});
