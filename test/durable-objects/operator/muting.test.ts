import { describe, expect, test } from "vitest";
import { alerting, warm } from "../../support/alerting.ts";
import { hour, iso, minute, second, T } from "../../support/world.ts";

const restartAll = ({ cluster }) => {
  for (const object of cluster.objects) object.restart();
};

test("with `clear`, a value near the threshold does not flap, and a dip still restarts `for`", async () => {
  const world = await alerting({ ...warm, clear: "mean < 3", for: "1m" });
  await world.minutes(...[6, 4, 6, 6, 4, 6, 4, 2].map((oslo) => ({ oslo })));
  expect(world.changes()).toMatchObject([
    { state: "firing", since: iso(T + 4 * minute) },
    { state: "resolved", row: { mean: 2 } },
  ]);
  const dropsColumn = world.query("q", "SELECT site, 1 AS other FROM s GROUP BY site WINDOW 1m");
  await expect(dropsColumn).rejects.toMatchObject({ status: 409 });
});

test("`repeat` tells again, with the newest row, for as long as a group fires", async () => {
  const world = await alerting({ ...warm, repeat: "150s" });
  await world.minutes({ oslo: 6 }, { oslo: 7 });
  restartAll(world);
  await world.minutes({}, {}, {}, {}, { oslo: 1 }, {}, {}, {});
  expect(world.changes().map(({ state, repeat, row }) => [state, repeat, row.mean])).toEqual([
    ["firing", undefined, 6],
    ["firing", true, 7],
    ["firing", true, 7],
    ["resolved", undefined, 1],
  ]);
});

describe("a mute", () => {
  const mute = (world, forMs, group?) => world.run(world.worker.muteAlert("a", forMs, group));

  test("tells nobody, and then only what is still different", async () => {
    const world = await alerting(warm);
    const socket = await world.subscribe({ alert: "a" });
    await world.minutes({ oslo: 9, bern: 9 });
    await mute(world, 5 * minute);
    await world.minutes({ oslo: 1, bern: 1, rome: 9, lima: 9 }, { bern: 9, rome: 1 });
    restartAll(world);
    expect(await world.status()).toMatchObject({ firingCount: 2, muted: [{ group: null }] });
    expect([world.story().length, socket.frames.length]).toEqual([2, 3]);
    await world.pass(3 * minute);
    expect(world.story().slice(2).sort()).toEqual(["firing lima", "resolved oslo"]);
    expect((await world.status()).muted).toEqual([]);
  });

  test("of one group leaves the others, holds back reminders, and can be ended", async () => {
    const world = await alerting({ ...warm, repeat: "1h" }, { clock: "manual" });
    await mute(world, 24 * hour, "oslo");
    await world.minutes({ oslo: 9, rome: 9 });
    await world.seal(world.now);
    await world.pass(hour + second);
    expect(world.story()).toEqual(["firing rome", "firing rome"]);
    expect(await mute(world, 0, { site: "oslo" })).toEqual([]);
    await world.pass(second);
    expect(world.story().slice(2)).toEqual(["firing oslo"]);
  });
});

describe("forgetting", () => {
  const bySource = "SELECT source, kind, AVG(v) AS mean, COUNT(*) AS n FROM s GROUP BY source, kind WINDOW 1m";

  test("a source resolves its groups for good, though a window that is open has its readings", async () => {
    const world = await alerting({ query: "q", when: "mean > 5 OR n = 0" }, { sql: bySource });
    const send = () => world.send(["a", "b"].flatMap((source) => [1, 2].map((kind) => ({ source, kind, v: 9 }))));
    await send();
    await world.pass(80 * second);
    await send();
    await world.run(world.worker.forgetSource("s", "a"));
    await world.send({ source: "b", kind: 1, v: 9, time: T });
    await world.pass(5 * minute);
    expect(world.story().slice(4).sort()).toEqual(["resolved a 1", "resolved a 2"]);
    expect((await world.status()).firingCount).toBe(2);
  });

  test("a group resolves it until it has new readings", async () => {
    const world = await alerting(warm);
    await world.minutes({ oslo: 9 });
    await world.run(world.worker.forgetGroup("a", "oslo"));
    await world.minutes({ oslo: 9 });
    expect(world.story()).toEqual(["firing oslo", "resolved oslo", "firing oslo"]);
  });

  test("a silent source's group resolves it until it has sent and stopped again", async () => {
    const world = await alerting({ stream: "s", silent: "1m" }, { sql: "" });
    const sendAndStop = () => world.send({ source: "a" }).then(() => world.pass(3 * minute));
    await sendAndStop();
    await world.run(world.worker.forgetGroup("a", "a"));
    await world.pass(3 * minute);
    expect(world.story()).toEqual(["firing a", "resolved a"]);
    await sendAndStop();
    expect(world.story().slice(2)).toEqual(["firing a"]);
  });
});
