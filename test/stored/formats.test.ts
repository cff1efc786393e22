import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { gunzipSync, gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { minute, second, T, World } from "../support/world.ts";

/*
 * Each snapshot here is the storage of every object, as some release left it at the end of one story. Every later
 * release must be able to go on from there. Add one with SNAPSHOT=name when a stored format changes; never rewrite one.
 */

const folder = new URL("./", import.meta.url);
const sql =
  "SELECT site, COUNT(*) AS n, SUM(v) AS total, MEDIAN(v) AS middle FROM s WHERE v > 0 GROUP BY site WINDOW 1m";
const round = (v, time?) => Array.from({ length: 40 }, (_, source) => ({ source, site: "oslo", v, time }));

/**
 * Leaves a closed window, an open one, a split tree, and readings that have yet to be shipped; a join, a roll-up that
 * is under way, a token, and alerts, one of which is firing and has its webhook still to send.
 */
async function story() {
  const world = await World.start({ sql, epoch: "100ms", cellCapacity: 200 });
  await world.query("j", "SELECT site, a.n + b.total AS both FROM q a JOIN q b USING (site)");
  await world.query("five", "SELECT SUM(both) AS sum FROM j WINDOW 5m");
  await world.run(world.worker.putAlert("few", { query: "q", when: "n < 50", webhook: "http://receiver.test/" }));
  await world.run(world.worker.putAlert("quiet", { stream: "s", silent: "2m" }));
  await world.run(world.worker.issueToken({ name: "attic", write: ["s"] }));
  await world.send(round(1, T));
  await world.until(T + 80 * second);
  await world.send(round(2), "key");
  for (let count = 0; count < 30; count++, await world.pass(100)) await world.send(round(0));
  world.lose("request", "ship");
  await world.send(round(4, T + minute));
  return world;
}

test.runIf(process.env.SNAPSHOT)("write a snapshot", async () => {
  const { cluster, now } = await story();
  const objects = cluster.objects.map(({ role, name, store }) => {
    const rows = store.keys({ from: "", to: "~" }).map((key) => [key, Buffer.from(store.get(key)).toString("base64")]);
    return { role, name, rows };
  });
  expect(objects.filter(({ role }) => role === "cell").length).toBeGreaterThan(1);
  writeFileSync(new URL(`${process.env.SNAPSHOT}.json.gz`, folder), gzipSync(JSON.stringify({ now, objects })), {
    flag: "wx",
  });
});

test.each(readdirSync(folder).filter((file) => file.endsWith(".json.gz")))("%s opens whole", async (file) => {
  const { now, objects } = JSON.parse(gunzipSync(readFileSync(new URL(file, folder))).toString());
  const world = new World();
  await world.until(now);
  const changes = [];
  world.cluster.receiver = ({ body }) => changes.push(JSON.parse(body).state) && 200;
  for (const { role, name, rows } of objects) {
    const { store } = world.cluster.object(role, name);
    for (const [key, value] of rows) store.put(key, new Uint8Array(Buffer.from(value, "base64")));
    store.commit();
  }
  for (const object of world.cluster.objects) object.event((shell) => shell.alarm());

  for (const resent of [round(1, T), round(4, T + minute)])
    expect(await world.send(resent)).toMatchObject({ duplicate: 40 });
  expect(await world.send(round(2), "key")).toMatchObject({ duplicate: 40 });
  await world.send({ site: "oslo", v: 8, time: T });
  await world.until(T + 3 * minute);
  expect(await world.results()).toMatchObject([
    { revision: 2, rows: [{ site: "oslo", n: 41, total: 48, middle: 1 }] },
    { revision: 1, rows: [{ site: "oslo", n: 80, total: 240, middle: 2 }] },
  ]);
  expect((await world.run(world.worker.sources("s")))[0]).toMatchObject({ id: "0", counts: { accepted: 33 } });

  await world.until(T + 6 * minute);
  expect(await world.rows("j")).toMatchObject([{ both: 89 }, { both: 320 }]);
  expect(await world.rows("five")).toEqual([{ sum: 409 }]);
  expect(changes).toEqual(["firing", "resolved"]);
  expect(await world.run(world.worker.alert("quiet"))).toMatchObject({ firingCount: 41 });
  expect(await world.run(world.worker.tokens())).toHaveLength(1);
  expect(world.cluster.bugs).toEqual([]);
});
