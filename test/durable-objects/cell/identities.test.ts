import { expect, test, vi } from "vitest";
import { Identities } from "../../../durable-objects/cell/dedupe/identities.ts";
import { IdentityList } from "../../../durable-objects/cell/dedupe/identity-list.ts";
import { Records } from "../../../runtime/storage/records.ts";
import { MemoryStore } from "../../../sim/platform/memory-store.ts";
import { Random } from "../../../sim/platform/random.ts";

const timesOf = {
  rising: (step, random) => step + random.between(-300, 0),
  scattered: (_, random) => random.between(-50_000, 50_000),
  "all equal": () => 7,
};

test.each(Object.keys(timesOf))("identities agree with a plain set, for times that are %s", (shape) => {
  const random = new Random(1);
  const records = new Records(new MemoryStore());
  let identities = new Identities(records);
  const twin = new Set();
  const tried = [];
  let keepFrom = Number.NEGATIVE_INFINITY;
  let repeats = 0;

  for (let step = 0; step < 40_000; step++) {
    // Few high words, so that they often tie.
    const fresh = [timesOf[shape](step, random), random.between(0, 255) * 0x01010101, random.between(0, 2 ** 32 - 1)];
    const [time, high, low] = step > 0 && random.chance(0.3) ? random.pick(tried) : fresh;
    tried.push([time, high, low]);
    if (time < keepFrom) continue;
    const list = new IdentityList();
    list.push(time, high, low);
    const key = `${time} ${high} ${low}`;
    if (identities.has(list, 0) !== twin.has(key)) expect.fail(`Wrong about ${key} at step ${step}.`);
    repeats += Number(twin.has(key));
    identities.add(list, 0);
    twin.add(key);
    if (random.chance(0.001)) {
      if (shape !== "all equal") keepFrom = step - 30_000;
      identities.flush(keepFrom);
      if (random.chance(0.5)) identities = new Identities(records);
    }
  }
  expect(repeats).toBeGreaterThan(5000);
});

test("new readings at scattered times are seldom looked for in storage, however many pages there are", () => {
  const random = new Random(2);
  const store = new MemoryStore();
  const identities = new Identities(new Records(store));
  const word = () => random.between(0, 2 ** 32 - 1);
  const addMany = (count) => {
    const list = new IdentityList();
    for (let index = 0; index < count; index++) list.push(random.between(0, 1000), word(), word());
    for (let index = 0; index < count; index++) identities.add(list, index);
  };
  for (const count of [200_000, 1, 1000]) {
    addMany(count);
    identities.flush(0);
  }
  const reads = [vi.spyOn(store, "get"), vi.spyOn(store, "keys")];
  addMany(10_000);
  expect(reads.flatMap(({ mock }) => mock.calls).length).toBeLessThan(100);
});
