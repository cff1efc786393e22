import { dayMs, dayOf, recentDays, type Usage, type Work } from "./days.ts";

/** Cloudflare's list prices for Durable Objects on the paid plan. */
export const prices = {
  asOf: "2026-12",
  currency: "USD",
  perMillionRequests: 0.15,
  perMillionRowsWritten: 1,
  perGigabyteMonth: 0.2,
} as const;

const monthMs = 30 * dayMs;
const daysAveraged = 7;
/** A stream's first seconds are averaged over at least this long, so that they are not taken for its usual rate. */
const spanMsMin = 3_600_000;

export interface Estimate extends Work {
  cost: number;
}

/** The cost of thirty days at the rate of the last seven (or since counting began), before a plan's free allowance. */
export function monthlyEstimate({ days, bytesStored }: Usage, createdAt: number, now: number): Estimate {
  const known = recentDays(days, now);
  const firstDay = Math.max(known[0]?.[0] ?? 0, dayOf(now) - daysAveraged + 1);
  const since = dayOf(createdAt) === firstDay ? createdAt : firstDay * dayMs;
  const averaged = known.filter(([day]) => day >= firstDay);
  const monthly = (key: keyof Work) =>
    Math.round((averaged.reduce((sum, [, work]) => sum + work[key], 0) * monthMs) / Math.max(spanMsMin, now - since));
  const [requests, rowsWritten] = [monthly("requests"), monthly("rowsWritten")];
  const cost =
    (requests * prices.perMillionRequests + rowsWritten * prices.perMillionRowsWritten) / 1e6 +
    (bytesStored * prices.perGigabyteMonth) / 1e9;
  return { requests, rowsWritten, cost: Number(cost.toFixed(4)) };
}
