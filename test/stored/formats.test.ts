import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { gunzipSync, gzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test } from "vitest";
import { cellName } from "../../core/protocol/names.ts";
import { leavesOf } from "../../core/tree/tree.ts";
import { hour, iso, minute, second, T, World } from "../support/world.ts";

/*
 * Each snapshot here is the storage of every object, and the bucket, as some release left it at the end of one story. Every later
 * release must be able to go on from there. Add one with SNAPSHOT=name when a stored format changes; never rewrite one.
 */

const folder = new URL("./", import.meta.url);
const sql =
  "SELECT site, COUNT(*) AS n, SUM(v) AS total, MEDIAN(v) AS middle FROM s WHERE v > 0 GROUP BY site WINDOW 1m";
const round = (v, time?) => Array.from({ length: 40 }, (_, source) => ({ source, site: "oslo", v, time }));

/** A day old, a minute apart. The first has nanoseconds, the second comes twice, and `v` is of several types. */
const backlog = [
  { source: "a", time: "2025-12-31T00:00:00.000000123Z", v: "off" },
  ...Array.from({ length: 30 }, (_, index) => ({
    source: "a",
    time: T - 24 * hour + Math.max(1, index) * minute,
    v: 1,
  })),
];

/** Leaves the stream `old` with Parquet, a log segment and replaced files, and a query whose history is in the bucket. */
async function archiveStory({ cluster, worker, run, pass }) {
  Object.assign(cluster.tunables, { compactAfterMs: 0, historyBytes: 3000, historyFileBytes: 1500 });
  await run(worker.send("old", [...backlog, { source: "b", time: T - hour, v: 2 }]));
  await run(worker.deleteReadings("old", { sources: ["b"] }));
  await run(worker.putQuery("past", "SELECT COUNT(*) AS n FROM old WINDOW 1m", undefined, "all"));
  await pass(10 * second);
  cluster.tunables.compactAfterMs = hour;
  await run(worker.send("old", { source: "c", v: 3 }, "key"));
  await run(worker.deleteReadings("old", { sources: ["nobody"] }));
}

/**
 * Leaves a closed window, an open one, a split tree, and readings that have yet to be shipped; a join, a roll-up that
 * is under way, a token, and alerts, one of which is firing and has its webhook still to send, and one muted. The last
 * readings of `old` are still unsure.
 */
async function story() {
  const world = await World.start({ sql, epoch: "100ms", cellCapacity: 200 });
  await world.query("j", "SELECT site, a.n + b.total AS both FROM q a JOIN q b USING (site)");
  await world.query("five", "SELECT SUM(both) AS sum FROM j WINDOW 5m");
  await world.run(world.worker.putAlert("few", { query: "q", when: "n < 50", webhook: "http://receiver.test/" }));
  await world.run(world.worker.putAlert("quiet", { stream: "s", silent: "2m" }));
  await world.run(world.worker.putAlert("muted", { query: "q", when: "middle > 0.5", clear: "middle < 0.5" }));
  await world.run(world.worker.muteAlert("muted", 4 * minute));
  await world.run(world.worker.issueToken({ name: "attic", write: ["s"] }));
  await world.send(round(1, T));
  await archiveStory(world);
  await world.until(T + 80 * second);
  await world.send(round(2), "key");
  for (let count = 0; count < 30; count++, await world.pass(100)) await world.send(round(0));
  world.lose("request", "ship");
  await world.send(round(4, T + minute));
  await world.run(world.worker.send("old", [...backlog, { ...backlog[0], source: "d" }]));
  return world;
}

test.runIf(process.env.SNAPSHOT)("write a snapshot", async () => {
  const { cluster, now } = await story();
  const objects = cluster.objects.map(({ role, name, store }) => {
    const rows = store.keys({ from: "", to: "~" }).map((key) => [key, Buffer.from(store.get(key)).toString("base64")]);
    return { role, name, rows };
  });
  const files = [...cluster.bucket.files].map(([key, bytes]) => [key, Buffer.from(bytes).toString("base64")]);
  for (const kind of [/^streams.*log$/, /^streams.*parquet$/, /^queries/])
    expect(files.some(([key]) => kind.test(key))).toBe(true);
  expect(objects.filter(({ role }) => role === "cell").length).toBeGreaterThan(1);
  writeFileSync(new URL(`${process.env.SNAPSHOT}.json.gz`, folder), gzipSync(JSON.stringify({ now, objects, files })), {
    flag: "wx",
  });
});

const snapshots = readdirSync(folder).filter((file) => file.endsWith(".json.gz"));

/** Starts this release on a snapshot. `changes` gathers the states that webhooks announce. */
async function open(file) {
  const { now, objects, files = [] } = JSON.parse(gunzipSync(readFileSync(new URL(file, folder))).toString());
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

test.each(snapshots)("%s opens whole", async (file) => {
  const { world, changes } = await open(file);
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
  // The count is too low, then high enough, and then 0.
  expect(changes).toEqual(["firing", "resolved", "firing"]);
  expect(await world.run(world.worker.alert("quiet"))).toMatchObject({ firingCount: 41 });
  expect(await world.run(world.worker.tokens())).toHaveLength(1);
});

test.each(snapshots)("%s counts once through a failover of all its leaves", async (file) => {
  const { world } = await open(file);
  const { incarnation, tree } = await world.run(world.worker.directory("s"));
  const leaves = leavesOf(tree).map((leaf) => cellName(incarnation, leaf));
  world.cluster.tamper = ({ name, fromName }) =>
    leaves.includes(name) || leaves.includes(fromName) ? "request" : undefined;
  await world.send(round(1, T));
  world.cluster.tamper = () => undefined;
  await world.until(T + 4 * minute);
  expect(await world.results()).toMatchObject([
    { complete: true, rows: [{ n: 40, total: 40 }] },
    { complete: true, rows: [{ n: 80, total: 240 }] },
  ]);
  expect((await world.run(world.worker.sources("s")))[0]).toMatchObject({ id: "0", counts: { accepted: 33 } });
});

test.each(snapshots.slice(5))("%s keeps an alert's mute, its history and its presence", async (file) => {
  const { world } = await open(file);
  const history = async () => (await world.run(world.worker.alertHistory("muted"))).changes;
  await world.until(T + 130 * second);
  expect(await history()).toMatchObject([{ state: "firing", muted: true }]);
  await world.until(T + 4 * minute + 5 * second);
  await world.send(round(0));
  await world.until(T + 6 * minute);
  expect((await history()).map(({ state, muted }) => [state, muted])).toEqual([
    ["resolved", undefined],
    ["firing", undefined],
    ["firing", true],
  ]);
});

const withoutArchive = ["format-1.json.gz", "format-2.json.gz"];

test.each(snapshots.filter((file) => !withoutArchive.includes(file)))("%s keeps its archive", async (file) => {
  const { world } = await open(file);
  const { worker } = world;
  await world.run(worker.send("old", backlog));
  await world.until(T + 3 * minute);
  const { readings, complete } = await world.run(worker.readings("old"));
  expect(complete).toBe(true);
  expect(readings).toMatchObject([
    backlog[0],
    { ...backlog[0], source: "d" },
    ...backlog.slice(1).map((reading) => ({ ...reading, time: iso(reading.time) })),
    { source: "c", v: 3 },
  ]);
  expect((await world.rows("past")).map(({ n }) => n)).toEqual([2, 2, ...Array(29).fill(1)]);
});

describe.each(withoutArchive)("%s, whose readings were not stored,", (file) => {
  const reading = (time, v, source = "new") => ({ source, site: "oslo", v, time });
  const earlier = [
    { start: iso(T), version: 1, revision: 1, complete: true, flags: [], rows: [{ n: 40, total: 40 }] },
    { start: iso(T + minute), version: 1, revision: 1, complete: true, flags: [], rows: [{ n: 80, total: 240 }] },
  ];

  async function openUntil(time) {
    const { world } = await open(file);
    // An alert has every empty window judged, which makes hours slow to pass.
    for (const name of ["few", "quiet"]) await world.run(world.worker.deleteAlert(name));
    await world.until(time);
    return world;
  }

  test("keeps its results, says from when it has readings, and takes a resend of the others as late", async () => {
    const world = await openUntil(T + 3 * hour);
    const { tally, archive } = await world.describe();
    expect(archive).toMatchObject({ readings: 0, from: tally.newest + 1 });
    expect(await world.send([...round(1, T), ...round(4, T + minute)])).toMatchObject({ accepted: 0 });
    expect(await world.send(reading(T + second, 1))).toMatchObject({ late: 1 });
    await world.pass(minute);
    expect(await world.results()).toMatchObject(earlier);
    expect(await world.rows("five")).toEqual([{ sum: 400 }]);
    expect((await world.describe()).tally.counts.accepted).toBe(tally.counts.accepted);
    expect((await world.run(world.worker.readings("s"))).readings).toEqual([]);
  });

  test("counts older history once, and rebuilds its windows", async () => {
    const world = await openUntil(T + 3 * hour);
    await world.send(reading(T - hour, 1));
    await world.pass(3 * hour);
    await world.send([reading(T - hour, 1), reading(T - hour, 2, "other")]);
    await world.pass(minute);
    const imported = { start: iso(T - hour), complete: true, flags: [], rows: [{ n: 2, total: 3 }] };
    expect(await world.results()).toMatchObject([imported, ...earlier]);
    expect(await world.rows("five")).toEqual([{ sum: 5 }, { sum: 400 }]);
    expect((await world.run(world.worker.readings("s"))).readings).toHaveLength(2);
  });

  test("leaves a window its rows, marked incomplete, if it would be rebuilt from less", async () => {
    const world = await openUntil(T + 3 * hour);
    expect(await world.send(reading(T + 110 * second, 8))).toMatchObject({ accepted: 1 });
    await world.pass(minute);
    expect(await world.results()).toMatchObject([earlier[0], { ...earlier[1], revision: 2, complete: false }]);
  });

  test.each(["all", "none"])("keeps those windows from new SQL with backfill %s", async (backfill) => {
    const world = await openUntil(T + 3 * minute);
    await world.query("q", sql.replace("v > 0", "v > 0.5"), backfill);
    expect(await world.send(reading(T, 8))).toMatchObject({ accepted: 1 });
    await world.pass(3 * hour);
    expect(await world.send([reading(T + 110 * second, 8), reading(T + hour, 16)])).toMatchObject({ accepted: 2 });
    await world.pass(minute);
    expect(await world.results()).toMatchObject([...earlier, { version: 2, rows: [{ total: 16 }] }]);
    expect(await world.run(world.worker.deleteReadings("s", { sources: ["new"] }))).toBe(3);
    await world.pass(minute);
    expect(await world.results()).toMatchObject(earlier);
    expect(await world.rows("five")).toEqual([{ sum: 400 }]);
  });
});
