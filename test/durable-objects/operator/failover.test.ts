import { describe, expect, test } from "vitest";
import { locationRegister } from "../../../cluster/registers/client.ts";
import { hostIn, incarnationOf } from "../../../core/protocol/names.ts";
import { Records } from "../../../runtime/storage/records.ts";
import { methodNamed } from "../../../sim/platform/methods.ts";
import { SimulatedWorker } from "../../../sim/platform/worker.ts";
import { alerting, warm } from "../../support/alerting.ts";
import { historyFiles, shrinkHistories } from "../../support/histories.ts";
import { operatorObjects, operators, standbys } from "../../support/operators.ts";
import { joinSql, twoStreams } from "../../support/two-streams.ts";
import { closed, hour, minute, second, World } from "../../support/world.ts";

const placement = async (world, query = "q") => (await world.run(world.worker.explain(query))).placement;
const primaryOf = (world, kind) => operators(world).find(({ store }) => new Records(store).get("work").kind === kind);
const attemptIds = (world) => world.attempts.map(({ id }) => id);

/** Lets the replicas be made, and then cuts a host or an object off. Returns the function that heals it. */
async function cut(world, name) {
  await world.pass(5 * second);
  world.cluster.unreachable.add(name);
  return () => world.cluster.unreachable.delete(name);
}

describe("while the region of a stream and all its operators is cut", () => {
  test.each(["oc", "enam"])("in %s, an alert goes on and history can be read", async (region) => {
    const world = await alerting(warm, { region });
    world.cluster.spreadOverTheWorld();
    await world.minutes({ oslo: 9 }, { oslo: 9 });
    const heal = await cut(world, region);
    world.worker = new SimulatedWorker(world.cluster, "weur");
    expect(await world.rows()).toHaveLength(2);
    await world.minutes({ oslo: 1, rome: 9 }, {});
    expect(world.story()).toEqual(["firing oslo", "firing rome"]);
    expect(world.changes()[1].complete).toBe(false);
    const { region: now, replicas, moves } = await placement(world);
    expect([now, ...replicas]).not.toContain(region);
    expect(replicas).toHaveLength(1);
    expect(moves).toMatchObject([{ from: region, to: now, reason: expect.stringContaining("could not be reached") }]);

    heal();
    await world.pass(minute);
    expect(world.story()).toEqual(["firing oslo", "firing rome", "resolved oslo"]);
    expect(new Set(attemptIds(world)).size).toBe(3);
    expect(world.attempts).toHaveLength(3);
    expect([operators(world).length, standbys(world).length]).toEqual([2, 2]);
  });

  test("joins and ad-hoc queries go on, with no gap for their subscribers", async () => {
    const world = await twoStreams({ region: "oc", wait: "1s" });
    await world.query("j", `${joinSql} UNION ALL SELECT site, total FROM q WHERE total < 0`);
    const socket = await world.subscribe({ sql: "SELECT site, both + 1 AS more FROM j", region: "enam" });
    const send = async (v) => {
      for (const stream of ["s", "t"]) await world.sendTo(stream, { site: "oslo", v });
      await world.pass(2 * minute);
    };
    await send(1);
    const lost = operators(world).map(({ name }) => name);
    expect(lost.length).toBeGreaterThanOrEqual(4);
    for (const name of lost) world.cluster.unreachable.add(name);
    await cut(world, "oc");
    await send(2);
    expect((await world.rows("j")).map(({ both }) => both)).toEqual([2, 4]);
    expect(closed(socket).flatMap(({ rows }) => rows.map(({ more }) => more))).toEqual([3, 5]);
    expect(socket.frames.map(({ type }) => type)).not.toContain("gap");
  });

  test("queries and alerts can be changed, made and deleted, and what was cut off is erased on its return", async () => {
    const world = await alerting(warm, { region: "oc" });
    const heal = await cut(world, "oc");
    await world.query("d", "SELECT site, mean FROM q");
    await world.run(world.worker.putAlert("b", { query: "q", when: "mean > 100" }));
    await world.put({ query: "q", when: "mean > 0" });
    await world.minutes({ oslo: 1 }, {});
    expect([world.story(), await world.rows("d")]).toEqual([["firing oslo"], [{ site: "oslo", mean: 1 }]]);
    for (const name of ["a", "b"]) await world.run(world.worker.deleteAlert(name));
    for (const name of ["d", "q"]) await world.run(world.worker.deleteQuery(name));
    await world.pass(2 * minute);
    heal();
    await world.pass(2 * minute);
    expect(operatorObjects(world)).toEqual([]);
  });
});

describe("an alert that nobody calls is taken over", () => {
  test("to retry a webhook, under the same id", async () => {
    const world = await alerting(warm);
    world.answer = () => 500;
    await world.minutes({ oslo: 9 });
    const { name } = primaryOf(world, "alert");
    const heal = await cut(world, name);
    world.cluster.tamper = ({ envelope, fromName }) =>
      envelope.method === methodNamed("suspect") || fromName === name ? "request" : undefined;
    await world.pass(minute);
    world.answer = () => 200;
    await world.pass(2 * minute);
    expect([world.story(), new Set(attemptIds(world)).size]).toEqual([["firing oslo"], 1]);
    const attempts = world.attempts.length;
    heal();
    await world.pass(minute);
    expect(world.attempts).toHaveLength(attempts);
    expect(operatorObjects(world).map((each) => each.name)).not.toContain(name);
  });

  test("to notice a silence", async () => {
    const world = await alerting({ stream: "s", silent: "5m" }, { region: "oc" });
    await world.send({ source: "one" });
    await world.pass(minute);
    await world.run(world.worker.alert("a"));
    await cut(world, "oc");
    await world.send({ source: "two" });
    await world.pass(10 * minute);
    expect(world.story()).toContain("firing two");
  });
});

describe("a change that its standby never got", () => {
  test("is told only by the successor, once", async () => {
    const world = await alerting(warm);
    await world.minutes({ oslo: 1 });
    const { name } = primaryOf(world, "alert");
    // The primary takes the result, and from then on can reach only the webhook's receiver.
    const sentAt = world.now + 45 * second;
    let isolated = false;
    world.cluster.tamper = ({ envelope, fromName, name: to }) => {
      isolated ||= fromName === name && JSON.stringify(envelope.request).includes("groups/0") && world.now > sentAt;
      return isolated && (fromName === name || to === name) ? "request" : undefined;
    };
    await world.minutes({ oslo: 9 }, {});
    expect(isolated).toBe(true);
    world.cluster.tamper = () => undefined;
    await world.minutes({ oslo: 1 });
    expect(world.story()).toEqual(["firing oslo", "resolved oslo"]);
    expect(world.attempts).toHaveLength(2);
    expect(primaryOf(world, "alert").name).not.toBe(name);
  });

  test("is not acknowledged, so the result is in the successor's history", async () => {
    const world = await World.start();
    await world.pass(5 * second);
    const { name } = primaryOf(world, "keep");
    await world.send({ v: 7 });
    let isolated = false;
    world.cluster.tamper = ({ fromName, name: to }) => {
      isolated ||= fromName === name;
      return isolated && (fromName === name || to === name) ? "request" : undefined;
    };
    await world.pass(2 * minute);
    expect(await world.rows()).toEqual([{ n: 1, total: 7 }]);
    expect((await placement(world)).moves).toHaveLength(1);
  });
});

test("a deposed primary that has not heard of it gives no stale history", async () => {
  const world = await World.start();
  await world.pass(5 * second);
  const { name } = primaryOf(world, "keep");
  const heal = await cut(world, name);
  await world.send({ v: 7 });
  await world.pass(2 * minute);
  world.lose("request", "discard");
  heal();
  const range = { from: 0, to: world.now, after: null, limit: 10 };
  expect(await world.run(world.cluster.worker().call("operator", name, "history", range))).toMatchObject({ ok: false });
  await world.pass(minute);
  expect(operatorObjects(world).map((each) => each.name)).not.toContain(name);
});

/** `targetOf` says what to cut off, given the primary's name. */
async function takeOverRepeatedly(targetOf) {
  const world = await World.start({ wait: "1s" });
  world.worker = new SimulatedWorker(world.cluster, "afr");
  shrinkHistories(world);
  for (let takeovers = 0; takeovers < 3; takeovers++) {
    for (let count = 0; count < 15; count++, await world.pass(minute)) await world.send({ v: 1 });
    const heal = await cut(world, targetOf(primaryOf(world, "keep").name));
    expect(await world.rows()).toHaveLength(15 * (takeovers + 1));
    heal();
  }
  await world.pass(hour);
  expect(historyFiles(world)).not.toEqual([]);
  expect(await world.rows()).toHaveLength(45);
  expect((await placement(world)).moves).toHaveLength(3);
  await world.run(world.worker.deleteQuery("q"));
  await world.pass(hour);
  expect([operatorObjects(world), historyFiles(world)]).toEqual([[], []]);
}

test("a history with files survives one takeover after another", () => takeOverRepeatedly(hostIn));

// A known shortfall: a read gets a 503 while the primary is silent and the rest of its host still answers.
test.fails("so does one whose primary alone is cut off", () => takeOverRepeatedly((name) => name));

test("a primary that is silent on a host that answers is taken for busy, and replaced after a minute", async () => {
  const world = await World.start();
  await world.send({ v: 7 });
  await world.pass(2 * minute);
  const { name } = primaryOf(world, "keep");
  world.cluster.tamper = ({ name: to }) => (to === name ? { delayMs: 10 * minute } : undefined);
  const cutAt = world.now;
  await expect(world.rows()).rejects.toMatchObject({ status: 503 });
  await world.pass(cutAt + 75 * second - world.now);
  expect(await world.rows()).toEqual([{ n: 1, total: 7 }]);
  const { moves } = await placement(world);
  expect(moves.map(({ time }) => Date.parse(time) - cutAt > minute)).toEqual([true]);
});

test("a standby that is cut off is replaced, and erased on its return even if the query is deleted", async () => {
  const world = await World.start();
  await world.pass(5 * second);
  const [{ name }] = standbys(world);
  const heal = await cut(world, name);
  await world.send({ v: 7 });
  await world.pass(2 * minute);
  expect(await world.rows()).toEqual([{ n: 1, total: 7 }]);
  const { replicas, moves } = await placement(world);
  expect([replicas.length, replicas.includes(hostIn(name)), moves]).toEqual([1, false, []]);
  await world.run(world.worker.deleteQuery("q"));
  heal();
  await world.pass(minute);
  expect(operatorObjects(world)).toEqual([]);
  expect(await world.run(locationRegister(world.cluster.worker(), name).read())).toBeNull();
});

test("operators have replicas only while their stream has", async () => {
  const world = await alerting(warm, { replicas: 0 });
  await world.query("d", "SELECT site, mean FROM q");
  await world.run(world.worker.putAlert("quiet", { stream: "s", silent: "1m" }));
  const replicated = async () => {
    await world.pass(2 * minute);
    return new Set(standbys(world).map(({ name }) => incarnationOf(name))).size;
  };
  expect(await replicated()).toBe(0);
  await world.settings({ replicas: 1 });
  expect(await replicated()).toBe(4);
  await world.settings({ replicas: 0 });
  expect(await replicated()).toBe(0);
});

test("idle operators and their standbys make no calls and have no alarms", async () => {
  const world = await World.start();
  await world.query("d", "SELECT n FROM q");
  await world.send({ v: 1 });
  // By then the query over queries has dropped its input's rows, which is its last deadline.
  await world.pass(8 * 24 * hour);
  expect(standbys(world)).toHaveLength(2);
  expect(operatorObjects(world).map(({ alarmAt }) => alarmAt)).toEqual([null, null, null, null]);
  const { requests } = world.cluster;
  await world.pass(24 * hour);
  expect(world.cluster.requests).toBe(requests);
});
