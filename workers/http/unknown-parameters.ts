import type { MiddlewareHandler } from "hono";
import { Failure } from "../../cluster/errors.ts";
import { suggest } from "../../core/sql/suggest.ts";
import { authenticate } from "./auth/access.ts";
import { withoutTokens } from "./auth/redaction.ts";
import type { Edge, EdgeContext } from "./context.ts";
import type { Declaration } from "./declaration.ts";

/** Every route takes these, since they only say who asks and from where. */
const everywhere = ["token", "region"];
const warningsMax = 5;

/**
 * Refuses a URL parameter that the route does not declare, so that a typo is never ignored. Senders add parameters of
 * their own, so a route with `tolerated` warns instead, and goes on.
 */
export function checkParameters(route: Pick<Declaration, "query" | "tolerated" | "access">): MiddlewareHandler<Edge> {
  const { query, tolerated, access } = route;
  const own = Object.keys(query?.shape ?? {});
  const known = [...own, ...everywhere];
  return async (context, next) => {
    if (!context.req.url.includes("?")) return next();
    const unknown = [...new Set(new URL(context.req.url).searchParams.keys())].filter(
      (name) => name !== "" && !known.includes(name) && !tolerated?.test(name),
    );
    if (unknown.length === 0) return next();
    const faultOf = (name: string) =>
      `Unknown URL parameter "${encodeURIComponent(name).slice(0, 80)}"${tolerated ? " was ignored" : ""}.${suggest(name, known)}`;

    if (tolerated) {
      await next();
      return warn(context, unknown.slice(0, warningsMax).map(faultOf));
    }
    const refuse = () => {
      const message = `${faultOf(unknown[0]!)} This route takes ${own.join(", ") || "none"}.`;
      throw new Failure(400, "invalid_parameter", message);
    };
    // A request without a valid token is told that first.
    return access === "anyone" ? refuse() : authenticate(context, refuse);
  };
}

/** Adds `Warning` headers, since InfluxDB's replies have no body. A JSON reply also gets them in `warnings`. */
async function warn(context: EdgeContext, faults: string[]): Promise<void> {
  const warnings = faults.map((fault) => withoutTokens(context, fault));
  if (context.res.headers.get("content-type")?.startsWith("application/json")) {
    const body = await context.res.json<{ warnings?: string[] }>();
    context.res = Response.json({ ...body, warnings: [...(body.warnings ?? []), ...warnings] }, context.res);
  }
  for (const warning of warnings) context.header("warning", `299 - ${JSON.stringify(warning)}`, { append: true });
}
