import { describe, expect, test } from "vitest";
import { methodNamed } from "../../../sim/platform/methods.ts";
import { alerting, warm } from "../../support/alerting.ts";
import { closed, minute, second, World } from "../../support/world.ts";

/** Counts the deliveries to gateways while a reading is sent every second. */
async function deliveriesIn(world, seconds) {
  let count = 0;
  world.cluster.taps.push(({ envelope }) => void (envelope.method === methodNamed("deliver") && count++));
  for (let sent = 0; sent < seconds; sent++, await world.pass(second)) await world.send({ v: 1 });
  return count;
}

async function start() {
  const world = await World.start({ wait: "0s" });
  await world.query("fast", "SELECT COUNT(*) AS n FROM s WINDOW 1s");
  await world.query("derived", "SELECT n FROM fast");
  return world;
}

describe.each(["fast", "derived"])("the results of query %s", (query) => {
  test("go in batches while their subscriber is away, and it resumes with all of them in order", async () => {
    const world = await start();
    const first = await world.subscribe({ query });
    expect(await deliveriesIn(world, 20)).toBeGreaterThanOrEqual(18);
    world.worker.disconnect(first);
    expect(await deliveriesIn(world, 65)).toBeLessThanOrEqual(8);

    const again = await world.subscribe({ query, cursor: first.frames.at(-1).cursor });
    expect(await deliveriesIn(world, 20)).toBeGreaterThanOrEqual(18);
    await world.pass(5 * second);
    const results = [...closed(first), ...closed(again)];
    expect(results.reduce((sum, { rows }) => sum + (rows[0]?.n ?? 0), 0)).toBe(105);
    const starts = again.frames.flatMap(({ result }) => result?.start ?? []);
    expect(starts).toEqual(starts.toSorted());
    expect(again.frames.map(({ type }) => type)).not.toContain("gap");
  });

  test("go at once while any gateway has a subscriber", async () => {
    const world = await start();
    const stays = await world.subscribe({ query, region: "weur" });
    world.worker.disconnect(await world.subscribe({ query, region: "oc" }));
    for (let round = 0; round < 15; round++) {
      const heard = closed(stays).length;
      await deliveriesIn(world, 3);
      expect(closed(stays).length).toBeGreaterThan(heard);
    }
  });
});

test("a subscriber to one query is not held up because those of another have gone", async () => {
  const world = await start();
  await world.query("slow", "SELECT COUNT(*) AS n FROM s WINDOW 7s");
  const stays = await world.subscribe({ query: "slow" });
  world.worker.disconnect(await world.subscribe({ query: "fast" }));
  expect(await deliveriesIn(world, 30)).toBeGreaterThanOrEqual(28);
  expect(closed(stays).length).toBeGreaterThanOrEqual(4);
});

test("an alert's changes are never held back", async () => {
  const world = await alerting(warm);
  world.worker.disconnect(await world.subscribe({ alert: "a" }));
  const replies = [];
  world.cluster.observers.push(({ role }, reply) => role === "gateway" && replies.push(reply));
  await world.minutes({ oslo: 9 }, { oslo: 1 });
  await world.pass(minute);
  expect(replies).toMatchObject([{ unattended: false }, { unattended: false }]);
});
