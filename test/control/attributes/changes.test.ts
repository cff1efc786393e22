import { expect, test } from "vitest";
import { methodNamed } from "../../../sim/platform/methods.ts";
import { alerting } from "../../support/alerting.ts";
import { archivedMs, hour, iso, minute, second, T, World } from "../../support/world.ts";

const bySite = "SELECT site, COUNT(*) AS n FROM s GROUP BY site WINDOW 1m";

async function start(settings = {}) {
  const world = await World.start({ sql: bySite, ...settings });
  const calls = [];
  world.cluster.taps.push(({ envelope }) => calls.push(envelope.method));
  return Object.assign(world, {
    set: (table, from?) => world.run(world.worker.setAttributes("s", table, from)),
    listed: (at?) => world.run(world.worker.attributes("s", at)),
    callsOf: (method) => calls.filter((each) => each === methodNamed(method)).length,
    sites: async () => (await world.results()).map(({ rows }) => rows.map(({ site, n }) => `${site} ${n}`).join()),
    revisions: async (query?) => (await world.results(query)).map(({ revision }) => revision),
    /** Sends a reading of each source in the middle of each of the next minutes, and lets the windows close. */
    async sendFor(minutes, sources = ["a"]) {
      for (let count = 0; count < minutes; count++) {
        await world.until(world.now - (world.now % minute) + (world.now % minute < 30 * second ? 30 : 90) * second);
        await world.send(sources.map((source) => ({ source, time: world.now, v: 1 })));
      }
    },
  });
}

/** Enough for several pages, and for several parts of an upload. */
const large = (site, count = 3000) =>
  Array.from({ length: count }, (_, index) => ({ source: `s${index}`, site, note: `${index}`.padEnd(400, "x") }));
const storedKeys = (world) =>
  world.cluster.objects.flatMap(({ store }) => store.keys({ from: "root/attributes/", to: "root/attributes0" }));

test("a change to the past revises the queries that read the attribute, over the times that it covers", async () => {
  const world = await start();
  await world.query("floors", "SELECT floor, COUNT(*) AS n FROM s GROUP BY floor WINDOW 1m");
  await world.set([{ source: "a", site: "oslo", floor: 1 }]);
  await world.sendFor(4);
  await world.pass(minute);

  expect(await world.set([{ source: "a", site: "rome", floor: 1 }], T + 2 * minute)).toEqual({
    sources: 1,
    changed: 1,
  });
  await world.pass(minute);
  expect(await world.sites()).toEqual(["oslo 1", "oslo 1", "rome 1", "rome 1"]);
  expect([await world.revisions(), await world.revisions("floors")]).toEqual([
    [1, 1, 2, 2],
    [1, 1, 1, 1],
  ]);
  expect([await world.listed(T + minute), await world.listed()]).toMatchObject([
    [{ site: "oslo" }],
    [{ site: "rome" }],
  ]);
});

test("a first value revises only the times at which its source has readings", async () => {
  const world = await start();
  await world.set([{ source: "a", site: "oslo" }]);
  await world.sendFor(2);
  await world.sendFor(1, ["a", "b"]);
  await world.sendFor(1);
  await world.pass(minute);
  await world.set([{ source: "new", site: "bern" }]);
  await world.set([{ source: "b", site: "rome" }]);
  await world.pass(minute);
  expect(await world.sites()).toEqual(["oslo 1", "oslo 1", "oslo 1,rome 1", "oslo 1"]);
  expect(await world.revisions()).toEqual([1, 1, 2, 1]);
});

test("a straggler that is applied while its source's times are being found is revised too", async () => {
  const world = await start();
  await world.sendFor(3);
  await world.pass(minute);
  const stopLosing = world.lose("request", "plan");
  const posting = world.worker.setAttributes("s", [{ source: "b", site: "rome" }]);
  await world.pass(100);
  await world.send({ source: "b", time: T + minute });
  await world.pass(2 * second);
  expect([world.callsOf("cut") > 0, world.callsOf("times")]).toEqual([true, 0]);
  stopLosing();
  await world.run(posting);
  await world.pass(minute);
  expect(await world.sites()).toEqual(["null 1", "rome 1,null 1", "null 1"]);
});

test("readings in order, values from now and a table that is posted again rebuild nothing", async () => {
  const world = await start();
  await world.set([{ source: "a", site: "oslo" }]);
  await world.sendFor(2);
  await world.pass(second);
  await world.set([{ source: "a", site: "rome" }]);
  await world.sendFor(1);
  const { version } = await world.run(world.worker.directory("s"));
  expect(await world.set([{ source: "a", SITE: "rome", floor: null }])).toEqual({ sources: 1, changed: 0 });
  expect((await world.run(world.worker.directory("s"))).version).toBe(version);
  await world.pass(minute);
  expect([await world.sites(), world.callsOf("fold")]).toEqual([["oslo 1", "oslo 1", "rome 1"], 0]);
});

test("a value for the future outlasts a change from now, and a correction replaces the changes since its time", async () => {
  const world = await start();
  await world.set([{ source: "a", site: "oslo" }]);
  await world.set([{ source: "a", site: "mars" }], T + hour);
  await world.pass(minute);
  await world.set([{ source: "a", site: "rmoe" }]);
  await world.pass(minute);
  await world.set([{ source: "a", site: "rome" }], T + 30 * second);
  const siteAt = async (at) => (await world.listed(at))[0].site;
  expect([await siteAt(T), await siteAt(T + 30 * second), await siteAt(undefined), await siteAt(T + hour)]).toEqual([
    "oslo",
    "rome",
    "rome",
    "mars",
  ]);
});

test("a leaf looks up no attributes unless a query reads one", async () => {
  const world = await start({ sql: "SELECT COUNT(*) AS n FROM s WINDOW 1m" });
  await world.sendFor(1);
  expect(storedKeys(world)).toEqual([]);
  await world.set([{ source: "a", site: "oslo" }]);
  await world.sendFor(2);
  expect(world.callsOf("findAttributes")).toBe(0);
});

test("readings are taken while attributes cannot be read, and count and reach subscribers afterwards", async () => {
  const world = await start();
  await world.set([{ source: "a", site: "oslo" }]);
  const socket = await world.subscribe({ sql: "SELECT * FROM s WHERE site = 'oslo'" });
  const stopLosing = world.lose("request", "findAttributes");
  await world.sendFor(3);
  expect((await world.results()).filter(({ complete }) => complete)).toEqual([]);
  stopLosing();
  await world.pass(2 * minute);
  expect(await world.sites()).toEqual(["oslo 1", "oslo 1", "oslo 1"]);
  expect(socket.frames.flatMap(({ readings = [] }) => readings)).toEqual(
    [30, 90, 150].map((seconds) => ({ source: "a", time: iso(T + seconds * second), v: 1, site: "oslo" })),
  );
});

test("a large table is applied whole through a restart, beside another, and its old pages are dropped", async () => {
  const world = await start();
  await world.set(large("oslo"));
  await world.pass(archivedMs);
  let parts = 0;
  world.cluster.taps.push(({ envelope, role, name }) => {
    if (envelope.method === "changeAttributes" && ++parts === 3) world.cluster.object(role, name).restart();
  });
  const [table, other] = [large("rome"), [{ source: "s7", floor: 2 }]];
  const outcomes = await world.run(Promise.all([table, other].map((each) => world.worker.setAttributes("s", each))));
  expect(outcomes.map(({ changed }) => changed)).toEqual([3000, 1]);

  const socket = await world.subscribe({ sql: "SELECT * FROM s" });
  await world.send(table.map(({ source }) => ({ source, time: world.now })));
  await world.pass(2 * minute);
  expect(await world.sites()).toEqual(["rome 3000"]);
  const expected = table.map((row) => ({ ...row, ...(row.source === "s7" && { floor: 2 }) }));
  const withoutTimes = (readings) => readings.map(({ time: _, ...reading }) => reading);
  expect(withoutTimes(socket.frames.flatMap(({ readings = [] }) => readings))).toEqual(expected);
  const { readings } = await world.run(world.worker.readings("s", { limit: 2500 }));
  expect(withoutTimes(readings)).toEqual(expected.toSorted((left, right) => (left.source < right.source ? -1 : 1)));

  const inPrimary = () => world.object("rendezvous").store.keys({ from: "root/attributes/", to: "root/attributes0" });
  const before = inPrimary().length;
  await world.pass(archivedMs);
  expect(inPrimary().length).toBeLessThan(0.6 * before);
  await world.run(world.worker.deleteStream("s"));
  expect(storedKeys(world)).toEqual([]);
});

test("a table that is refused at its last row, or is never finished, changes nothing and leaves nothing", async () => {
  const world = await start({ replicas: 0 });
  await world.set([{ source: "a", site: "oslo" }]);
  const before = storedKeys(world);
  const tooLarge = [...large("rome"), { source: "z", note: "x".repeat(1021) }];
  await expect(world.set(tooLarge)).rejects.toMatchObject({
    status: 413,
    message: expect.stringMatching(/"z" would take 1025 bytes/),
  });
  expect(storedKeys(world)).toEqual(before);

  let parts = 0;
  world.cluster.tamper = ({ envelope }) =>
    envelope.method === "changeAttributes" && ++parts > 1 ? "request" : undefined;
  await expect(world.set(large("rome"))).rejects.toMatchObject({ status: 503 });
  await world.pass(minute);
  expect([storedKeys(world), await world.listed()]).toEqual([before, [{ source: "a", site: "oslo" }]]);
});

test("100,000 sources may have attributes and no more, until some lose theirs", async () => {
  const world = await start({ replicas: 0 });
  await world.set(Array.from({ length: 100_000 }, (_, source) => ({ source, n: 1 })));
  const more = [
    { source: "0", n: 2 },
    { source: "more", n: 1 },
  ];
  await expect(world.set(more)).rejects.toMatchObject({
    status: 413,
    message: expect.stringMatching(/attributeSourcesMax/),
  });
  expect((await world.listed())[0]).toEqual({ source: "0", n: 1 });
  expect(await world.set([...more, { source: "99999", n: null }])).toMatchObject({ changed: 3 });
});

test("a source whose history is full takes no more changes, until an earlier value replaces some", async () => {
  const world = await start({ replicas: 0 });
  const change = (count) => world.set([{ source: "a", note: `${count}`.padEnd(1000) }], T - hour + count);
  for (let count = 0; count < 15; count++) await change(count);
  await expect(change(15)).rejects.toMatchObject({
    status: 413,
    message: expect.stringMatching(/attributeHistoryBytesMax/),
  });
  await world.set([{ source: "a", note: "short" }], T - hour);
  await change(15);
});

test("results whose readings have expired stay as they were", async () => {
  const world = await start({ readingRetention: "1h" });
  await world.sendFor(2);
  await world.pass(archivedMs);
  await world.sendFor(1);
  await world.pass(minute);
  await world.set([{ source: "a", site: "oslo" }]);
  await world.pass(minute);
  expect(await world.sites()).toEqual(["null 1", "null 1", "oslo 1"]);
  expect((await world.results()).map(({ complete }) => complete)).toEqual([true, true, true]);
});

test("an alert on silence picks its sources by their attributes", async () => {
  const world = await alerting({ stream: "s", silent: "5m", where: "site = 'oslo'" });
  await world.send(["A", "B"].map((source) => ({ source, v: 1 })));
  await world.run(world.worker.setAttributes("s", [{ source: "B", site: "oslo" }]));
  await world.pass(10 * minute);
  expect(world.story()).toEqual(["firing B"]);
});
