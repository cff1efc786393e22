import { expect, test } from "vitest";
import { historyLines } from "../../../cli/output/results.ts";
import { resultTable } from "../../../control/queries/results/table.ts";
import { iso, minute, T, World } from "../../support/world.ts";

const long = "x".repeat(60_000);
const table = (world, toMinute) =>
  world.run(resultTable(world.cluster.worker(), "q", { from: T, to: T + toMinute * minute, format: "csv" }));

/** A world with one minute's window for each count, holding that many groups of 60 kB. */
async function worldOf(counts) {
  const world = await World.start({ sql: "SELECT n, LAST(t) AS t FROM s GROUP BY n WINDOW 1m", clock: "manual" });
  for (const [index, length] of counts.entries())
    await world.send(Array.from({ length }, (_, n) => ({ n, t: long, time: T + index * minute })));
  await world.seal(T + counts.length * minute);
  return world;
}

test("a table takes in every page of history, up to its limit", async () => {
  const world = await worldOf([60, 60, 60, 60, 60]);
  expect((await table(world, 4)).trimEnd().split("\r\n")).toHaveLength(1 + 4 * 60);
  await expect(table(world, 5)).rejects.toMatchObject({ status: 413, code: "range_too_large" });
});

test("a truncated result is in the table, and says so", async () => {
  const world = await worldOf([1, 150]);
  expect(await table(world, 1)).toMatch(/^start,end,n,t\r\n/);
  const [header, whole, ...cut] = (await table(world, 2)).trimEnd().split("\r\n");
  expect([header, whole.split(long)[1]]).toEqual(["start,end,n,t,complete,flags", ",true,[]"]);
  expect(new Set(cut.map((line) => line.split(long)[1]))).toEqual(new Set([',true,"[""truncated""]"']));
});

test("an incomplete result says so even if it has no rows, and beside columns of the same names", async () => {
  const sql = "SELECT SUM(v) AS complete, COUNT(*) AS flags FROM s HAVING SUM(v) > 10 WINDOW 1m";
  const world = await World.start({ sql, replicas: 0 });
  for (let count = 0; count < 10; count++) {
    await world.send({ v: 1 });
    await world.pass(200);
  }
  const mend = world.lose("request", "ship");
  await world.send({ v: 100 });
  await world.until(T + 3 * minute);
  expect(await world.results()).toMatchObject([{ complete: false, rows: [] }]);
  const span = `${iso(T)},${iso(T + minute)}`;
  expect(await table(world, 1)).toBe(`start,end,complete_,flags_,complete,flags\r\n${span},,,false,[]\r\n`);
  expect(historyLines(await world.results(), ["total"])).toEqual([
    expect.anything(),
    expect.stringMatching(/no rows, incomplete$/),
  ]);
  mend();
  await world.pass(2 * minute);
  expect(await table(world, 1)).toBe(`start,end,complete,flags\r\n${span},110,11\r\n`);
});
