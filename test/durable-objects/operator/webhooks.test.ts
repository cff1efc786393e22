import { describe, expect, test } from "vitest";
import { limits } from "../../../core/protocol/limits.ts";
import { alerting, warm } from "../../support/alerting.ts";
import { operatorObjects, operators } from "../../support/operators.ts";
import { routingKey, Service } from "../../support/services.ts";
import { hour, minute, second } from "../../support/world.ts";

describe("webhooks", () => {
  test("wait for a receiver that is down, under one id each and in order, and delay no result", async () => {
    const world = await alerting(warm, { clock: "manual" });
    const socket = await world.subscribe({ alert: "a" });
    world.answer = () => undefined;
    await world.minutes({ oslo: 9 }, { oslo: 1 });
    await world.seal(world.now);
    await world.pass(second);
    expect(await world.results()).toHaveLength(2);
    expect(socket.frames.map(({ type, state }) => state ?? type)).toEqual(["subscribed", "firing", "resolved"]);
    world.worker.disconnect(socket);
    await world.pass(23 * hour);
    expect(await world.status()).toMatchObject({ undelivered: 2, lastDelivery: { ok: false, status: null } });
    expect(world.attempts.length).toBeLessThan(200);
    world.answer = () => 200;
    await world.pass(11 * minute);
    expect(world.story()).toEqual(["firing oslo", "resolved oslo"]);
    expect(new Set(world.attempts.map(({ id }) => id)).size).toBe(2);
  });

  test("one that is refused holds up no other group, and is given up after a day", async () => {
    const world = await alerting(warm, { clock: "manual" });
    world.answer = ({ group }) => (group.site === "oslo" ? 400 : 200);
    await world.minutes({ oslo: 9 }, { rome: 9 });
    await world.seal(world.now);
    await world.pass(second);
    expect(world.story()).toEqual(["firing rome"]);
    await world.pass(limits.webhookRetryMs + 11 * minute);
    expect(await world.status()).toMatchObject({ undelivered: 0, abandoned: 1 });
    expect(world.attempts.at(-1).at - world.attempts[0].at).toBeGreaterThan(24 * hour);
  });

  test("a thousand groups that fire together are each sent once", async () => {
    const world = await alerting(warm);
    await world.minutes(Object.fromEntries(Array.from({ length: 1000 }, (_, index) => [`site-${index}`, 9])));
    await world.pass(30 * second);
    expect(world.attempts).toHaveLength(1000);
    expect(new Set(world.story()).size).toBe(1000);
  });
});

test("what waits goes at once to a webhook's new URL, under its id", async () => {
  const world = await alerting(warm);
  world.answer = () => 404;
  await world.minutes({ oslo: 9 });
  await world.pass(30 * minute);
  world.answer = () => 200;
  await world.put({ ...warm, webhook: "http://mended.test/" });
  await world.pass(second);
  expect([world.story(), new Set(world.attempts.map(({ id }) => id)).size]).toEqual([["firing oslo"], 1]);
});

describe("an alert with open incidents", () => {
  const notify = [{ format: "pagerduty", url: "http://pager.test/", routingKey }];
  const alertObjects = (world) => operatorObjects(world).filter(({ store }) => store.get("notifier"));

  async function paging() {
    const world = await alerting({ ...warm, webhook: undefined, notify }, { clock: "manual" });
    const pager = Object.assign(new Service("pagerduty"), { down: false });
    world.cluster.receiver = (request) => (pager.down ? undefined : pager.answer(request, world.now));
    await world.minutes({ oslo: 9, rome: 9 });
    await world.seal(world.now);
    await world.pass(10 * second);
    expect(pager.incidents.size).toBe(2);
    return { world, pager };
  }

  test("is deleted at once, and resolves them after an outage, a restart and a failover", async () => {
    const { world, pager } = await paging();
    pager.down = true;
    const deletedAt = world.now;
    await world.run(world.worker.deleteAlert("a"));
    expect(world.now - deletedAt).toBeLessThan(2 * second);
    await world.pass(minute);
    const primary = operators(world).find((object) => alertObjects(world).includes(object));
    primary.restart();
    await world.pass(minute);
    world.cluster.unreachable.add(primary.name);
    await world.pass(5 * minute);
    pager.down = false;
    await world.pass(10 * minute);
    expect(pager.incidents.size).toBe(0);
    world.cluster.unreachable.clear();
    await world.pass(15 * minute);
    expect(alertObjects(world)).toEqual([]);
  });

  test("gives them up a day after its deletion, at little cost", async () => {
    const { world, pager } = await paging();
    pager.down = true;
    await world.run(world.worker.deleteAlert("a"));
    const before = world.cluster.requests;
    await world.pass(25 * hour);
    expect(alertObjects(world)).toEqual([]);
    expect(world.cluster.requests - before).toBeLessThan(5000);
  });

  test("resolves them at the old service and opens them at the new one, if its key is changed", async () => {
    const { world, pager } = await paging();
    await world.put({ ...warm, webhook: undefined, notify: [{ ...notify[0], routingKey: "f".repeat(32) }] });
    await world.pass(10 * second);
    const actionsFor = (key) =>
      pager.messages.flatMap((event) => (event.routing_key === key ? event.event_action : []));
    expect(actionsFor(routingKey)).toEqual(["trigger", "trigger", "resolve", "resolve"]);
    expect([actionsFor("f".repeat(32)), pager.incidents.size]).toEqual([["trigger", "trigger"], 2]);
  });
});
