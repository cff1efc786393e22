import { expect, test } from "vitest";
import { FilterSync } from "../../../durable-objects/gateway/upstream/filter-sync.ts";

test("a gateway makes the cover of an older stored filter anew, and offers it to the partitions that it now reaches", () => {
  const filter = { sql: "SELECT * FROM s WHERE id = '7'", cover: [[{ field: "id", spans: ["7"] }]] };
  const records = {
    keys: () => ["filter/stream/view"],
    get: (key) => (key === "filter/stream/view" ? { filter, state: "added" } : undefined),
  };
  const [numbers, texts] = [1, 2].map((id) => ({ part: [{ id, host: "weur" }] }));
  const space = { cut: { field: "id", at: "" }, below: numbers, above: texts };
  const filters = new FilterSync({ name: "gateway" }, records, "stream");
  const renewed = { ...filter, cover: [[{ field: "id", spans: [7, "7"] }]], version: 2 };
  for (const matcher of [1, 2]) expect(filters.wholeFor(space, matcher).added).toEqual([["view", renewed]]);
});
