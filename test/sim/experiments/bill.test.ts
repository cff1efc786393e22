import { expect, test } from "vitest";
import { count } from "../../../sim/experiments/bill.ts";

test("a fleet of many sources costs few more rows than its log, which is two for a request", async () => {
  const { rowsWritten, workerRequests } = await count({ sources: 10_000, timed: true }, 4000);
  expect(rowsWritten / workerRequests).toBeLessThan(3.1);
});
