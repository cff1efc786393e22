import { describe, expect, test } from "vitest";
import { limits } from "../../../core/protocol/limits.ts";
import { closed, hour, iso, minute, second, T, World } from "../../support/world.ts";

describe("the wall clock", () => {
  test("closes a window after `wait`, though nothing is ever sent again", async () => {
    const world = await World.start();
    await world.until(T + 10 * second);
    await world.send({ time: T + 10 * second, v: 7 });
    await world.until(T + 74.9 * second);
    expect(await world.results()).toEqual([]);
    await world.until(T + 75.1 * second);
    expect(await world.results()).toEqual([
      {
        query: "q",
        version: 1,
        start: iso(T),
        end: iso(T + minute),
        closed: true,
        complete: true,
        revision: 1,
        readingCount: 1,
        flags: [],
        rows: [{ n: 1, total: 7 }],
      },
    ]);
  });

  test("is not advanced by a source that runs ahead", async () => {
    const world = await World.start();
    await world.send([
      { source: "fast", time: T + 4 * minute, v: 99 },
      { time: T, v: 1 },
    ]);
    await world.until(T + 70 * second);
    await world.send({ time: T + 59 * second, v: 2 });
    await world.until(T + 80 * second);
    expect(await world.results()).toMatchObject([{ revision: 1, rows: [{ n: 2, total: 3 }] }]);
  });

  test("takes a straggler into the first revision, then a second, and calls it late past `lateness`", async () => {
    const world = await World.start({ lateness: "10m" });
    const results = await world.subscribe();
    const raw = await world.subscribe({ sql: "SELECT * FROM s" });
    const outcomes = [];
    for (const [v, arrival] of [63 * second, 3 * minute, 20 * minute].entries()) {
      await world.until(T + arrival);
      outcomes.push(await world.send({ time: T + 59 * second, v }));
    }
    await world.pass(minute);
    expect(outcomes).toMatchObject([{ accepted: 1 }, { accepted: 1 }, { late: 1, problems: [{ code: "late" }] }]);
    expect(outcomes[2].problems[0].message).toContain("19m1s old");
    const first = closed(results).filter(({ start }) => start === iso(T));
    expect(first.map(({ revision, readingCount }) => [revision, readingCount])).toEqual([
      [1, 1],
      [2, 2],
    ]);
    expect(raw.readings.map(({ v }) => v)).toEqual([0, 1, 2]);
  });

  test("gives an open result of a long window within an epoch", async () => {
    const world = await World.start({ sql: "SELECT COUNT(*) AS n FROM s WINDOW 20m" });
    const socket = await world.subscribe();
    await world.send({ v: 1 });
    await world.pass(second);
    expect(socket.results).toMatchObject([{ closed: false, revision: 0, rows: [{ n: 1 }] }]);
  });

  test("gives open results once an epoch, however many requests come", async () => {
    const world = await World.start();
    const socket = await world.subscribe();
    for (let v = 0; world.now < T + 5 * second; v++) await world.send({ v });
    await world.pass(3 * second);
    expect(socket.results.length).toBeGreaterThanOrEqual(5);
    expect(socket.results.length).toBeLessThanOrEqual(7);
    expect(socket.results.at(-1).readingCount).toBe((await world.describe()).tally.counts.accepted);
  });

  test("waits for a busy leaf, even when `wait` is zero", async () => {
    const world = await World.start({ wait: "0s" });
    await world.until(T + 59.5 * second);
    for (const v of [1, 2, 3, 4]) await world.send({ v });
    await world.pass(5 * second);
    expect(await world.results()).toMatchObject([{ revision: 1, rows: [{ n: 4, total: 10 }] }]);
  });

  test("closes without a silent leaf, says so, and revises when it is back", async () => {
    const world = await World.start();
    const socket = await world.subscribe();
    await world.send({ v: 1 });
    await world.send({ v: 2 });
    await world.pass(100);
    const heal = world.lose("request", "ship");
    await world.send({ v: 4 });
    await world.until(T + 2 * minute);
    heal();
    await world.pass(minute);
    expect(closed(socket).filter(({ start }) => start === iso(T))).toMatchObject([
      { revision: 1, complete: false, rows: [{ total: 3 }] },
      { revision: 2, complete: true, rows: [{ total: 7 }] },
    ]);
  });

  test("tells subscribers of empty windows, and leaves them out of history", async () => {
    const world = await World.start();
    const socket = await world.subscribe();
    await world.until(T + 140 * second);
    await world.send({ time: T, v: 5 });
    await world.pass(second);
    expect(closed(socket)).toMatchObject([
      { start: iso(T), revision: 1, readingCount: 0, rows: [{ n: 0, total: null }] },
      { start: iso(T + minute), revision: 1, readingCount: 0 },
      { start: iso(T), revision: 2, readingCount: 1 },
    ]);
    expect(await world.results()).toMatchObject([{ start: iso(T), revision: 2 }]);
  });

  test("keeps history for `retention`, counted from when a result was made", async () => {
    const world = await World.start({ retention: "1h" });
    await world.send([
      { time: T, v: 1 },
      { time: T + minute, v: 1 },
    ]);
    await world.until(T + 9 * minute);
    await world.send({ time: T, v: 2 });
    await world.until(T + hour + 5 * minute);
    expect(await world.results()).toMatchObject([{ start: iso(T), revision: 2 }]);
    await world.until(T + 3 * hour);
    expect(await world.results()).toEqual([]);
    expect(await world.run(world.worker.latest("q"))).toBeNull();
    expect(world.object("operator").store.keys({ from: "+", to: "~" })).toEqual(["state", "work"]);
  });

  test("counts a resend from forgotten time once when `lateness` is raised", async () => {
    const world = await World.start({ lateness: "10m" });
    await world.send({ time: T, v: 1 });
    await world.until(T + 3 * hour);
    for (let v = 0; v < 100; v++) await world.send({ v });
    await world.pass(minute);
    await world.settings({ lateness: "1d" });
    expect(await world.send({ time: T, v: 1 })).toMatchObject({ late: 0 });
    await world.pass(minute);
    expect((await world.results())[0]).toMatchObject({ revision: 1, readingCount: 1 });
  });

  test("takes old readings once `lateness` is raised", async () => {
    const world = await World.start({ lateness: "10m" });
    await world.send({ v: 1 });
    expect(await world.send({ time: T - 5 * hour, v: 1 })).toMatchObject({ late: 1 });
    await world.settings({ lateness: "1d" });
    expect(await world.send({ time: T - 5 * hour, v: 1 })).toMatchObject({ accepted: 1 });
    await world.pass(2 * second);
    expect(await world.results()).toMatchObject([{ start: iso(T - 5 * hour), revision: 1 }]);
  });

  test("counts a reading with no time even when `lateness` is zero", async () => {
    const world = await World.start({ lateness: "0s" });
    expect(await world.send({ v: 1 })).toMatchObject({ accepted: 1 });
  });
});

describe("a manual clock", () => {
  test("closes nothing until it is sealed, and then only what the seal covers", async () => {
    const world = await World.start({ clock: "manual" });
    await world.send([
      { time: 0, v: 1 },
      { time: T + 1000 * hour, v: 2 },
    ]);
    await world.pass(24 * hour);
    expect(await world.results()).toEqual([]);
    await world.seal(T);
    expect(await world.rows()).toEqual([{ n: 1, total: 1 }]);
    expect(
      await world.send([
        { time: T - 1, v: 1 },
        { time: T, v: 1 },
      ]),
    ).toMatchObject({ late: 1, accepted: 1 });
  });

  test("can be chosen after a query has created the stream", async () => {
    const world = await World.start();
    await world.settings({ clock: "manual" });
    await world.send({ time: T - 100 * hour, v: 1 });
    await world.pass(minute);
    expect(await world.results()).toEqual([]);
    await world.seal(T);
    expect(await world.results()).toMatchObject([{ revision: 1, readingCount: 1 }]);
  });

  test("announces empty windows from the first reading on, and a gap for too many", async () => {
    const world = await World.start({ clock: "manual" });
    const socket = await world.subscribe();
    await world.send([
      { time: T, v: 1 },
      { time: T + 2 * minute, v: 1 },
    ]);
    await world.seal(T + 4 * minute);
    await world.seal(T + (limits.emptyWindowsMax + 10) * minute);
    await world.pass(second);
    expect(closed(socket).map(({ readingCount }) => readingCount)).toEqual([1, 0, 1, 0]);
    expect(socket.frames.at(-1).type).toBe("gap");
  });

  test("seals more windows than fit in one turn", async () => {
    const world = await World.start({ clock: "manual", sql: "SELECT COUNT(*) AS n FROM s WINDOW 3s EVERY 1s" });
    await world.send(Array.from({ length: 3000 }, (_, index) => ({ time: T + index * second })));
    await world.seal(T + hour);
    expect((await world.rows()).map(({ n }) => n)).toEqual([1, 2, ...Array(2998).fill(3), 2, 1]);
  });
});

describe("changing the settings in mid-stream", () => {
  test("a switch to the wall clock closes what the manual one had left open", async () => {
    const world = await World.start({ clock: "manual" });
    await world.send([
      { time: T - 5 * minute, v: 1 },
      { time: T - 5 * hour, v: 2 },
    ]);
    await world.settings({ clock: "wall" });
    await world.pass(minute);
    expect(await world.rows()).toMatchObject([{ total: 2 }, { total: 1 }]);
  });

  test("after a switch to a manual clock, nothing closes without a seal", async () => {
    const world = await World.start();
    await world.send({ v: 1 });
    await world.until(T + 2 * minute);
    await world.settings({ clock: "manual" });
    for (const v of [2, 4]) await world.send({ time: T - 24 * hour, v });
    await world.pass(minute);
    expect(await world.results()).toHaveLength(1);
    await world.seal(T);
    expect(await world.results()).toMatchObject([{ revision: 1, rows: [{ total: 6 }] }, { rows: [{ total: 1 }] }]);
  });

  test("a switch to a manual clock warns of what it cannot reopen, if there is any", async () => {
    const world = await World.start();
    const warningsOn = async (clock) => (await world.settings({ clock })).warnings;
    expect(await warningsOn("manual")).toEqual([]);
    expect(await warningsOn("wall")).toEqual([]);
    await world.send({ v: 1 });
    await world.until(T + 2 * minute);
    expect(await warningsOn("manual")).toEqual([
      expect.stringContaining("alerts ignore windows from before they were made"),
    ]);
    expect(await warningsOn("manual")).toEqual([]);
  });

  test("a stream sealed into the future cannot go on the wall clock", async () => {
    const world = await World.start({ clock: "manual" });
    await world.seal(T + hour);
    await expect(world.settings({ clock: "wall" })).rejects.toMatchObject({ status: 409, code: "sealed_ahead" });
  });

  test("a long epoch holds up neither readings nor windows", async () => {
    const world = await World.start({ epoch: "1d" });
    for (const v of [1, 2, 4]) await world.send({ v });
    await world.until(T + 76 * second);
    expect(await world.results()).toMatchObject([{ revision: 1, complete: true, rows: [{ total: 7 }] }]);
  });

  test.each([5000, 40_000, 70_000])("a leaf frees %i sealed readings once they are archived", async (count) => {
    const world = await World.start({ clock: "manual" });
    await world.send(Array.from({ length: count }, (_, v) => ({ time: T + v, v })));
    await world.pass(minute);
    await world.seal(T + hour);
    await world.pass(hour);
    expect(world.object("cell").store.bytes).toBeLessThan(5000);
  });
});
