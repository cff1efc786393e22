import { expect, test } from "vitest";
import { clashesAmong } from "../../../core/aggregates/clashes.ts";
import { dominantPeriod } from "../../../core/aggregates/dominant-period.ts";
import { everyAggregate } from "../../../core/aggregates/registry.ts";
import { compile } from "../../../core/sql/compile.ts";
import { leavesOf } from "../../../core/tree/tree.ts";
import { minute, second, T, World } from "../../support/world.ts";
import { Dice } from "../sql/dice.ts";
import { planOf, run } from "../sql/engine.ts";
import { testMistakes } from "../sql/mistakes.ts";

testMistakes(
  {
    sql_invalid: [
      ["SELECT ▸DOMINANT_PERIOD(x, 2) FROM s WINDOW 1m", "DOMINANT_PERIOD takes 1 argument, not 2"],
      ["SELECT ▸dominant_period(*) FROM s WINDOW 1m", "only COUNT(*) takes *"],
      ["SELECT ▸DOMINANT_PERIOD(DISTINCT x) FROM s WINDOW 1m", "does not take DISTINCT"],
      ["SELECT COUNT(*) FROM s WHERE ▸DOMINANT_PERIOD(x) > 1 WINDOW 1m", "cannot be used in WHERE"],
    ],
    sql_unknown_function: [["SELECT ▸DOMINANT_PERIODS(x) FROM s WINDOW 1m", "Did you mean DOMINANT_PERIOD?"]],
  },
  compile,
);

test("a custom aggregate warns of values that it does not take", () => {
  expect(planOf("SELECT DOMINANT_PERIOD(x) FROM s WINDOW 1m").warnings(new Map([["x", ["text"]]]))).toEqual([
    '"x" has held text, which DOMINANT_PERIOD treats as NULL unless it spells a number.',
  ]);
});

test.each([
  [{ name: "period" }, 'The aggregate "period" needs a name of A-Z, 0-9 and _.'],
  [{ name: "SUM" }, "There is already a function SUM."],
  [{ name: "ROUND" }, "There is already a function ROUND."],
  [{ name: "MINE", summary: { kind: "sum" } }, 'The summaries of SUM and MINE differ, but both are of the kind "sum".'],
])("an aggregate with %j cannot be registered", (change, clash) => {
  expect(clashesAmong([...everyAggregate, { ...dominantPeriod, ...change }], ["ROUND"])).toEqual([clash]);
});

test("a custom aggregate gives one answer across a leaf's split, from stored panes, and over a query", async () => {
  const sql = "SELECT DOMINANT_PERIOD(v) AS period, COUNT(v) AS n FROM s WINDOW 1m";
  const world = await World.start({ sql, epoch: "100ms", cellCapacity: 100 });
  await world.query("seconds", "SELECT AVG(v) AS v FROM s WINDOW 1s");
  await world.query("rolled", "SELECT DOMINANT_PERIOD(v) AS period FROM seconds WINDOW 1m");
  const leafCount = async () => leavesOf((await world.run(world.worker.directory("s"))).tree).length;
  const dice = new Dice("split");
  const readingsAt = (time) =>
    dice.several(40, 40, (index) => ({
      source: `s${index}`,
      time,
      v: Math.sin((2 * Math.PI * (time - T)) / (7 * second)) + dice.share(),
    }));
  const sent = [];
  const send = async (readings) => {
    expect(await world.send(readings)).toMatchObject({ accepted: readings.length });
    sent.push(...readings);
  };

  // Readings are stamped further apart than they are sent, so that a short overload covers most of the window.
  const leafCounts = [];
  for (let time = T; time < T + 50 * second; time += 500) {
    leafCounts.push(await leafCount());
    await send(readingsAt(time));
    await world.pass(leafCounts.at(-1) === 1 ? 20 : 500);
  }
  expect(leafCounts[0]).toBe(1);
  expect(leafCounts.filter((count) => count > 1).length).toBeGreaterThan(10);
  await world.until(T + 2 * minute);
  expect(await world.results()).toMatchObject([{ revision: 1, rows: run(sql, sent) }]);

  for (const object of world.cluster.objects) object.restart();
  await send([52, 55, 58].flatMap((seconds) => readingsAt(T + seconds * second)));
  await world.pass(10 * second);
  expect(await world.results()).toMatchObject([{ rows: run(sql, sent) }]);
  const means = (await world.results("seconds")).map(({ start, rows }) => ({ time: Date.parse(start), ...rows[0] }));
  const [{ period }] = run(sql, means);
  expect(await world.rows("rolled")).toEqual([{ period }]);
  for (const found of [period, run(sql, sent)[0].period]) expect(Math.abs(found / 7 - 1)).toBeLessThan(0.02);
});
