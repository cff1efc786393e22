import { expect, test } from "vitest";
import { Cache, cacheBytesMax } from "../../runtime/cache/cache.ts";

test("caches share one budget, and the entry that was used longest ago leaves first", () => {
  const [one, other] = [new Cache(), new Cache()];
  one.set("a", 1, 0.4 * cacheBytesMax);
  one.set("b", 2, 0.4 * cacheBytesMax);
  one.get("a");
  other.set("a", 3, 0.4 * cacheBytesMax);
  expect([one.get("a"), one.get("b"), other.get("a")]).toEqual([1, undefined, 3]);
  expect(Cache.bytes).toBeLessThanOrEqual(cacheBytesMax);

  other.set("a", 4, cacheBytesMax + 1);
  expect([one.get("a"), other.get("a")]).toEqual([1, undefined]);
  one.clear();
  expect(one.get("a")).toBeUndefined();
});
