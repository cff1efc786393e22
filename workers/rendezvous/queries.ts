import { z } from "@hono/zod-openapi";
import { textOf, zoneOf } from "../../control/queries/plans.ts";
import { deleteQuery, inspectQuery, listQueries, putQuery } from "../../control/queries/queries.ts";
import { requireQuery } from "../../control/queries/results/results.ts";
import { explainQuery } from "../../control/reports/explain.ts";
import type { OperatorStatus } from "../../core/protocol/messages/operators.ts";
import type { QueryEntry } from "../../core/protocol/metadata/directory.ts";
import { isoTime, named, strings } from "../../core/protocol/schemas/common.ts";
import { Explanation } from "../../core/protocol/schemas/replies.ts";
import { earliestMs, formatTime } from "../../core/protocol/time.ts";
import { callerOf, nameOf, regionOf } from "../http/context.ts";
import { bodyObject, omissible, regionParameter, time } from "../http/request-schemas.ts";
import { Routes } from "../http/routes.ts";

const Query = named("Query", {
  name: z.string(),
  sql: z.string(),
  timezone: z.string().describe("The zone of its windows and time functions, fixed when it was saved."),
  version: z.int(),
  stream: z.string().nullable().describe("Null if it reads other queries, which are then its `inputs`."),
  inputs: strings,
  createdAt: isoTime,
});

const QueryList = named("QueryList", { queries: z.array(Query) });

const QueryDetail = named("QueryDetail", {
  ...Query.shape,
  warnings: strings,
  stopped: z.string().nullish().describe("Why it was stopped, if it proved too costly."),
  backfill: z
    .object({
      from: isoTime
        .nullable()
        .describe("It covers the windows that end after this time. Null for all, or if not known yet."),
      progress: z.number().describe("From 0 to 1."),
      done: z.boolean().describe("Whether those results are in the history."),
    })
    .nullish()
    .describe("From GET: how far its SQL is with the stored past. Null if it covers none of that."),
});

const backfillRule = 'must be "recent", "all", "none" or a time';
const backfill = z
  .union([z.enum(["recent", "all", "none"]), time], { error: backfillRule })
  .describe(`How much of the stored past new SQL covers. It ${backfillRule}.`);

export const queryRoutes = new Routes();

queryRoutes.add("listQueries", "GET /v1/queries", {
  summary: "List the queries",
  replies: { 200: QueryList },
  handle: async (context) => context.json({ queries: (await listQueries(callerOf(context))).map(summaryOf) }),
});

queryRoutes.add("putQuery", "PUT /v1/queries/:name", {
  summary: "Create a query, or change its SQL",
  query: regionParameter,
  body: bodyObject({ sql: z.string({ error: "must be given, as text" }), backfill: omissible(backfill) }),
  replies: { 200: QueryDetail, 201: QueryDetail },
  async handle(context, input) {
    const { sql, backfill } = await input.body();
    const caller = callerOf(context);
    const { entry, created, warnings } = await putQuery(caller, nameOf(context), sql, regionOf(context), backfill);
    return context.json({ ...summaryOf(entry), warnings }, created ? 201 : 200);
  },
});

queryRoutes.add("getQuery", "GET /v1/queries/:name", {
  summary: "Describe a query",
  replies: { 200: QueryDetail },
  async handle(context) {
    const { entry, warnings, stopped = null, backfill } = await inspectQuery(callerOf(context), nameOf(context));
    return context.json({ ...summaryOf(entry), warnings, stopped, backfill: backfillOf(entry, backfill) });
  },
});

queryRoutes.add("deleteQuery", "DELETE /v1/queries/:name", {
  summary: "Delete a query and its results",
  replies: { 204: null },
  async handle(context) {
    await deleteQuery(callerOf(context), nameOf(context));
    return context.body(null, 204);
  },
});

queryRoutes.add("explain", "GET /v1/queries/:name/explain", {
  summary: "Show a query's plan",
  replies: { 200: Explanation },
  async handle(context) {
    const caller = callerOf(context);
    return context.json(await explainQuery(caller, await requireQuery(caller, nameOf(context))));
  },
});

function backfillOf(entry: QueryEntry, reported: OperatorStatus["backfill"]) {
  if ((entry.backfill ?? "none") === "none") return null;
  const { from, progress, done } = reported ?? { from: earliestMs, progress: 0, done: false };
  return { from: from > earliestMs ? formatTime(from) : null, progress, done };
}

function summaryOf(entry: QueryEntry) {
  const { name, version, stream, inputs, createdAt } = entry;
  const reads = { stream: stream?.name ?? null, inputs: inputs.map((input) => input.name) };
  return { name, sql: textOf(entry), timezone: zoneOf(entry), version, ...reads, createdAt: formatTime(createdAt) };
}
