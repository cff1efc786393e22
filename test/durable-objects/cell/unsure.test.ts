import { describe, expect, onTestFinished, test } from "vitest";
import { changeDirectory } from "../../../cluster/directory/client.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { hour, minute, second, T } from "../../support/world.ts";
import { always, start, valuesIn } from "./stories.ts";

const day = 24 * hour;
const at = (time, source = "a", v = 1) => ({ source, time, v });

/** A stream that has forgotten the identities of one reading of `a`, and of all times up to it. */
async function forgetful(settings = {}) {
  const world = await start(settings);
  await world.send(at(T - minute), "first");
  await world.forget();
  return world;
}

describe("a leaf can tell by itself", () => {
  test.each(["wall", "manual"])("an old file, out of order and twice, on a fresh %s clock", async (clock) => {
    const world = await start({ clock });
    const file = [3, 1, 2].map((days) => at(T - 1000 * days * day));
    const unsure = await world.unsureIn(async () => {
      for (const reading of file) expect(await world.send(reading)).toMatchObject({ accepted: 1 });
      await world.checkpoint();
      expect(await world.send(file)).toMatchObject({ duplicate: 3 });
    });
    expect(unsure).toBe(0);
  });

  test("a recent resend on a manual clock, though another source's clock is years fast", async () => {
    const world = await start({ clock: "manual" });
    await world.send(at(T + 9000 * day, "fast"));
    await world.forget();
    const reading = at(world.now);
    await world.send(reading);
    await world.checkpoint();
    expect(await world.send(reading)).toMatchObject({ duplicate: 1 });
  });

  test("a backlog that is sent in order, across checkpoints and restarts", async () => {
    const world = await forgetful();
    const unsure = await world.unsureIn(async () => {
      for (const hours of [6, 4, 2]) {
        await world.send([at(T - (hours - 1) * hour, "b"), at(T - hours * hour, "b")]);
        await world.checkpoint();
        if (hours === 4) world.object("cell").restart();
      }
    });
    expect([unsure, await world.counts()]).toMatchObject([0, { accepted: 7 }]);
  });
});

describe("an old resend counts once", () => {
  const resends = async (world, key?, region?) => {
    const resend = () => world.run(world.worker.send("s", [at(T - minute)], key, region));
    expect(await world.unsureIn(async () => expect(await resend()).toMatchObject({ accepted: 1 }))).toBe(1);
    expect((await world.counts()).duplicate).toBe(1);
  };

  test.each(["wall", "manual"])("on a %s clock, and its source's record is corrected", async (clock) => {
    const world = await forgetful({ clock });
    await resends(world);
    expect(await world.run(world.worker.sources("s"))).toMatchObject([{ counts: { accepted: 1, duplicate: 1 } }]);
  });

  test("from another region", async () => resends(await forgetful(), undefined, "weur"));

  test("by its key, with dedupe off, where another key counts", async () => {
    const world = await forgetful({ dedupe: false });
    await resends(world, "first");
    await world.send(at(T - minute), "second");
    await world.pass(minute);
    expect(await world.counts()).toMatchObject({ accepted: 2, duplicate: 1 });
  });

  test("by its key, if its receipt has expired before its identity", async () => {
    const world = await start({ dedupe: false }, { identityMs: 2 * hour });
    await world.send(at(T - minute), "first");
    await world.pass(3 * limits.idempotencyMs);
    await resends(world, "first");
  });

  test("after its source is forgotten", async () => {
    const world = await forgetful();
    await world.run(world.worker.forgetSource("s", "a"));
    await resends(world);
  });

  test("and takes nothing off the new record of a source that was forgotten before it was settled", async () => {
    const world = await start();
    const old = [1, 2, 3].map((minutes) => at(T - minutes * minute));
    await world.send(old);
    await world.forget();
    await world.unsureIn(async () => {
      await world.send(old);
      await world.run(world.worker.forgetSource("s", "a"));
      await world.send(at(world.now));
    });
    const [{ counts }] = await world.run(world.worker.sources("s"));
    expect([counts.accepted, await world.counts()]).toMatchObject([1, { accepted: 4, duplicate: 3 }]);
  });

  test("if there was no room for its source's record", async () => {
    const { sourceCharactersMax } = limits;
    onTestFinished(() => void Object.assign(limits, { sourceCharactersMax }));
    Object.assign(limits, { sourceCharactersMax: 1 });
    const world = await start();
    await world.send(at(T - hour, "b"));
    await world.forget();
    await world.send(at(T - minute));
    await world.forget();
    expect(await world.run(world.worker.sources("s"))).toMatchObject([{ id: "b" }]);
    await resends(world);
  });

  test("after a split, though its source was forgotten before", async () => {
    const world = await start({ epoch: "100ms", cellCapacity: 100 });
    const fleet = (time) => Array.from({ length: 40 }, (_, source) => at(time, `s${source}`));
    await world.send(fleet(T));
    await world.forget();
    for (const { source } of fleet(T)) await world.run(world.worker.forgetSource("s", source));
    const others = () => fleet(world.now).map((reading) => ({ ...reading, source: `other-${reading.source}` }));
    for (; (await world.leaves()).length === 1; await world.pass(100)) await world.send(others());
    await world.pass(second);
    expect(await world.unsureIn(() => world.send(fleet(T)))).toBeGreaterThan(1);
    expect(await world.counts()).toMatchObject({ duplicate: 40 });
  });

  test("in its source's count, though the source moves to another leaf before it is settled", async () => {
    const world = await start({ epoch: "100ms", cellCapacity: 100 });
    const fleet = (time, name) => Array.from({ length: 40 }, (_, source) => at(time, `${name}${source}`));
    await world.send(fleet(T, "s"));
    await world.forget();
    const heal = world.lose("request", "readUnsure");
    await world.send(fleet(T, "s"));
    const keepBusy = () => world.send(fleet(world.now, "other")).then(() => world.pass(100));
    while ((await world.leaves()).length === 1) await keepBusy();
    heal();
    while ((await world.counts()).duplicate < 40) await keepBusy();
    const sources = (await world.run(world.worker.sources("s"))).filter(({ id }) => id.startsWith("s"));
    expect(sources.map(({ counts }) => counts.accepted)).toEqual(Array(40).fill(1));
  });

  test("at a leaf that fails over before it is settled, and its source's record is corrected", async () => {
    const world = await forgetful({ region: "oc" });
    world.cluster.spreadOverTheWorld();
    const heal = world.lose("request", "readUnsure");
    await world.send(at(T - minute));
    world.cluster.unreachable.add(world.object("cell").name);
    await world.send(at(world.now, "b"));
    world.cluster.unreachable.clear();
    await world.pass(minute);
    heal();
    await world.pass(5 * minute);
    const [source] = await world.run(world.worker.sources("s"));
    expect(source).toMatchObject({ id: "a", counts: { accepted: 1, duplicate: 1 } });
  });

  test("at a successor, which settles it when the old leaf is back", async () => {
    const world = await forgetful({ region: "oc" });
    world.cluster.spreadOverTheWorld();
    world.cluster.unreachable.add(world.object("cell").name);
    expect(await world.send(at(T - minute))).toMatchObject({ accepted: 1 });
    await world.pass(minute);
    expect(await world.counts()).toMatchObject({ accepted: 1, duplicate: 0 });
    world.cluster.unreachable.clear();
    await world.pass(3 * minute);
    expect(await world.counts()).toMatchObject({ accepted: 1, duplicate: 1 });
  });
});

describe("unsure readings", () => {
  test("are nowhere until they are settled, and then count and are delivered once", async () => {
    const world = await forgetful();
    const socket = await world.subscribe({ sql: "SELECT * FROM s" });
    const straggler = at(T - hour, "a", 5);
    const heal = world.lose("request", "readUnsure");
    await world.send([straggler, at(world.now, "a", 7)]);
    await world.send(straggler);
    await world.pass(second);
    world.object("cell").restart();
    const { through, unsure } = await world.ask("cut");
    expect(unsure).toEqual({ span: { from: T - hour, to: T - hour + 1 }, last: through });
    expect(valuesIn((await world.ask("readLog", { after: 0, through, span: always })).bytes)).toEqual([1, 7]);
    expect([socket.readings.length, await world.counts()]).toMatchObject([1, { accepted: 2, duplicate: 0 }]);
    expect(await world.run(world.worker.sources("s"))).toMatchObject([{ counts: { accepted: 2, duplicate: 0 } }]);
    heal();
    await world.pass(10 * minute);
    expect([socket.readings.length, await world.counts()]).toMatchObject([2, { accepted: 3, duplicate: 1 }]);
    expect(await world.results()).toMatchObject([{ complete: true, rows: [{ n: 2, total: 6 }] }]);
  });

  test("are settled only by the latest round, even after a restart, and by one call of it", async () => {
    const world = await forgetful();
    world.lose("request", "ship");
    for (const hours of [1, 2]) await world.send(at(T - hours * hour));
    const { batches } = await world.ask("readUnsure", { last: 100 });
    const settle = async (round, { id }) =>
      (await world.ask("settle", { round, batches: [{ id, known: Uint8Array.of(0) }] })).settled;
    for (const round of [
      [1, 9],
      [2, 1],
    ])
      expect(await world.ask("cut", { round })).toMatchObject({ superseded: false });
    world.object("cell").restart();
    expect(await world.ask("cut", { round: [1, 10] })).toMatchObject({ superseded: true });
    expect(await settle([1, 9], batches[0])).toBe(false);
    expect([await settle([2, 1], batches[0]), await settle([2, 1], batches[0])]).toEqual([true, true]);
    expect(await settle([2, 1], batches[1])).toBe(false);
    expect(await world.ask("cut")).toMatchObject({ through: 4, unsure: { span: { from: T - 2 * hour } } });
  });

  test("hold up a seal", async () => {
    const world = await forgetful({ clock: "manual" });
    const heal = world.lose("request", "readUnsure");
    await world.send(at(T - hour));
    await expect(world.seal(T)).rejects.toMatchObject({ status: 503 });
    heal();
    await world.seal(T);
    expect(await world.results()).toMatchObject([{ revision: 1, complete: true, rows: [{ n: 2 }] }]);
  });

  test("include those before a deletion's floor, unless they were stamped on arrival", async () => {
    const world = await start();
    await world.send(at(T));
    const { incarnation } = await world.directory();
    await world.run(changeDirectory(world.cluster.worker(), incarnation, () => ({ deletedBefore: T + hour })));
    expect(await world.unsureIn(() => world.send(at(T)))).toBe(1);
    expect(await world.unsureIn(() => world.send({ v: 1 }))).toBe(0);
  });
});

describe("a reading is kept out", () => {
  test.each(["lateness", "readingRetention"])("by a %s, and counts once that is lifted", async (setting) => {
    const world = await start({ [setting]: "1d" });
    const problems = [{ code: "late", message: expect.stringContaining(`${setting} is 1d`) }];
    expect(await world.send([at(T - 2 * day), at(T - hour)])).toMatchObject({ accepted: 1, late: 1, problems });
    await world.forget();
    expect(await world.settings({ [setting]: null })).toMatchObject({ warnings: [] });
    await world.send([at(T - 2 * day), at(T - hour)]);
    await world.pass(minute);
    expect(await world.counts()).toMatchObject({ accepted: 2, duplicate: 1 });
  });

  test("by a seal, on a manual clock only", async () => {
    const world = await start({ clock: "manual" });
    await world.seal(T - day);
    expect(await world.send(at(T - 2 * day))).toMatchObject({ late: 1 });
    await world.settings({ clock: "wall" });
    expect(await world.send(at(T - 2 * day))).toMatchObject({ accepted: 1 });
  });

  test("by notBefore, on the wall clock only", async () => {
    const world = await start();
    const old = at("1999-01-01T00:00:00Z");
    expect(await world.send(old)).toMatchObject({ rejected: 1, problems: [{ code: "unset_clock" }] });
    await world.settings({ notBefore: "1990-01-01" });
    expect(await world.send(old)).toMatchObject({ accepted: 1 });
    await world.settings({ clock: "manual" });
    expect(await world.send(at("1970-01-02T00:00:00Z"))).toMatchObject({ accepted: 1 });
  });
});
