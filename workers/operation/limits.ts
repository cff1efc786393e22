import { z } from "@hono/zod-openapi";
import { limits } from "../../core/protocol/limits.ts";
import { Routes } from "../http/routes.ts";

const Limits = z.object(Object.fromEntries(Object.keys(limits).map((key) => [key, z.number()]))).openapi("Limits");

export const limitRoutes = new Routes("Operation");

limitRoutes.add(
  { route: "GET /v1/limits", id: "getLimits", summary: "List every limit", replies: { 200: Limits } },
  (context) => context.json(limits),
);
