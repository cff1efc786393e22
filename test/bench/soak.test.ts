import { execFileSync } from "node:child_process";
import { buildSync } from "esbuild";
import { expect, test } from "vitest";
import { heapByRole } from "../../bench/soak/heap.ts";
import { judgeLevels } from "../../bench/soak/levels.ts";
import { compare } from "../../bench/soak/listeners.ts";
import { roles } from "../../durable-objects/roles.ts";
import { Random } from "../../sim/platform/random.ts";
import { root } from "../support/fixtures.ts";

const everyRole = (megabytes) => Object.fromEntries(Object.keys(roles).map((role) => [role, megabytes]));
const inBytes = (megabytes) => Object.fromEntries(Object.entries(megabytes).map(([key, value]) => [key, value * 1e6]));

/** The lines missed by a soak of 20 minutes in which everything takes 1 MB, except where `at` overrides a minute. */
function missed(at) {
  const samples = Array.from({ length: 20 }, (_, minute) => {
    const { heap, stored, claimed = 1 } = at(minute);
    return {
      atMs: minute * 60_000 + 52_000,
      heap: inBytes({ ...everyRole(1), caches: 1, rest: 1, ...heap }),
      stored: inBytes({ ...everyRole(1), ...stored }),
      cacheBytes: claimed * 1e6,
    };
  });
  const lines = judgeLevels(samples, 155_000);
  expect(lines.map(({ met }) => met)).not.toContain(undefined);
  return lines.filter(({ met }) => !met).map(({ cells }) => cells[0].split(",")[0]);
}

test.each(Object.keys(roles))("the soak finds a leak in the heap or the storage of the role %s", (role) => {
  const leaking = (minute) => ({ [role]: 1 + 0.03 * minute });
  expect(missed((minute) => ({ heap: leaking(minute) }))).toEqual([`${role} heap`]);
  expect(missed((minute) => ({ stored: leaking(minute) }))).toEqual([`${role} storage`]);
});

test("one low sample does not excuse a leak", () => {
  const gateway = (minute) => (minute === 17 ? 1 : 1 + 0.5 * minute);
  expect(missed((minute) => ({ heap: { gateway: gateway(minute) } }))).toEqual(["gateway heap"]);
});

test("noise as wide as the cells' own seldom fails, and seldom hides a leak of 0.15 MB a minute", () => {
  const random = new Random(1);
  const failures = (perMinute) =>
    Array.from({ length: 200 }, () =>
      missed((minute) => ({ heap: { cell: 0.6 + 0.7 * random.next() + perMinute * minute } })),
    ).flat().length;
  expect(failures(0)).toBeLessThanOrEqual(2);
  expect(failures(0.15)).toBeGreaterThanOrEqual(198);
});

test("the soak accepts a sawtooth as level, but not wild samples or a measure that finds nothing", () => {
  expect(missed((minute) => ({ stored: { cell: 2.7 + 0.2 * (minute % 5) } }))).toEqual([]);
  expect(missed((minute) => ({ heap: { matcher: 1 + ((minute * 7) % 11) } }))).toEqual(["matcher heap"]);
  expect(missed(() => ({ heap: { rendezvous: 0 } }))).toEqual(["rendezvous heap"]);
});

test("a cache that is filling is no leak and excuses none, and must count what it holds", () => {
  const filling = (minute, heap) => ({ heap: { caches: 1.5 * minute, ...heap }, claimed: 1.2 * minute });
  expect(missed(filling)).toEqual([]);
  expect(missed((minute) => filling(minute, { rendezvous: 1 + 0.03 * minute }))).toEqual(["rendezvous heap"]);
  expect(missed((minute) => ({ heap: { caches: minute }, claimed: 1 }))).toEqual(["caches at their peak"]);
  expect(missed((minute) => ({ heap: { caches: 2 * minute }, claimed: 2 * minute }))).toEqual(["caches at their peak"]);
});

test("a heap snapshot tells what a role has cached from what it holds itself", () => {
  const contents = `
    import { getHeapSnapshot } from "node:v8";
    import { Cache } from "./runtime/cache/cache.ts";
    class Rendezvous { cache = new Cache(); own = []; }
    const list = () => new Array(125_000).fill(0.5);
    const role = (globalThis.role = new Rendezvous());
    for (const key of "abc") role.cache.set(key, { list: list() }, 1e6);
    role.own.push(list());
    new Cache().set("of an object that has gone", list(), 1e6);
    getHeapSnapshot().pipe(process.stdout);`;
  const built = buildSync({ stdin: { contents, resolveDir: root }, bundle: true, write: false, platform: "node" });
  const options = { input: built.outputFiles[0].text, encoding: "utf8", maxBuffer: 2 ** 28 };
  const { rendezvous, caches } = heapByRole(execFileSync(process.execPath, options));
  expect([rendezvous, caches].map((bytes) => (bytes / 1e6).toFixed(1))).toEqual(["1.0", "4.0"]);
});

test("the soak counts what is missed, repeated and stray", () => {
  expect(compare([1, 2, 3], [1, 1, 3, 9])).toEqual({ due: 3, missed: 1, extra: 2 });
});
