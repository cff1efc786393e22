import type { EdgeContext } from "../http/context.ts";
import { setRetryAfter } from "../http/errors.ts";
import { findExhaustion } from "./exhaustion.ts";

/** Fails only when a quota or the storage has run out. Objects that are out of reach show in `/metrics`. */
export async function answerHealth(context: EdgeContext, extra: object = {}): Promise<Response> {
  const cause = await findExhaustion(context.env);
  if (!cause) return context.json({ status: "pass", ...extra });
  setRetryAfter(context, cause);
  return context.json({ status: "fail", ...cause, ...extra }, 503);
}
