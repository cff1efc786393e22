import { expect, test } from "vitest";
import { hostIn } from "../../../core/protocol/names.ts";
import { leavesOf } from "../../../core/tree/tree.ts";
import { Random } from "../../../sim/platform/random.ts";
import { iso, minute, second, T, World } from "../../support/world.ts";
import { Model } from "./model.ts";

const names = ["site", "gain", "note"];
const sql = "SELECT site, COUNT(*) AS n, SUM(v * gain) AS total FROM s GROUP BY site WINDOW 10s";
const sources = Array.from({ length: 40 }, (_, index) => `s${index}`);

const lines = (results) =>
  results.flatMap(({ start, rows }) => rows.map(({ site, n, total }) => `${start} ${site} ${n} ${total}`)).sort();

function expectedLines(readings) {
  const groups = new Map();
  for (const { time, site, Site, v, gain } of readings) {
    const key = `${iso(10 * second * Math.floor(time / (10 * second)))} ${site ?? Site ?? null}`;
    const { n, total } = groups.get(key) ?? { n: 0, total: null };
    groups.set(key, { n: n + 1, total: gain === undefined || v === undefined ? total : total + v * gain });
  }
  return Array.from(groups, ([key, { n, total }]) => `${key} ${n} ${total}`).sort();
}

const seeds = Array.from({ length: Number(process.env.SEEDS ?? 2) }, (_, index) => index + 1);

test.each(seeds)("changes that race with readings, splits, restarts and a failover are exact: %i", async (seed) => {
  const world = await World.start({ sql, region: "oc", cellCapacity: 10 });
  const { cluster, worker } = world;
  cluster.spreadOverTheWorld();
  const [random, model] = [new Random(seed), new Model()];
  const pending = [];
  let posting = Promise.resolve();
  const persistently = (work) => work().catch(() => cluster.scheduler.sleep(second).then(() => persistently(work)));

  for (let step = 0; step < 240; step++) {
    const readings = Array.from({ length: 12 }, (_, index) => ({
      source: random.pick(sources),
      // No two have the same time, so one value of each field is the newest.
      time: Math.floor(world.now) - (random.chance(0.1) ? 250 * random.between(1, 200) : 0) - index + step / 500,
      id: 12 * step + index,
      ...(random.chance(0.9) && { v: random.between(1, 9) }),
      ...(random.chance(0.1) && { [random.pick(["site", "Site"])]: "sent" }),
    }));
    model.readings.push(...readings);
    pending.push(persistently(() => worker.send("s", readings)));

    if (random.chance(0.08)) {
      const table = sources
        .filter(() => random.chance(0.3))
        .map((source) => ({
          source,
          ...(random.chance(0.7) && { site: random.pick(["oslo", "rome", null]) }),
          ...(random.chance(0.4) && { gain: random.pick([1, 2, null]) }),
          note: "x".repeat(random.between(0, 9)),
        }));
      const from = Math.floor(world.now) - (random.chance(0.5) ? 100 : random.between(100, minute));
      model.post(table, from);
      posting = posting.then(() => persistently(() => worker.setAttributes("s", table, from)));
    }
    if (random.chance(0.05)) random.pick(cluster.objects.filter(({ role }) => role !== "catalog")).restart();
    if (random.chance(0.02)) world.object("rendezvous").restart();
    if (step === 150) cluster.unreachable.add("oc");
    if (step === 220) cluster.unreachable.clear();
    await world.pass(250);
  }
  const { tree, rendezvous } = await world.run(worker.directory("s"));
  expect([leavesOf(tree).length > 2, hostIn(rendezvous) === "oc"]).toEqual([true, false]);
  await world.run(Promise.all([...pending, posting]));
  await world.until(Math.max(world.now, T + minute) + 4 * minute);

  const joined = model.readings.map((reading) => model.joined(reading, names));
  const live = await world.results();
  expect(live.filter(({ complete }) => !complete)).toEqual([]);
  expect(lines(live)).toEqual(expectedLines(joined));
  expect(lines(await world.run(worker.ask(sql)))).toEqual(expectedLines(joined));
  const byId = (readings) => readings.toSorted((left, right) => left.id - right.id);
  const { readings } = await world.run(worker.readings("s", { limit: 700 }));
  expect(byId(readings)).toEqual(joined.map((reading) => ({ ...reading, time: expect.any(String) })));

  const expectState = async () => {
    expect(await world.run(worker.state("s", { limit: 7 }))).toEqual(model.state(model.readings, names, world.now));
    const visible = model.readings.filter((reading) => model.joined(reading, names).site === "oslo");
    const credential = { id: "oslo", history: ["s"], where: "site = 'oslo'" };
    expect(await world.run(worker.state("s", { limit: 7 }, credential))).toEqual(model.state(visible, names));
  };
  await expectState();
  const isDeleted = ({ gain, v }) => gain === 2 || v > 6;
  const deleted = await world.run(worker.deleteReadings("s", { where: "gain = 2 OR v > 6" }));
  expect(deleted).toBe(joined.filter(isDeleted).length);
  model.readings = model.readings.filter((_, index) => !isDeleted(joined[index]));
  await expectState();
});
