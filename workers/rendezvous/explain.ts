import { z } from "@hono/zod-openapi";
import { requireQuery } from "../../control/queries/results/results.ts";
import { type Explanation as Explained, explainQuery } from "../../control/reports/explain.ts";
import { callerOf, nameOf } from "../http/context.ts";
import { isoTime, named, orNull, Region, strings } from "../http/reply-schemas.ts";
import { Routes } from "../http/routes.ts";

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
    rates: z.record(z.string(), z.number()),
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

export const explainRoutes = new Routes("Queries");

explainRoutes.add("explain", "GET /v1/queries/:name/explain", {
  summary: "Show a query's plan",
  replies: { 200: Explanation },
  async handle(context) {
    const caller = callerOf(context);
    return context.json(await explainQuery(caller, await requireQuery(caller, nameOf(context))));
  },
});
