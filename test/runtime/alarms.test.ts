import { describe, expect, onTestFinished, test } from "vitest";
import { alertsName, catalogName, copyName } from "../../core/protocol/names.ts";
import { runCron } from "../../durable-objects/watchdog/cron.ts";
import { methodNamed } from "../../sim/platform/methods.ts";
import { alerting, warm } from "../support/alerting.ts";
import { hour, minute, second, T, World } from "../support/world.ts";

const silent = { stream: "s", silent: "5m" };
const holding = (world, role) => world.cluster.objects.filter((object) => object.role === role && object.store.size);

/** Fails their writes until the platform has given up their alarms. By then they have lost their memory too. */
async function dropAlarms(world, objects) {
  for (const object of objects) object.failingWrites = object.failingAlarmSets = Number.POSITIVE_INFINITY;
  while (objects.some(({ alarmAt }) => alarmAt !== null && alarmAt < world.now + 10 * minute))
    await world.pass(10 * second);
  expect(world.cluster.notes.get("alarms dropped")).toBeGreaterThan(0);
  for (const object of objects) object.failingWrites = object.failingAlarmSets = 0;
}

async function withSilentSource() {
  const world = await alerting(silent, { sql: "" });
  await world.send({ source: "A" });
  await world.pass(minute);
  return world;
}

describe("a silence alert", () => {
  test.each([1, 2, 3])("outlives %i failed settings of its alarm", async (count) => {
    const world = await withSilentSource();
    world.object("operator").failingAlarmSets = count;
    await world.pass(15 * minute);
    expect(world.object("operator").failingAlarmSets).toBe(0);
    expect(world.story()).toEqual(["firing A"]);
  });

  test("whose alarm was dropped goes on after any call", async () => {
    const world = await withSilentSource();
    await dropAlarms(world, holding(world, "operator"));
    await world.pass(hour);
    expect(world.story()).toEqual([]);
    await world.run(world.cluster.worker().call("operator", world.object("operator").name, "usage", {}));
    await world.pass(6 * minute);
    expect(world.story()).toEqual(["firing A"]);
  });

  test("that nobody calls goes on after the next cron run", async () => {
    const world = await withSilentSource();
    world.worker.startCron();
    await dropAlarms(world, holding(world, "operator"));
    await world.until(T + 16 * minute);
    expect(world.story()).toEqual(["firing A"]);
  });
});

describe("the hourly cron run restores the alarm of", () => {
  test("a leaf with readings to ship, and a rendezvous with a window to close", async () => {
    const world = await World.start({ replicas: 0 });
    world.worker.startCron();
    await world.send({ v: 1 });
    const heal = world.lose("request", "ship");
    await world.send({ v: 2 });
    await dropAlarms(world, [...holding(world, "cell"), ...holding(world, "rendezvous")]);
    heal();
    await world.until(T + 59 * minute);
    expect(await world.rows()).toEqual([]);
    await world.until(T + 62 * minute);
    expect((await world.rows()).at(-1)).toEqual({ n: 2, total: 3 });
  });

  test("an alert with a webhook to send", async () => {
    const world = await alerting(warm);
    world.worker.startCron();
    world.answer = () => 500;
    await world.minutes({ oslo: 9 });
    // Or the next result would be a call, and restore it.
    await dropAlarms(world, [...holding(world, "operator"), ...holding(world, "rendezvous")]);
    world.answer = () => 200;
    await world.until(T + 59 * minute);
    expect(world.story()).toEqual([]);
    await world.until(T + 62 * minute);
    expect(world.story()).toEqual(["firing oslo"]);
  });
});

test("an object that cannot set its lost alarm still answers a read", async () => {
  const world = await withSilentSource();
  await dropAlarms(world, holding(world, "operator"));
  const operator = world.object("operator");
  operator.failingAlarmSets = Number.POSITIVE_INFINITY;
  expect(await world.status()).toMatchObject({ firingCount: 0 });
  operator.failingAlarmSets = 0;
  await world.status();
  await world.pass(6 * minute);
  expect(world.story()).toEqual(["firing A"]);
});

test("the cron sets no alarm in an idle stream, and costs what the manual says", async () => {
  const world = await World.start({ retention: "1h" });
  await world.send({ v: 1 });
  await world.until(T + 24 * hour + minute);
  const alarmsSet = () => world.cluster.objects.reduce((sum, object) => sum + object.alarmsSet, 0);
  const before = { alarms: alarmsSet(), requests: world.cluster.requests, rows: world.cluster.rowsWritten };
  world.worker.startCron();
  await world.pass(24 * hour);
  expect(alarmsSet()).toBe(before.alarms);
  expect(world.cluster.requests - before.requests).toBe(576 + 24 * (6 + 1));
  expect(world.cluster.rowsWritten - before.rows).toBeLessThan(30);
});

test("with 10,000 names and as many alerts, each cron run is within the free plan's limits, and all are reached", async () => {
  const world = new World();
  onTestFinished(() => expect(world.cluster.bugs).toEqual([]));
  const names = Array.from({ length: 10_000 }, (_, index) => `n${String(index).padStart(5, "0")}`);
  const volumes = {
    [catalogName]: names.map((name) => ({ kind: "query", name, operator: `q${name}/operator@enam` })),
    [alertsName]: names.map((name) => ({ name, rule: { kind: "silence" }, operator: `a${name}/operator@enam` })),
  };
  // To make so many for real would take minutes, so the watchdog's calls are answered here.
  const transmit = world.cluster.transmit.bind(world.cluster);
  const pinged = new Set();
  let calls = 0;
  world.cluster.transmit = (message, settle) => {
    if (message.from !== "watchdog") return transmit(message, settle);
    calls++;
    const { method, request } = message.envelope;
    const rest = method === methodNamed("list") ? (volumes[copyName(message.name, 0)] ?? []) : [];
    const values = rest.filter(({ name }) => name > request.after).slice(0, 2000);
    if (method === methodNamed("ping")) pinged.add(message.name);
    world.cluster.scheduler.after(1, () => settle({ ok: true, values, next: values[1999]?.name ?? null }));
  };
  for (let run = 0; run < 26; run++, calls = 0) {
    await world.run(runCron(world.cluster.worker(), T + run * 10 * minute));
    expect(calls).toBeLessThan(1000);
  }
  expect(pinged.size).toBe(20_000);
});
