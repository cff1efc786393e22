import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { operators } from "../../support/two-streams.ts";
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
