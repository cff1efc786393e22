import { expect, test } from "vitest";
import { cellName } from "../../../../core/protocol/names.ts";
import { hour, minute, second } from "../../../support/world.ts";
import { allTime, range, readings, Stream, timeOf } from "./stream.ts";

const odd = (v) => v % 2 === 1;
const refusal = { status: 503, message: expect.stringContaining("Nothing was deleted") };

test("deleting takes readings from files and from the log, and their bytes leave the bucket", async () => {
  const stream = await Stream.start({}, { graceMs: hour });
  await stream.archive(readings(0, 50));
  await stream.world.send(readings(50, 60));
  expect(await stream.delete({ where: "v % 2 = 0" })).toBe(30);
  const replaced = new Set(stream.stored());
  for (const { key } of await stream.indexed()) replaced.delete(key);
  expect(await stream.values()).toEqual(range(0, 60).filter(odd));
  await stream.world.pass(2 * hour);
  expect(replaced.size).toBeGreaterThan(3);
  expect(stream.stored().filter((key) => replaced.has(key))).toEqual([]);
  await stream.expectTidy();
});

test("a deleted reading that is sent again counts anew, and one that was kept does not", async () => {
  const stream = await Stream.start({}, { identityMs: 5 * hour });
  await stream.world.send(readings(0, 9));
  expect(await stream.delete({ sources: ["s1"], from: timeOf(2) })).toBe(2);
  expect(await stream.values()).toEqual([0, 1, 2, 3, 5, 6, 8]);
  await stream.world.send(readings(0, 9));
  expect(await stream.values()).toEqual(range(0, 9));
});

test("a resend that is still unsure does not bring a deleted reading back", async () => {
  const stream = await Stream.start();
  await stream.archive(readings(0, 9));
  await stream.forgetBefore(9);
  const restore = stream.world.lose("request", "readUnsure");
  await stream.world.send(readings(0, 9));
  stream.cluster.scheduler.after(2 * second, restore);
  expect(await stream.delete({ to: timeOf(5) })).toBe(5);
  await stream.world.pass(hour);
  expect(await stream.values()).toEqual(range(5, 9));
});

test("deleting is refused while a leaf is away, and does not happen later", async () => {
  const stream = await Stream.start({ replicas: 0 });
  await stream.archive(readings(0, 9));
  stream.cluster.unreachable.add(stream.world.object("cell").name);
  await expect(stream.delete({ to: timeOf(5) })).rejects.toMatchObject(refusal);
  stream.cluster.unreachable.clear();
  await stream.expectTidy();
  expect(await stream.values()).toEqual(range(0, 9));
});

test("deleting waits for a deposed leaf to come back, but not for it to retire", async () => {
  const stream = await Stream.start({ replicas: 1 }, { segmentMs: hour });
  const { world, cluster } = stream;
  await world.subscribe({ sql: "SELECT * FROM s" });
  const leaves = async () => (await stream.directory()).tree.cells;
  // Only a busy leaf has a standby.
  for (let sent = 0; sent < 100; sent++, await world.pass(200)) await world.send(readings(0, 5));
  expect((await leaves())[0].replicas).toHaveLength(1);
  const old = cellName((await stream.directory()).incarnation, (await leaves())[0]);
  // It cannot retire while it has readings for subscribers.
  cluster.tamper = ({ fromName, envelope }) =>
    fromName === old && envelope.method === "match" ? "request" : undefined;
  await world.send(readings(5, 9));
  cluster.unreachable.add(old);
  await world.send(readings(9, 12));
  await expect(stream.delete({ to: timeOf(7) })).rejects.toMatchObject(refusal);
  cluster.unreachable.clear();
  await world.pass(minute);
  expect(await stream.delete({ to: timeOf(7) })).toBe(7);
  expect(await leaves()).toContainEqual(expect.objectContaining({ deposed: expect.anything() }));
  expect(await stream.values()).toEqual(range(7, 12));
});

test.each(["restart", "takeover"])("a deletion goes on after a %s, and counts each reading once", async (what) => {
  const stream = await Stream.start();
  await stream.archive(readings(0, 200));
  const request = { id: "first", selection: { span: allTime, where: "v % 2 = 0" } };
  stream.cluster.tamper = ({ envelope }) => (envelope.method === "rewrite" ? { delayMs: 400 } : undefined);
  const partway = await stream.ask("deleteReadings", request);
  expect([partway.done, partway.deleted > 0]).toEqual([false, true]);
  if (what === "takeover") await stream.takeOver();
  else for (const object of stream.cluster.objects) object.restart();
  await stream.world.pass(minute);
  await stream.world.send(readings(200, 201));
  expect(await stream.ask("deleteReadings", request)).toMatchObject({ done: true, deleted: 100 });
  expect(await stream.values()).toEqual([...range(0, 200).filter(odd), 200]);
  await stream.expectTidy();
});
