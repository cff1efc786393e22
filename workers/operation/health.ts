import { z } from "@hono/zod-openapi";
import { Failure, named } from "../../core/protocol/schemas/common.ts";
import type { EdgeContext } from "../http/context.ts";
import { setRetryAfter } from "../http/errors.ts";
import { Routes } from "../http/routes.ts";
import { findExhaustion } from "./exhaustion.ts";

const Health = named("Health", { status: z.literal("pass") });

export const healthRoutes = new Routes();

healthRoutes.add("getHealth", "GET /health", {
  summary: "Check that it is up",
  access: "anyone",
  replies: { 200: Health, 503: Failure },
  handle: (context) => answerHealth(context),
});

/** Fails only when a quota or the storage has run out. Objects that are out of reach show in `/metrics`. */
export async function answerHealth(context: EdgeContext, extra: object = {}) {
  const cause = await findExhaustion(context.env);
  if (!cause) return context.json({ status: "pass" as const, ...extra }, 200);
  setRetryAfter(context, cause);
  return context.json({ status: "fail", ...cause, ...extra }, 503);
}
