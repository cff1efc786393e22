import type { MiddlewareHandler } from "hono";
import { cors } from "hono/cors";
import type { Edge } from "./context.ts";

/** Safe for any origin, because access rests on a token that a page must be given, and never on a cookie. */
export const allowAnyOrigin: MiddlewareHandler<Edge> = async (context, next) => {
  if (context.req.method === "OPTIONS") {
    const allowHeaders = [context.req.header("access-control-request-headers") ?? "authorization"];
    return cors({ allowMethods: ["GET, PUT, POST, DELETE"], allowHeaders, maxAge: 86_400 })(context, next);
  }
  // Not by `cors()`, which makes a response before the handler runs, so that every reply is copied once more.
  context.header("access-control-allow-origin", "*");
  return next();
};
