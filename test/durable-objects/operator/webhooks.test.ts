import { describe, expect, test } from "vitest";
import { limits } from "../../../core/protocol/limits.ts";
import { alerting, warm } from "../../support/alerting.ts";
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
