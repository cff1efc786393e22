import type { MiddlewareHandler } from "hono";
import type { Edge } from "./context.ts";

/**
 * The platform cancels a request's work when its client disconnects, which would leave a write at only some of its
 * leaves, or a change half made. Under `waitUntil` the work gets another 30 s.
 */
export const finishAfterDisconnect: MiddlewareHandler<Edge> = (context, next) => {
  const work = next();
  if (context.req.method !== "GET") context.executionCtx.waitUntil(work);
  return work;
};
