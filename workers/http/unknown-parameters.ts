import type { MiddlewareHandler } from "hono";
import { matchedRoutes } from "hono/route";
import { Failure } from "../../cluster/errors.ts";
import { suggest } from "../../core/sql/suggest.ts";
import { type Operation, operations } from "../openapi/operations.ts";
import { authenticate } from "./auth/access.ts";
import { withoutTokens } from "./auth/redaction.ts";
import type { Edge, EdgeContext } from "./context.ts";

/** These say who asks and from where, so they are at home on any route. */
const everywhere = ["token", "region"];
const warningsMax = 5;

let byRoute: Map<string, Operation> | undefined;

/**
 * Holds a request's URL parameters to those that the table of operations gives its route, so that a slip is never ignored.
 * A route that the table lacks takes none. Senders add parameters of their own, so their routes warn and go on.
 */
export const checkParameters: MiddlewareHandler<Edge> = async (context, next) => {
  const route = context.req.url.includes("?") && matchedRoutes(context).find(({ method }) => method !== "ALL");
  if (!route) return next();
  byRoute ??= new Map(Object.values(operations()).flatMap((listed) => listed.map((each) => [each.route, each])));
  const { query = [], tolerated, access } = byRoute.get(`${route.method} ${route.path}`) ?? {};
  const own = query.flatMap(({ shape }) => Object.keys(shape));
  const known = [...own, ...everywhere];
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
    throw new Failure(
      400,
      "invalid_parameter",
      `${faultOf(unknown[0]!)} This route takes ${own.join(", ") || "none"}.`,
    );
  };
  // A request without a valid token is told that first.
  return access === "anyone" ? refuse() : authenticate(context, refuse);
};

/** In a header, since InfluxDB's replies have no body, and among the `warnings` of a reply that has one. */
async function warn(context: EdgeContext, faults: string[]): Promise<void> {
  const warnings = faults.map((fault) => withoutTokens(context, fault));
  if (context.res.headers.get("content-type")?.startsWith("application/json")) {
    const body = await context.res.json<{ warnings?: string[] }>();
    context.res = Response.json({ ...body, warnings: [...(body.warnings ?? []), ...warnings] }, context.res);
  }
  for (const warning of warnings) context.header("warning", `299 - ${JSON.stringify(warning)}`, { append: true });
}
