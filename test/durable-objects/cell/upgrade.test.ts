import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { hour, minute, T, World } from "../../support/world.ts";
import { valuesIn } from "./stories.ts";

/* The snapshot has 40 sources with readings from T to T + 84 s, on several leaves, some of which are not shipped. */
const snapshot = JSON.parse(gunzipSync(readFileSync(new URL("../../stored/format-2.json.gz", import.meta.url))));

async function upgradeAt(time) {
  const world = new World();
  onTestFinished(() => expect(world.cluster.bugs).toEqual([]));
  await world.until(time);
  for (const { role, name, rows } of snapshot.objects) {
    const { store } = world.cluster.object(role, name);
    for (const [key, value] of rows) store.put(key, new Uint8Array(Buffer.from(value, "base64")));
    store.commit();
  }
  return world;
}

const reading = (time, v) => ({ source: 0, site: "oslo", v, time });

test("earlier readings are in no segment, and in no parcel that says it is archived", async () => {
  const world = await upgradeAt(snapshot.now);
  const [manifests, listings] = [[], []];
  world.cluster.tamper = ({ role, envelope: { method, request } }) => {
    if (method === "ship" && role === "rendezvous") manifests.push(request.parcel);
    if (method === "index") listings.push(request);
  };
  world.cluster.tunables.segmentMs = minute;
  await world.send(reading(T + minute, 9));
  for (const object of world.cluster.objects) object.event((shell) => shell.alarm());
  await world.pass(2 * minute);
  const files = [...world.cluster.bucket.files].filter(([key]) => key.endsWith(".log"));
  expect(files.flatMap(([, bytes]) => valuesIn(bytes))).toEqual([9]);
  expect(listings.find(({ segment }) => segment)).toMatchObject({ after: 0 });
  const archived = manifests.filter(({ manifest }) => manifest[0].archived);
  expect(Math.max(...archived.map(({ tally }) => tally.counts.accepted))).toBe(1);
  expect(archived.length).toBeLessThan(manifests.length);
});

test("only the span of the earlier readings stays late, and older history can be imported", async () => {
  const world = await upgradeAt(T + hour);
  const problems = [{ index: 1, code: "late", message: expect.stringContaining("upgrade") }];
  const readings = [reading(T - hour, 1), reading(T + 1, 1), reading(T + 10 * minute, 1)];
  expect(await world.send(readings)).toMatchObject({ accepted: 2, late: 1, problems });
});

test("an old reading is refused until the leaf knows that span, and a live one is not", async () => {
  const world = await upgradeAt(T + hour);
  world.cluster.unreachable.add(world.object("rendezvous").name);
  await expect(world.send(reading(T - hour, 1))).rejects.toMatchObject({
    status: 503,
    message: expect.stringContaining("upgraded"),
  });
  expect(await world.send(reading(world.now, 1))).toMatchObject({ accepted: 1 });
  world.cluster.unreachable.clear();
  await world.pass(minute);
  expect(await world.send(reading(T - hour, 1))).toMatchObject({ accepted: 1 });
});

test("identities in that span are kept for the stream's lateness, however short the horizon", async () => {
  const world = await upgradeAt(snapshot.now);
  world.cluster.tunables.identityMs = 1000;
  for (let step = 0; step < 70; step++, await world.pass(5000)) await world.send(reading(world.now, 0));
  expect(await world.send([reading(T, 1), reading(T, 2)])).toMatchObject({ duplicate: 1, accepted: 1 });
});
