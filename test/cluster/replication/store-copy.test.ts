import fc from "fast-check";
import { expect, test } from "vitest";
import { applyPieces, StoreCopy, trackChanges } from "../../../cluster/replication/store-copy.ts";
import { sortable, under } from "../../../runtime/storage/keys.ts";
import { MemoryStore } from "../../../sim/platform/memory-store.ts";

const contents = (store) => store.keys(under("")).map((key) => [key, ...store.get(key)]);

const key = fc.oneof(
  fc.constantFrom("a", "a/b", "m", "z"),
  fc.nat(6).map((index) => `log/${sortable(index)}`),
);
const write = fc.oneof(
  fc.tuple(key, fc.nat(255)).map(
    ([name, byte]) =>
      (store) =>
        store.put(name, Uint8Array.of(byte)),
  ),
  fc.tuple(key, key).map((ends) => (store) => store.delete({ from: ends.toSorted()[0], to: `${ends.toSorted()[1]}!` })),
);
const round = fc.record({ before: fc.array(write), inFlight: fc.array(write), accepted: fc.boolean() });

test("a copy equals its source as it was when the last accepted piece was read, whatever is written or lost", () => {
  fc.assert(
    fc.property(fc.array(round), (rounds) => {
      const [source, oneByOne, batched] = [new MemoryStore(), new MemoryStore(), new MemoryStore()];
      const copy = new StoreCopy({ ranges: [under("")] });
      const tracked = trackChanges(source, (range) => copy.note(range));
      const pieces = [];
      for (const { before, inFlight, accepted } of rounds) {
        for (const change of before) change(tracked);
        const [{ ranges }, expected] = [copy.read(source), contents(source)];
        for (const change of inFlight) change(tracked);
        copy.settle(accepted);
        if (!accepted) continue;
        pieces.push(ranges);
        applyPieces(oneByOne, [ranges]);
        expect(contents(oneByOne)).toEqual(expected);
      }
      applyPieces(batched, pieces.toReversed());
      expect(contents(batched)).toEqual(contents(oneByOne));
    }),
  );
});

test("a large store takes several pieces, and a row that changes after it was sent is sent again", () => {
  const [source, target] = [new MemoryStore(), new MemoryStore()];
  for (let index = 0; index < 5000; index++) source.put(`log/${sortable(index)}`, Uint8Array.of(1));
  const copy = new StoreCopy({ ranges: [under("")] });
  const sendPiece = () => {
    const { ranges, final } = copy.read(source);
    applyPieces(target, [ranges]);
    copy.settle(true);
    return final;
  };
  expect(sendPiece()).toBe(false);
  trackChanges(source, (range) => copy.note(range)).put(`log/${sortable(0)}`, Uint8Array.of(2));
  expect(sendPiece()).toBe(true);
  expect(contents(target)).toEqual(contents(source));
});
