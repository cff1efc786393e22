import type { MiddlewareHandler } from "hono";
import type { Edge } from "./context.ts";

/** Safe for any origin, because access rests on a token that a page must be given, and never on a cookie. */
export const allowAnyOrigin: MiddlewareHandler<Edge> = async (context, next) => {
  if (context.req.method === "OPTIONS") {
    return context.body(null, 204, {
      "access-control-allow-origin": "*",
      "access-control-allow-methods": "GET, PUT, POST, DELETE",
      "access-control-allow-headers": context.req.header("access-control-request-headers") ?? "authorization",
      "access-control-max-age": "86400",
    });
  }
  context.header("access-control-allow-origin", "*");
  return next();
};
