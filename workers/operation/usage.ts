import { z } from "@hono/zod-openapi";
import { readUsage, type Total } from "../../control/reports/usage.ts";
import { namePattern } from "../../core/protocol/names.ts";
import { named, nextCursor, orNull, strings } from "../../core/protocol/schemas/common.ts";
import { dayMs, formatTime } from "../../core/protocol/time.ts";
import { recentDays } from "../../core/usage/days.ts";
import { monthlyEstimate, prices } from "../../core/usage/estimate.ts";
import { callerOf } from "../http/context.ts";
import { pageCursor } from "../http/request-schemas.ts";
import { Routes } from "../http/routes.ts";

const notCounted = ["Worker requests and CPU time", "object duration", "rows read", "the plan's fee and allowances"];

const work = { requests: z.int(), rowsWritten: z.int(), bucketWrites: z.int(), bucketReads: z.int() };

const UsageTotal = named("UsageTotal", {
  days: z
    .array(z.object({ ...work, date: z.string().meta({ format: "date" }) }))
    .describe("By UTC date, oldest first."),
  bytesStored: z.int(),
  bucketBytes: z.int(),
  monthlyEstimate: z.object({ ...work, cost: z.number() }),
  complete: z.boolean().describe("False if some object did not answer."),
});

const Usage = named("Usage", {
  streams: z.array(z.object({ ...UsageTotal.shape, name: z.string() })),
  shared: orNull(UsageTotal).describe("What serves no one stream. Only the first page has it."),
  prices: z.object({
    asOf: z.string(),
    currency: z.string(),
    perMillionRequests: z.number(),
    perMillionRowsWritten: z.number(),
    perGigabyteMonth: z.number(),
    perMillionBucketWrites: z.number(),
    perMillionBucketReads: z.number(),
    perBucketGigabyteMonth: z.number(),
  }),
  notCounted: strings,
  next: nextCursor,
});

export const usageRoutes = new Routes();

usageRoutes.add("getUsage", "GET /v1/usage", {
  summary: "Each stream's daily work, its bytes, and a monthly estimate",
  query: z.object({ after: pageCursor(namePattern).optional() }),
  replies: { 200: Usage },
  async handle(context, input) {
    const { after = null } = input.parameters();
    const caller = callerOf(context);
    const { streams, shared, next } = await readUsage(caller, after);
    const now = caller.now();
    return context.json({
      streams: streams.map((stream) => ({ name: stream.name, ...summaryOf(stream, now) })),
      shared: shared && summaryOf(shared, now),
      prices,
      notCounted,
      next,
    });
  },
});

function summaryOf(total: Total, now: number) {
  return {
    days: recentDays(total.days, now).map(([day, { requests, ...others }]) => ({
      date: formatTime(day * dayMs).slice(0, 10),
      requests: Math.round(requests),
      ...others,
    })),
    bytesStored: total.bytesStored,
    bucketBytes: total.bucketBytes,
    monthlyEstimate: monthlyEstimate(total, total.createdAt, now),
    complete: total.complete,
  };
}
