import { readFileSync, writeFileSync } from "node:fs";
import { gunzipSync, gzipSync } from "node:zlib";
import { expect, onTestFinished } from "vitest";
import { World } from "../support/world.ts";

/** Writes the storage of every object, and the bucket. It never replaces a file. */
export function writeSnapshot({ cluster, now }, url) {
  const objects = cluster.objects.map(({ role, name, store }) => {
    const rows = store.keys({ from: "", to: "~" }).map((key) => [key, Buffer.from(store.get(key)).toString("base64")]);
    return { role, name, rows };
  });
  const files = [...cluster.bucket.files].map(([key, bytes]) => [key, Buffer.from(bytes).toString("base64")]);
  writeFileSync(url, gzipSync(JSON.stringify({ now, objects, files })), { flag: "wx" });
}

/** Starts this release on a snapshot. `changes` gathers the states that webhooks announce. */
export async function openSnapshot(url) {
  const { now, objects, files = [] } = JSON.parse(gunzipSync(readFileSync(url)).toString());
  const world = new World();
  onTestFinished(() => expect(world.cluster.bugs).toEqual([]));
  await world.until(now);
  const changes = [];
  world.cluster.receiver = ({ body }) => changes.push(JSON.parse(body).state) && 200;
  for (const { role, name, rows } of objects) {
    const { store } = world.cluster.object(role, name);
    for (const [key, value] of rows) store.put(key, new Uint8Array(Buffer.from(value, "base64")));
    store.commit();
  }
  for (const [key, bytes] of files) world.cluster.bucket.files.set(key, new Uint8Array(Buffer.from(bytes, "base64")));
  for (const object of world.cluster.objects) object.event((shell) => shell.alarm());
  return { world, changes };
}
