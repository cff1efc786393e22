import type { MiddlewareHandler } from "hono";
import { cors } from "hono/cors";
import type { Edge } from "./context.ts";

/** Any origin is safe, because access depends on a token that a page must be given, and never on a cookie. */
export const allowAnyOrigin: MiddlewareHandler<Edge> = async (context, next) => {
  if (context.req.method === "OPTIONS") {
    const allowHeaders = [context.req.header("access-control-request-headers") ?? "authorization"];
    return cors({ allowMethods: ["GET, PUT, POST, DELETE"], allowHeaders, maxAge: 86_400 })(context, next);
  }
  // `cors()` is not used here: it creates a response before the handler runs, which costs a copy of every reply.
  context.header("access-control-allow-origin", "*");
  return next();
};
