import { expect, test } from "vitest";
import { count } from "../../sim/experiments/bill.ts";

test("a fleet of many sources costs few more rows than its log, which is two for a request", async () => {
  // Long enough for three checkpoints. Whether the source records of just two are merged is down to chance.
  const { rowsWritten, workerRequests } = await count({ sources: 10_000, timed: true }, 8000);
  expect(rowsWritten / workerRequests).toBeLessThan(2.85);
});
