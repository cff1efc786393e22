import { dayMs } from "../protocol/time.ts";
import { dayOf, recentDays, type Usage, type Work, workOf } from "./days.ts";

/** Cloudflare's list prices for Durable Objects on the paid plan, and for R2. */
export const prices = {
  asOf: "2026-12",
  currency: "USD",
  perMillionRequests: 0.15,
  perMillionRowsWritten: 1,
  perGigabyteMonth: 0.2,
  perMillionBucketWrites: 4.5,
  perMillionBucketReads: 0.36,
  perBucketGigabyteMonth: 0.015,
} as const;

const monthMs = 30 * dayMs;
const daysAveraged = 7;
/** A stream's first seconds are averaged over at least this long, so that they are not taken for its usual rate. */
const spanMsMin = 3_600_000;

export interface Estimate extends Work {
  cost: number;
}

/** The cost of thirty days at the rate of the last seven (or since counting began), before a plan's free allowance. */
export function monthlyEstimate({ days, bytesStored, bucketBytes }: Usage, createdAt: number, now: number): Estimate {
  const known = recentDays(days, now);
  const firstDay = Math.max(known[0]?.[0] ?? 0, dayOf(now) - daysAveraged + 1);
  const since = dayOf(createdAt) === firstDay ? createdAt : firstDay * dayMs;
  const averaged = known.filter(([day]) => day >= firstDay);
  const monthly = (key: keyof Work) =>
    Math.round((averaged.reduce((sum, [, work]) => sum + work[key], 0) * monthMs) / Math.max(spanMsMin, now - since));
  const work = workOf(monthly);
  const forWork =
    work.requests * prices.perMillionRequests +
    work.rowsWritten * prices.perMillionRowsWritten +
    work.bucketWrites * prices.perMillionBucketWrites +
    work.bucketReads * prices.perMillionBucketReads;
  const forStorage = bytesStored * prices.perGigabyteMonth + bucketBytes * prices.perBucketGigabyteMonth;
  return { ...work, cost: Number((forWork / 1e6 + forStorage / 1e9).toFixed(4)) };
}
