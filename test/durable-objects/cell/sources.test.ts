import { expect, test } from "vitest";
import { compareSourceRecords, mergeSourceRecords } from "../../../core/protocol/data/sources.ts";
import { SourcePages } from "../../../durable-objects/cell/sources/source-pages.ts";
import { Records } from "../../../runtime/storage/records.ts";
import { MemoryStore } from "../../../sim/platform/memory-store.ts";
import { Random } from "../../../sim/platform/random.ts";

test("source pages agree with a plain map, through changes, compactions and removals", () => {
  const random = new Random(1);
  const store = new MemoryStore();
  const pages = new SourcePages(new Records(store));
  const twin = new Map();
  for (let step = 1; step <= 300; step++) {
    const changes = Array.from({ length: random.pick([1, 20, 400]) }, () => ({
      id: `${random.pick(["", "é", "__proto__"])}${random.between(0, 900)}`,
      slot: random.between(0, 1),
      lastSeen: step,
      lastReading: { time: random.between(0, 50), fields: [["step", step]] },
      counts: { accepted: 1, duplicate: 0, late: step % 2, rejected: 0 },
      lastProblem: null,
    }));
    pages.append(changes);
    for (const change of changes)
      twin.set(`${change.id} ${change.slot}`, mergeSourceRecords(twin.get(`${change.id} ${change.slot}`), change));
    if (step % 110 === 0) {
      pages.compact(({ slot }) => slot === 0);
      for (const [key, { slot }] of twin) if (slot !== 0) twin.delete(key);
    }
    if (step % 30 !== 0) continue;
    const from = random.pick(["", "5", "__proto__42"]);
    const read = [...pages.read(from)];
    expect(JSON.stringify(read)).toBe(
      JSON.stringify([...twin.values()].filter(({ id }) => id >= from).sort(compareSourceRecords)),
    );
  }
  expect(store.size).toBeLessThan(80);
});

test("compacted source pages stay within twice their records, however often each is written again", () => {
  const store = new MemoryStore();
  const pages = new SourcePages(new Records(store));
  const counts = { accepted: 1, duplicate: 0, late: 0, rejected: 0 };
  const sizes = Array.from({ length: 5 }, () => {
    const record = { slot: 0, lastSeen: 1, lastReading: null, counts, lastProblem: null };
    pages.append(Array.from({ length: 3000 }, (_, index) => ({ id: `s${index}`, ...record })));
    pages.tidy();
    return store.bytes;
  });
  expect(Math.max(...sizes)).toBeLessThan(2.1 * sizes[0]);
  expect([...pages.read("s999")]).toMatchObject([{ id: "s999", counts: { accepted: 5 } }]);
});
