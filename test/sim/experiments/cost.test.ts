import { expect, test } from "vitest";
import { readUsage } from "../../../control/reports/usage.ts";
import { hour, second, T, World } from "../../support/world.ts";

const freePlan = { requests: 100_000, rowsWritten: 100_000 };
const day = 24 * hour;
/** By then results and panes are dropped as fast as they are made. */
const warmMs = 1.5 * hour;
/** What is counted, and scaled to a day. COST_HOURS=24 counts a whole one. */
const countedMs = Number(process.env.COST_HOURS ?? 3) * hour;

test("one sensor every 10 s with a token of its own and one query fits a day of the free plan, and then costs nothing", async () => {
  // A short retention, so that the day also pays for dropping results.
  const world = await World.start({ sql: "SELECT source, AVG(v) FROM s GROUP BY source WINDOW 1m", retention: "1h" });
  const credential = await world.run(world.worker.issueToken({ write: ["s"] }));
  const report = async (from, to) => {
    for (let time = from; time < to; time += 10 * second) {
      await world.until(time);
      await world.run(world.worker.admit(credential));
      await world.send({ source: "attic", time, v: 20 });
    }
    return [world.cluster.requests, world.cluster.rowsWritten];
  };
  const before = await report(T, T + warmMs);
  const after = await report(T + warmMs, T + warmMs + countedMs);
  const [requests, rowsWritten] = after.map((count, index) => Math.round(((count - before[index]) * day) / countedMs));
  console.log(`A day of one sensor: ${requests} requests, ${rowsWritten} rows written.`);
  expect(requests).toBeLessThan(freePlan.requests);
  expect(rowsWritten).toBeLessThan(freePlan.rowsWritten);

  const { streams, shared } = await world.run(readUsage(world.cluster.worker(), null));
  const days = [...streams, shared].flatMap((total) => Object.values(total.days));
  for (const key of ["requests", "rowsWritten"]) {
    const error = days.reduce((sum, work) => sum + work[key], 0) / world.cluster[key] - 1;
    console.log(`Usage reports ${key} to within ${(100 * error).toFixed(1)}%.`);
    expect(Math.abs(error)).toBeLessThan(0.06);
  }

  await world.pass(3 * hour);
  const idle = { requests: world.cluster.requests, rowsWritten: world.cluster.rowsWritten };
  await world.pass(30 * day);
  expect(world.cluster).toMatchObject(idle);
}, 300_000);
