import { Hono } from "hono";
import { readHealth } from "../../control/reports/health.ts";
import { readUsage, type Total } from "../../control/reports/usage.ts";
import { prometheusText, prometheusType } from "../../core/export/prometheus.ts";
import { formatTime } from "../../core/protocol/time.ts";
import { dayMs, recentDays } from "../../core/usage/days.ts";
import { monthlyEstimate, prices } from "../../core/usage/estimate.ts";
import { validate } from "../http/body.ts";
import { callerOf, type Edge, nonEmptyParameters } from "../http/context.ts";
import { usageParameters } from "../http/schemas.ts";
import { metricFamilies } from "./metrics.ts";

const notCounted = ["Worker requests and CPU time", "object duration", "rows read", "the plan's fee and allowances"];

export const operationRoutes = new Hono<Edge>()
  .get("/metrics", async (context) => {
    const text = prometheusText(metricFamilies(await readHealth(callerOf(context))));
    return context.body(text, 200, { "content-type": prometheusType });
  })

  .get("/v1/usage", async (context) => {
    const { after = null } = validate(usageParameters, nonEmptyParameters(context), "invalid_parameter");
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
  });

function summaryOf(total: Total, now: number) {
  return {
    days: recentDays(total.days, now).map(([day, { requests, rowsWritten }]) => ({
      date: formatTime(day * dayMs).slice(0, 10),
      requests: Math.round(requests),
      rowsWritten,
    })),
    bytesStored: total.bytesStored,
    monthlyEstimate: monthlyEstimate(total, total.createdAt, now),
    complete: total.complete,
  };
}
