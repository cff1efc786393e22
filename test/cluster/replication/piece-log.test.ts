import { expect, test } from "vitest";
import { PieceLog } from "../../../cluster/replication/piece-log.ts";
import { under } from "../../../runtime/storage/keys.ts";
import { Records } from "../../../runtime/storage/records.ts";
import { MemoryStore } from "../../../sim/platform/memory-store.ts";
import { Random } from "../../../sim/platform/random.ts";

test("after any pieces and restarts, a takeover finds the store as it was at the last final piece", () => {
  for (let seed = 1; seed <= 100; seed++) {
    const random = new Random(seed);
    const [store, records] = [new MemoryStore(), new Records(new MemoryStore())];
    const open = () => new PieceLog(store, records, 4);
    const written = new Map();
    let [log, expected] = [open(), new Map()];
    for (let index = 1, count = random.between(1, 30); index <= count; index++) {
      const [key, final] = [random.pick(["a", "b", "c"]), random.chance(0.8)];
      const rows = random.chance(0.3) ? [] : [[key, Uint8Array.of(index)]];
      if (rows.length > 0) written.set(key, index);
      else written.delete(key);
      if (final) expected = new Map(written);
      const ranges = [{ from: key, to: `${key}!`, rows }];
      log.append({ id: String(index), after: log.head, ranges, final, copying: false }, null);
      if (random.chance(0.5)) log = open();
      expect(log.head).toBe(String(index));
    }
    log.close();
    expect(new Map(store.keys(under("")).map((key) => [key, store.get(key)[0]]))).toEqual(expected);
    expect(records.keys(under(""))).toEqual([]);
  }
});
