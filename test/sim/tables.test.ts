import { expect, test } from "vitest";
import { resultTable } from "../../durable-objects/control/tables.ts";
import { iso, minute, T, World } from "../support/world.ts";

const long = "x".repeat(60_000);
const table = (world, toMinute) =>
  world.run(resultTable(world.cluster.worker(), "q", { from: T, to: T + toMinute * minute, format: "csv" }));

/** A minute for each count, with that many groups of 60 kB. */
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

test("a range with a truncated result is refused", async () => {
  const world = await worldOf([1, 150]);
  expect(await table(world, 1)).toContain(long);
  const message = expect.stringContaining(iso(T + minute));
  await expect(table(world, 2)).rejects.toMatchObject({ status: 409, code: "truncated_result", message });
});
