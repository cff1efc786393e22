import { expect, onTestFinished, test, vi } from "vitest";
import { readState } from "../../../control/state/state.ts";
import { Batch } from "../../../core/batch/batch.ts";
import { under } from "../../../runtime/storage/keys.ts";
import { Records } from "../../../runtime/storage/records.ts";
import { methodNamed } from "../../../sim/platform/methods.ts";
import { archivedMs, hour, iso, minute, T, World } from "../../support/world.ts";

async function start(settings = {}) {
  const world = await World.start({ sql: "", ...settings });
  let scans = 0;
  world.cluster.taps.push(({ envelope }) => (scans += Number(envelope.method === methodNamed("newest"))));
  await world.send([
    { source: "door", time: T - 5 * minute, battery: 90, open: true },
    { source: "door", time: T - minute, open: false },
    { source: "fridge", time: T - 2 * minute, temp: 4 },
  ]);
  await world.send([
    { source: "door", time: T - 3 * minute, battery: 80 },
    { source: "door", time: T - 9 * minute, battery: 99, firmware: "1.0" },
  ]);
  return Object.assign(world, {
    /** The state, and whether the archive was read for it. */
    async state(request?, credential?) {
      const before = scans;
      return [await world.run(world.worker.state("s", request, credential)), scans > before];
    },
  });
}

const door = { source: "door", time: iso(T - minute), battery: 80, firmware: "1.0", open: false };
const fridge = { source: "fridge", time: iso(T - 2 * minute), temp: 4 };

/** A checkpoint stores the records. Forgetting a source forces one. */
async function storeRecords(world) {
  await world.send({ source: "other", time: T });
  await world.run(world.worker.forgetSource("s", "other"));
  const leaf = world.object("cell");
  leaf.restart();
  return new Records(leaf.store);
}

test("each field has its newest value, whatever the order of arrival, with no scan", async () => {
  const world = await start();
  expect(await world.state()).toEqual([[door, fridge], false]);
  await storeRecords(world);
  await world.run(world.worker.send("s", [{ source: "door", time: T - 2 * minute, battery: 70 }], undefined, "weur"));
  expect(await world.state({ limit: 1 })).toEqual([[{ ...door, battery: 70 }, fridge], false]);
});

test("where tests the newest values, and from leaves out older ones", async () => {
  const world = await start();
  expect(await world.state({ where: "battery > 85 OR temp = 4", limit: 1 })).toEqual([[fridge], false]);
  expect(await world.state({ from: T - minute })).toEqual([[{ source: "door", time: door.time, open: false }], false]);
});

test("a deletion brings earlier values back, for which the archive is read once", async () => {
  const world = await start();
  await world.run(world.worker.deleteReadings("s", { where: "battery = 80 OR NOT open OR temp = 4" }));
  const after = [{ ...door, time: iso(T - 5 * minute), battery: 90, open: true }];
  expect([await world.state(), await world.state()]).toEqual([
    [after, true],
    [after, false],
  ]);
});

test("what a scan found is not kept if a deletion has overtaken it", async () => {
  const world = await start();
  await world.run(world.worker.deleteReadings("s", { where: "battery = 80" }));
  const stopLosing = world.lose("request", "resolveSources");
  const reading = world.worker.state("s");
  await world.pass(500);
  await world.run(world.worker.deleteReadings("s", { where: "battery = 90" }));
  stopLosing();
  await world.run(reading);
  expect((await world.state())[0]).toEqual([{ ...door, battery: 99 }, fridge]);
});

test("records of the last release, which have only a last reading, are completed from the archive once", async () => {
  const world = await start();
  await world.pass(archivedMs);
  const records = await storeRecords(world);
  for (const key of records.keys(under("sources/page/")))
    records.put(
      key,
      records.get(key).map(({ earlier: _, ...record }) => record),
    );
  await world.send({ source: "door", time: T, open: true });
  const expected = [{ ...door, time: iso(T), open: true }, fridge];
  expect([await world.state(), await world.state()]).toEqual([
    [expected, true],
    [expected, false],
  ]);
});

test("a reading too large for its source's record is given whole", async () => {
  const world = await start();
  const reading = { source: "fridge", log: "x".repeat(10_000) };
  await world.send({ ...reading, time: T });
  expect((await world.state())[0]).toEqual([door, { ...fridge, ...reading, time: iso(T) }]);
});

test("values that have passed readingRetention are left out", async () => {
  const world = await start({ readingRetention: "1h" });
  await world.until(T + hour - 1.5 * minute);
  expect((await world.state())[0]).toEqual([{ source: "door", time: door.time, open: false }]);
});

test("a fence shows a source as it was when it was last inside", async () => {
  const world = await start();
  await world.run(world.worker.setAttributes("s", [{ source: "door", tenant: "a" }], T - hour));
  await world.run(world.worker.setAttributes("s", [{ source: "door", tenant: "b", room: "hall" }], T - 4 * minute));
  const seenBy = async (tenant) =>
    (await world.state({}, { id: tenant, history: ["s"], where: `tenant = '${tenant}'` }))[0];
  expect(await seenBy("a")).toEqual([
    { source: "door", time: iso(T - 5 * minute), battery: 90, firmware: "1.0", open: true, tenant: "a", room: "hall" },
  ]);
  expect(await seenBy("b")).toEqual([
    { source: "door", time: door.time, battery: 80, open: false, tenant: "b", room: "hall" },
  ]);
});

test("a where that names sources finds them in one page, however many come between", async () => {
  const world = await start();
  await world.send(Array.from({ length: 17_000 }, (_, index) => ({ source: `e${index}`, time: T })));
  const ask = (request, credential?) => world.run(readState(world.cluster.worker(), "s", request, credential));
  const where = "source IN ('fridge', 'door', 'nobody') AND (temp = 4 OR NOT open)";
  for (const credential of [undefined, { id: "t", history: ["s"], where: "source <> 'x'" }]) {
    expect(await ask({ where, limit: 9 }, credential)).toMatchObject({ sources: [door, fridge], next: null });
    expect(await ask({ where, limit: 1 }, credential)).toMatchObject({ sources: [door], next: "door" });
    expect(await ask({ where, limit: 1, after: "door" }, credential)).toMatchObject({ sources: [fridge], next: null });
  }
});

test("of a sensor that sends other fields each time, only the readings with a newest value are unpacked", async () => {
  const world = await start();
  const names = [..."abcdefgh"];
  const fieldsOf = (bits) =>
    Object.fromEntries(names.flatMap((name, bit) => ((bits >> bit) & 1 ? [[name, bits]] : [])));
  await world.send(Array.from({ length: 256 }, (_, bits) => ({ source: "plc", time: T - bits, ...fieldsOf(bits) })));
  const entries = vi.spyOn(Batch.prototype, "entries");
  onTestFinished(() => entries.mockRestore());
  const plc = { source: "plc", time: iso(T), ...Object.fromEntries(names.map((name, bit) => [name, 1 << bit])) };
  for (const credential of [undefined, { id: "t", history: ["s"], where: "source <> 'x'" }])
    expect((await world.state({}, credential))[0]).toEqual([door, fridge, plc]);
  expect(entries.mock.calls.length).toBeLessThan(50);
});
