import { expect, test } from "vitest";
import { Fold } from "../../../core/folds/fold.ts";
import { batchOf } from "../../support/batches.ts";
import { Dice } from "../sql/dice.ts";
import { allRows, merged, mergedAtRandom, panesOf, partialOf, planOf } from "../sql/engine.ts";

const plan = planOf("SELECT k, COUNT(*) AS n, SUM(k) AS total FROM s GROUP BY k WINDOW 1m");
const keyed = (keys) => keys.map((k) => ({ k }));
const upTo = (count) => Array.from({ length: count }, (_, index) => index);

test("the smallest keys keep their rows and the rest make one other, sparing other queries", () => {
  const readings = keyed(upTo(150).reverse());
  const { rows, other, readingCount } = plan.finish(partialOf(plan, readings, 100));
  expect(rows.map(({ k }) => k)).toEqual(upTo(100));
  expect(other).toEqual({ k: null, n: 50, total: 6225 });
  expect(readingCount).toBe(150);

  const ungrouped = planOf("SELECT COUNT(*) AS n FROM s WINDOW 1m");
  expect(ungrouped.finish(partialOf(ungrouped, readings, 100))).toStrictEqual({
    rows: [{ n: 150 }],
    readingCount: 150,
  });
});

test("there is no other at exactly the limit", () => {
  expect(plan.finish(partialOf(plan, keyed(upTo(100)), 100))).not.toHaveProperty("other");
});

test("HAVING and LIMIT leave other alone", () => {
  const strict = planOf("SELECT k, COUNT(*) AS n FROM s GROUP BY k WINDOW 1m HAVING n > 9 LIMIT 0");
  expect(strict.finish(partialOf(strict, keyed([1, 2, 3]), 1))).toEqual({
    rows: [],
    other: { k: null, n: 2 },
    readingCount: 3,
  });
});

test("every row is whole, even when the partials were cut at different limits", () => {
  for (let seed = 0; seed < 300; seed++) {
    const dice = new Dice(seed);
    const leaves = dice.several(1, 6, () => ({
      keys: dice.several(0, 25, () => dice.integer(0, 30)),
      groupsMax: dice.integer(1, 20),
    }));
    const groupsMax = dice.integer(1, 20);
    const partials = leaves.map((leaf) => partialOf(plan, keyed(leaf.keys), leaf.groupsMax));

    const all = leaves.flatMap(({ keys }) => keys);
    const ascending = (keys) => [...new Set(keys)].sort((left, right) => left - right);
    const cut = Math.min(
      ...[...leaves, { keys: all, groupsMax }].map((each) => ascending(each.keys)[each.groupsMax] ?? 99),
    );
    const rowOf = (k, keys) => ({ k, n: keys.length, total: keys.reduce((total, key) => total + key, 0) });
    const kept = ascending(all).filter((key) => key < cut);
    const spilled = all.filter((key) => key >= cut);

    expect(plan.finish(mergedAtRandom(dice, plan, partials, groupsMax)), `seed ${seed}`).toEqual({
      rows: kept.map((k) =>
        rowOf(
          k,
          all.filter((key) => key === k),
        ),
      ),
      other: spilled.length > 0 ? rowOf(null, spilled) : undefined,
      readingCount: all.length,
    });
  }
});

test("memory stays bounded when every reading brings a smaller key", () => {
  const fold = new Fold([plan], 50);
  const accumulated = merged(plan, [], 50);
  for (let round = 0; round < 200; round++) {
    const readings = keyed(upTo(40).map((index) => -round * 40 - index));
    const batch = batchOf(readings);
    fold.add(batch, allRows(batch));
    accumulated.merge(panesOf([plan], readings).get(0));
  }
  const weightMax = partialOf(plan, keyed(upTo(110))).weight;
  for (const partial of [fold.take().get(0), accumulated]) {
    expect(partial.weight).toBeLessThan(weightMax);
    expect(JSON.parse(partial.encode()).groups).toHaveLength(50);
    expect(plan.finish(partial).other.n).toBe(7950);
  }
});
