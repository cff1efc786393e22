import { z } from "@hono/zod-openapi";
import { limits } from "../../core/protocol/limits.ts";
import { named } from "../../core/protocol/schemas/common.ts";
import { Routes } from "../http/routes.ts";

const Limits = named("Limits", Object.fromEntries(Object.keys(limits).map((key) => [key, z.number()])));

export const limitRoutes = new Routes();

limitRoutes.add("getLimits", "GET /v1/limits", {
  summary: "List every limit",
  replies: { 200: Limits },
  handle: (context) => context.json(limits),
});
