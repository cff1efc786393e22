import { expect, test } from "vitest";
import { Scan } from "../../../cluster/archive/scan.ts";
import { idOf } from "../../../core/protocol/names.ts";
import { World } from "../../support/world.ts";

const span = { from: 0, to: 10 };
const budget = { readings: Infinity, steps: Infinity };
const quiet = (through) => ({ ok: true, through, unsure: null });
const settled = (through) => ({ ...quiet(through), settledLately: true });
const unsure = { ok: true, through: 1, unsure: { span, last: 1 } };
const away = { ok: false, code: "unreachable" };

/**
 * Opens a scan whose leaves answer one cut after another so. Its first directory has `known` of them, and what it waits
 * for is settled.
 */
async function open(answers, known = answers.length) {
  const world = await World.start({ sql: "" });
  const real = await world.run(world.worker.directory("s"));
  const cells = answers.map((_, index) => ({
    ...real.tree.cells[0],
    id: index + 1,
    deposed: { time: 0, rejoined: true },
  }));
  const directoryOf = (count) => ({ ...real, tree: { ...real.tree, cells: cells.slice(0, count) } });
  let cut;
  const call = async (role, name, method, request) => {
    if (role === "directory") return { ok: true, held: { value: directoryOf(answers.length) } };
    if (method === "cut") return answers[idOf(name) - 1].shift();
    cut = request.cut;
    return { ok: true, settled: true, plan: { span, segments: [], logs: [], cut } };
  };
  const caller = Object.create(world.cluster.worker(), { call: { value: call } });
  const scan = await world.run(Scan.open(caller, directoryOf(known), span, { budget }));
  await world.run(scan.readings({ order: "asc" })[Symbol.asyncIterator]().next());
  return { complete: scan.complete, cut };
}

test("one cut is enough if no leaf has lately settled readings", async () => {
  expect(await open([[quiet(1)], [quiet(2)]])).toEqual({ complete: true, cut: { 1: 1, 2: 2 } });
});

test("readings that become unsure while a scan waits came after it, and leave it complete", async () => {
  expect(
    (
      await open([
        [unsure, settled(2)],
        [quiet(0), unsure],
      ])
    ).complete,
  ).toBe(true);
});

test("but those of a leaf that missed its first cut may be older", async () => {
  expect(
    (
      await open([
        [unsure, settled(2)],
        [away, unsure],
      ])
    ).complete,
  ).toBe(false);
  expect(
    (
      await open([
        [unsure, settled(2)],
        [away, quiet(2)],
      ])
    ).complete,
  ).toBe(true);
});

test("a reading that was settled as a duplicate is found at a leaf that answered too early, or is new", async () => {
  const whole = { complete: true, cut: { 1: 2, 2: 5 } };
  expect(
    await open([
      [settled(2), settled(2)],
      [quiet(0), settled(5)],
    ]),
  ).toEqual(whole);
  expect(await open([[unsure, settled(2)], [settled(5)]], 1)).toEqual(whole);
});
