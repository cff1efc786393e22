import { expect, onTestFinished, test } from "vitest";
import { limits } from "../../../core/protocol/limits.ts";
import { cellName } from "../../../core/protocol/names.ts";
import { leavesOf } from "../../../core/tree/tree.ts";
import { Records } from "../../../runtime/storage/records.ts";
import { hour, minute, T, World } from "../../support/world.ts";

const ids = Array.from({ length: 20 }, (_, index) => `s${10 + index}`);

async function start(settings = {}) {
  const world = await World.start({ sql: "", ...settings });
  const directory = () => world.run(world.worker.directory("s"));
  await world.send(ids.map((source) => ({ source, time: T, v: 1 })));
  return Object.assign(world, {
    leaves: async () => leavesOf((await directory()).tree),
    recorded: async () => (await world.run(world.worker.sources("s"))).length,
    stated: async () =>
      (await world.run(world.worker.state("s", { where: "v = 1", limit: 7 }))).map(({ source }) => source),
    /** Has the only leaf replaced by its standby. */
    async failOver() {
      const { incarnation, tree } = await directory();
      const leaf = cellName(incarnation, leavesOf(tree)[0]);
      world.cluster.tamper = ({ name, fromName }) => ([name, fromName].includes(leaf) ? "request" : undefined);
      await world.send({ source: "s10", time: world.now, w: 1 });
    },
  });
}

/** Its leaf has had room for the records of only some sources. */
async function overflowed(settings = {}) {
  const { sourceCharactersMax } = limits;
  const makeRoom = () => void Object.assign(limits, { sourceCharactersMax });
  onTestFinished(makeRoom);
  Object.assign(limits, { sourceCharactersMax: 8000 });
  const world = await start(settings);
  // Forgetting a source stores the records, and merges them.
  for (const prefix of ["t", "u"]) {
    await world.send([...ids, "other"].map((id) => ({ source: prefix + id, time: T, v: 1 })));
    await world.run(world.worker.forgetSource("s", `${prefix}other`));
  }
  expect(await world.recorded()).toBeLessThan(all.length);
  return Object.assign(world, { makeRoom });
}

const all = ["", "t", "u"].flatMap((prefix) => ids.map((id) => prefix + id));
const allSent = [...all, "tother", "uother"].sort();

test("sources that a leaf had no room for stay in the state when its slots move", async () => {
  const world = await overflowed({ region: null, epoch: "100ms" });
  world.makeRoom();
  expect(await world.stated()).toEqual(allSent);
  world.cluster.spreadOverTheWorld();
  for (let count = 0; count < 300 && (await world.leaves()).some(({ id }) => id === 1); count++) {
    const readings = ids.map((source) => ({ source, time: world.now, w: 1 }));
    await world.run(world.worker.send("s", readings, undefined, "oc"));
  }
  expect((await world.leaves()).map(({ id }) => id)).not.toContain(1);
  expect(await world.stated()).toEqual(allSent);
});

test("and when it has been replaced, and has passed on its records", async () => {
  const world = await overflowed();
  world.makeRoom();
  await world.pass(minute);
  await world.failOver();
  world.cluster.tamper = () => undefined;
  await world.pass(2 * hour);
  expect((await world.leaves()).map(({ id }) => id)).not.toContain(1);
  expect(await world.stated()).toEqual(allSent);
});

test("and when it was filled by a release that did not note that", async () => {
  const world = await overflowed();
  const leaf = world.object("cell");
  leaf.restart();
  const records = new Records(leaf.store);
  records.put("sources/index", { ...records.get("sources/index"), overflowed: undefined });
  Object.assign(limits, { sourceCharactersMax: records.get("sources/index").runs[0].characters + 1 });
  expect(await world.stated()).toEqual(allSent);
});

test("the archived sources of an abandoned leaf stay in the state", async () => {
  const world = await start();
  await world.pass(2 * hour);
  await world.failOver();
  await world.run(world.worker.abandon("s", "cell-1"));
  expect([await world.recorded(), await world.stated()]).toEqual([1, ids]);
});
