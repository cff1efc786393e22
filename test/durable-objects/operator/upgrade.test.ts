import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { locationRegister } from "../../../cluster/registers/client.ts";
import { incarnationOf } from "../../../core/protocol/names.ts";
import { under } from "../../../runtime/storage/keys.ts";
import { Records } from "../../../runtime/storage/records.ts";
import { operators } from "../../support/operators.ts";
import { hour, minute, T, World } from "../../support/world.ts";

const day = 24 * hour;
const snapshot = new URL("../../stored/format-2.json.gz", import.meta.url);

/** Has the queries `q`, `j` over that, and `five` over `j`, from a release that kept results for a week by default. */
async function upgraded(afterMs, edit = (text) => text) {
  const { now, objects } = JSON.parse(gunzipSync(readFileSync(snapshot)).toString());
  const world = new World();
  await world.until(now + afterMs);
  for (const { role, name, rows } of objects) {
    if (
      role === "operator" &&
      Buffer.from(rows.find(([key]) => key === "work")[1], "base64").includes('"kind":"alert"')
    )
      continue;
    const { store } = world.cluster.object(role, name);
    for (const [key, value] of rows) {
      const text = Buffer.from(value, "base64").toString("latin1");
      store.put(key, new Uint8Array(Buffer.from(role === "directory" ? edit(text) : text, "latin1")));
    }
    store.commit();
  }
  return world;
}

/** Wakes only the operator of `j`, as its old alarm would. */
async function wakeJoin(world) {
  const own = operators(world).find(({ store }) => Buffer.from(store.get("work")).includes('"query":"j"'));
  own.event((host) => host.alarm());
  await world.pass(minute);
  return own.store.keys({ from: "result/", to: "result0" });
}

test("an operator whose alarm was set by the old default retention deletes nothing", async () => {
  const world = await upgraded(8 * day);
  expect(await wakeJoin(world)).not.toEqual([]);
  await world.pass(30 * day);
  for (const name of ["q", "j"]) expect((await world.results(name))[0].start).toBe(new Date(T).toISOString());
  expect((await world.run(world.worker.query("q"))).entry.version).toBe(1);
  expect(world.cluster.bugs).toEqual([]);
});

test("it does delete if its stream set that retention", async () => {
  const setting = '"cellCapacity":200';
  const world = await upgraded(8 * day, (text) => text.replaceAll(setting, '"retention":"7d"'.padEnd(setting.length)));
  expect(await wakeJoin(world)).not.toContainEqual(expect.stringContaining((T + 2 ** 50).toString(16)));
});

test("an operator gets a replica when it next runs, and then fails over", async () => {
  const world = await upgraded(0);
  await wakeJoin(world);
  const [before, { placement }] = [await world.results("j"), await world.run(world.worker.explain("j"))];
  expect(placement.replicas).toHaveLength(1);
  world.cluster.unreachable.add((await world.run(world.worker.query("j"))).entry.operator);
  expect(await world.results("j")).toEqual(before);
  expect((await world.run(world.worker.explain("j"))).placement.region).toBe(placement.replicas[0]);
});

test.each([
  ["cancelled", 0],
  ["made", 1],
])("of the two ends of a move that was %s, only the right one goes on", async (_, winner) => {
  const world = await upgraded(0);
  const giver = operators(world).find(({ store }) => Buffer.from(store.get("work")).includes('"query":"j"'));
  const heir = world.cluster.object("operator", `${incarnationOf(giver.name)}/operator-0123456789ab@oc`);
  const ends = [giver, heir];
  for (const key of giver.store.keys(under(""))) heir.store.put(key, giver.store.get(key));
  for (const { store } of ends) {
    new Records(store).put("move", {});
    store.commit();
  }
  const location = { operator: ends[winner].name, heir: winner === 0 ? heir.name : null };
  await world.run(locationRegister(world.cluster.worker(), giver.name).update(() => location));
  for (const end of ends) end.event((host) => host.alarm());
  await world.pass(minute);
  expect(ends.filter(({ store }) => store.size > 0).map(({ name }) => name)).toEqual([location.operator]);
  expect(await world.results("j")).not.toEqual([]);
});
