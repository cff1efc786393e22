import { expect, test, vi } from "vitest";
import { crc32 } from "../../../runtime/compression.ts";
import { hour, minute, second, T } from "../../support/world.ts";
import { always, start, valuesIn } from "./stories.ts";

const logFiles = (world) => [...world.cluster.bucket.files].filter(([key]) => key.endsWith(".log"));
const archived = (world) => logFiles(world).flatMap(([, bytes]) => valuesIn(bytes));

/** Collects the requests of one method, and tampers with them as `tamper` says. */
function watch(world, method, tamper = (_count) => undefined) {
  const requests = [];
  world.cluster.tamper = ({ envelope }) =>
    envelope.method === method ? tamper(requests.push(envelope.request)) : undefined;
  return requests;
}

test("a slow sensor's readings make one segment an hour, of its accepted readings alone", async () => {
  const world = await start();
  const listings = watch(world, "index");
  for (let v = 0; v < 12; v++, await world.pass(5 * minute - second)) await world.send({ time: world.now, v });
  await world.send({ time: world.now + hour, v: -1 });
  expect(listings).toEqual([]);
  await world.pass(5 * minute);
  const [[key, bytes], ...others] = logFiles(world);
  expect([valuesIn(bytes), others]).toEqual([[...Array(12).keys()], []]);
  expect(listings).toMatchObject([{ after: 0, segment: { key, readings: 12, check: { crc: crc32(bytes) } } }]);
});

test("a segment holds only what is stable", async () => {
  const world = await start({}, { segmentEntries: 1 });
  const heal = world.lose("request", "mirror");
  await world.send({ v: 1 });
  await world.pass(3 * second);
  expect(logFiles(world)).toEqual([]);
  heal();
  await world.pass(2 * minute);
  expect(archived(world)).toEqual([1]);
});

test("a leaf that restarts just after a seal still knows that its log is stable, and archives it at once", async () => {
  const world = await start({ clock: "manual" }, { segmentEntries: 1 });
  await world.send({ time: T, v: 1 });
  await world.pass(10 * second);
  await world.send({ time: T, v: 2 });
  await world.pass(10 * second);
  expect(archived(world)).not.toContain(2);
  await world.seal(T + minute);
  world.object("cell").restart();
  await world.pass(10 * second);
  expect(archived(world)).toEqual([1, 2]);
});

test.each(["request", "reply"])("a listing whose %s is lost is repeated with the same file", async (what) => {
  const world = await start();
  await world.send({ v: 1 });
  const listings = watch(world, "index", (count) => (count === 1 ? what : undefined));
  await world.pass(hour + minute);
  expect([listings.length, archived(world)]).toEqual([2, [1]]);
});

test("a leaf that restarts after its listing was taken follows the index", async () => {
  const world = await start();
  await world.send({ v: 1 });
  const heal = world.lose("reply", "index");
  await world.ask("configure", { drain: "archived" });
  world.object("cell").restart();
  heal();
  await world.send({ v: 2 });
  const listings = watch(world, "index");
  expect(await world.ask("configure", { drain: "archived" })).toEqual({ ok: true });
  expect(listings.map(({ after, through }) => [after, through])).toEqual([
    [0, 2],
    [1, 2],
  ]);
});

test("the log is read by span, and is trimmed only once the index has it for good", async () => {
  const world = await start();
  for (const v of [1, 2, 3]) await world.send({ time: T - v * hour, v });
  const read = (span = always) => world.ask("readLog", { after: 0, through: 3, span });
  expect(await world.ask("cut")).toMatchObject({ through: 3, unsure: null });
  expect(valuesIn((await read({ from: T - 2 * hour, to: T - hour })).bytes)).toEqual([2]);

  const reads = vi.spyOn(world.object("cell").store, "get");
  const untouched = await read({ from: T, to: T + hour });
  expect([valuesIn(untouched.bytes), untouched.through]).toEqual([[], 3]);
  expect(reads.mock.calls.filter(([key]) => key.startsWith("log/"))).toEqual([]);

  await world.ask("configure", { drain: "stable" });
  const heal = world.lose("request", "mirror");
  await world.ask("configure", { drain: "archived" });
  await world.checkpoint();
  expect([archived(world), valuesIn((await read()).bytes)]).toEqual([
    [1, 2, 3],
    [1, 2, 3],
  ]);
  heal();
  await world.pass(2 * minute);
  expect(await read()).toMatchObject({ bytes: null, through: 3 });
});

test("a leaf that has merged away retires only once its log is archived", async () => {
  const world = await start({ epoch: "100ms", cellCapacity: 100 });
  const fleet = () => Array.from({ length: 40 }, (_, source) => ({ source, v: 1 }));
  for (; (await world.leaves()).length === 1; await world.pass(100)) await world.send(fleet());
  await world.pass(second);
  await world.send(fleet());
  world.cluster.bucket.down = true;
  await world.pass(minute);
  expect((await world.leaves()).length).toBeGreaterThan(1);
  world.cluster.bucket.down = false;
  await world.pass(minute);
  expect(await world.leaves()).toHaveLength(1);
  expect(archived(world).length).toBeGreaterThan(0);
});

test("a deposed leaf archives a reading that the rendezvous applied, and its successor drops the resend", async () => {
  const world = await start({ region: "oc" });
  world.cluster.spreadOverTheWorld();
  const [leaf, reading] = [world.object("cell").name, { time: T, v: 1 }];
  const heal = world.lose("reply", "ship");
  await world.send(reading);
  await world.pass(second);
  world.cluster.unreachable.add(leaf);
  await world.send(reading);
  world.cluster.unreachable.clear();
  await world.pass(20 * second);
  heal();
  await world.pass(hour + 5 * minute);
  expect([(await world.counts()).accepted, archived(world)]).toEqual([1, [1]]);
  expect(await world.leaves()).toHaveLength(1);
});
