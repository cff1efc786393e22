import { expect, test } from "vitest";
import { hour, minute, second } from "../../../support/world.ts";
import { range, readings, Stream } from "./stream.ts";

/** Readings 0 to 100 but for 40 to 50, which their leaf can no longer tell from new ones. */
async function forgotten(settings = {}) {
  const stream = await Stream.start(settings);
  await stream.archive([...readings(0, 40), ...readings(50, 100)]);
  await stream.forgetBefore(100);
  await stream.world.pass(hour);
  const calls = [];
  stream.cluster.taps.push(({ envelope }) => calls.push(envelope));
  return Object.assign(stream, { callsOf: (name) => calls.filter(({ method }) => method === name) });
}

test("old resends count once, many batches to a round, and only their times are read", async () => {
  const stream = await forgotten();
  await stream.world.run(Promise.all(range(30, 50).map((v) => stream.world.worker.send("s", readings(v, v + 2)))));
  await stream.world.pass(minute);
  expect(stream.callsOf("settle").length).toBeGreaterThan(0);
  expect(stream.callsOf("cut").length).toBeLessThan(5);
  const spans = stream
    .callsOf("recognise")
    .flatMap(({ request }) => request.pieces.flatMap((piece) => piece.segment ?? []));
  expect(new Set(spans.map(({ key }) => key)).size).toBeLessThanOrEqual(2);
  expect(await stream.values()).toEqual(range(0, 100));
  await stream.expectTidy();
});

test("a read right after a resend waits for it to be settled", async () => {
  const stream = await forgotten();
  await stream.world.send(readings(30, 60));
  expect(await stream.values()).toEqual(range(0, 100));
});

test("a verdict that arrives after a deletion's round is ignored", async () => {
  const stream = await forgotten();
  let delayed = false;
  stream.cluster.tamper = ({ envelope }) => {
    if (delayed || envelope.method !== "settle") return undefined;
    delayed = true;
    return { delayMs: 30 * second };
  };
  await stream.world.send(readings(30, 60));
  await stream.world.pass(15 * second);
  expect(await stream.delete({ where: "v >= 45" })).toBe(55);
  await stream.world.pass(minute);
  expect(await stream.values()).toEqual(range(0, 45));
});

test("settling that cannot go on backs off, and lets compaction run", async () => {
  const stream = await forgotten();
  const restore = stream.world.lose("request", "readUnsure");
  await stream.world.send([...readings(30, 60), ...readings(7200, 7205)]);
  await stream.world.pass(hour);
  expect((await stream.world.describe()).archive).toMatchObject({ readings: 95, uncompacted: 0 });
  expect(stream.callsOf("readUnsure").length).toBeLessThan(30);
  restore();
  expect(await stream.values()).toEqual([...range(0, 100), ...range(7200, 7205)]);
});
