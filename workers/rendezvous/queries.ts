import { z } from "@hono/zod-openapi";
import { deleteQuery, inspectQuery, listQueries, putQuery } from "../../control/queries/queries.ts";
import { requireQuery } from "../../control/queries/results/results.ts";
import { type Explanation as Explained, explainQuery } from "../../control/reports/explain.ts";
import type { QueryEntry } from "../../core/protocol/metadata/directory.ts";
import { regions } from "../../core/protocol/regions.ts";
import { formatTime } from "../../core/protocol/time.ts";
import { callerOf, nameOf, regionOf } from "../http/context.ts";
import { isoTime, named, orNull, Region, strings } from "../http/reply-schemas.ts";
import { bodyObject, regionParameter } from "../http/request-schemas.ts";
import { Routes } from "../http/routes.ts";

const Query = named("Query", {
  name: z.string(),
  sql: z.string(),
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
});

const step = { region: orNull(Region).describe("Where it runs now; null if it did not answer.") };
const flow = { rate: z.number(), through: isoTime.nullable() };

const PlanStep: z.ZodType<Explained["placement"]["inputs"][number]> = z
  .union([
    z.object({ ...step, kind: z.literal("stream"), name: z.string(), pane: z.string() }),
    z.object({ ...step, kind: z.literal("query"), name: z.string(), filter: z.string().nullable(), ...flow }),
    z.object({
      ...step,
      kind: z.literal("join"),
      of: strings,
      ...flow,
      readers: z.int().nullable(),
      get inputs() {
        return z.array(PlanStep);
      },
    }),
  ])
  .openapi("PlanStep");

const Explanation = named("Explanation", {
  query: z.string(),
  version: z.int(),
  plan: z.string(),
  cost: z.number(),
  measured: z.boolean().describe("Whether the cost rests on results that have been seen."),
  placement: z.object({
    region: orNull(Region),
    rates: z.partialRecord(z.enum(regions), z.number()),
    moves: z.array(z.object({ time: isoTime, from: Region, to: Region, reason: z.string() })),
    inputs: z.array(PlanStep),
  }),
  considered: z.int(),
  losers: z.array(z.object({ plan: z.string(), cost: z.number() })),
  shared: z.array(
    z.union([
      z.object({ kind: z.literal("fold"), with: strings }),
      z.object({ kind: z.literal("join"), of: strings, readers: z.int() }),
    ]),
  ),
});

export const queryRoutes = new Routes();

queryRoutes.add("listQueries", "GET /v1/queries", {
  summary: "List the queries",
  replies: { 200: QueryList },
  handle: async (context) => context.json({ queries: (await listQueries(callerOf(context))).map(summaryOf) }),
});

queryRoutes.add("putQuery", "PUT /v1/queries/:name", {
  summary: "Create a query, or change its SQL",
  query: regionParameter,
  body: bodyObject({ sql: z.string({ error: "must be given, as text" }) }),
  replies: { 200: QueryDetail, 201: QueryDetail },
  async handle(context, input) {
    const { sql } = await input.body();
    const { entry, created, warnings } = await putQuery(callerOf(context), nameOf(context), sql, regionOf(context));
    return context.json({ ...summaryOf(entry), warnings }, created ? 201 : 200);
  },
});

queryRoutes.add("getQuery", "GET /v1/queries/:name", {
  summary: "Describe a query",
  replies: { 200: QueryDetail },
  async handle(context) {
    const { entry, warnings, stopped = null } = await inspectQuery(callerOf(context), nameOf(context));
    return context.json({ ...summaryOf(entry), warnings, stopped });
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

function summaryOf({ name, sql, version, stream, inputs, createdAt }: QueryEntry) {
  const reads = { stream: stream?.name ?? null, inputs: inputs.map((input) => input.name) };
  return { name, sql, version, ...reads, createdAt: formatTime(createdAt) };
}
