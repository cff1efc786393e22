import { expect, test } from "vitest";
import { Scan } from "../../../cluster/archive/scan.ts";
import { idOf } from "../../../core/protocol/names.ts";
import { World } from "../../support/world.ts";

const span = { from: 0, to: 10 };
const budget = { readings: Infinity, steps: Infinity };
const unsure = { ok: true, through: 1, unsure: { span, last: 1 } };
const settled = { ok: true, through: 2, unsure: null };
const away = { ok: false, code: "unreachable" };

/** Whether a scan is complete if two deposed leaves answer its two cuts so, and what it waits for is settled. */
async function isComplete(...answers) {
  const world = await World.start({ sql: "" });
  const directory = await world.run(world.worker.directory("s"));
  const cells = [1, 2].map((id) => ({ ...directory.tree.cells[0], id, deposed: { time: 0 } }));
  const call = async (_role, name, method) =>
    method === "cut" ? answers[idOf(name) - 1].shift() : { ok: true, settled: true };
  const caller = Object.create(world.cluster.worker(), { call: { value: call } });
  const scan = await world.run(
    Scan.open(caller, { ...directory, tree: { ...directory.tree, cells } }, span, { budget }),
  );
  return scan.complete;
}

test("readings that become unsure while a scan waits came after it, and leave it complete", async () => {
  expect(await isComplete([unsure, settled], [settled, unsure])).toBe(true);
});

test("but those of a leaf that missed its first cut may be older", async () => {
  expect(await isComplete([unsure, settled], [away, unsure])).toBe(false);
  expect(await isComplete([unsure, settled], [away, settled])).toBe(true);
});
