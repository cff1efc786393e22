import { Failure } from "../../durable-objects/control/failure.ts";
import type { EdgeContext } from "./context.ts";
import { withoutTokens } from "./redaction.ts";

/** Clients of InfluxDB 1 and 3 look for the message under `error`. */
const influxPathPattern = /^\/(?:write|query|api\/v3\/write_lp)$/;

export function answerError(error: Error, context: EdgeContext): Response {
  if (!(error instanceof Failure)) {
    const [path, stack] = [context.req.path, error.stack ?? ""].map((text) => withoutTokens(context, text));
    console.error({ event: "request_failed", method: context.req.method, path, error: stack });
    return context.json(
      { code: "internal", message: "Something went wrong here. The server's log has the cause." },
      500,
    );
  }
  const { status, code, details } = error;
  const message = withoutTokens(context, error.message);
  if (status === 401) context.header("www-authenticate", "Bearer");
  if (status === 429 || status === 503) {
    context.header("retry-after", "2");
    context.header("access-control-expose-headers", "retry-after");
  }
  const forInflux = influxPathPattern.test(context.req.path) && { error: message };
  return context.json({ code, message, ...forInflux, ...details }, status);
}

/** 405 where the path is known under another method, else 404. */
export function answerNoRoute(context: EdgeContext, routes: { method: string; path: string }[]): Response {
  const { method, path } = context.req;
  const allowed = routes
    .filter((route) => route.method !== "ALL" && new RegExp(`^${route.path.replace(/:\w+/g, "[^/]+")}$`).test(path))
    .map((route) => route.method)
    .join(", ");
  if (!allowed) return answerError(new Failure(404, "not_found", `There is no route ${path.slice(0, 200)}.`), context);
  context.header("allow", allowed);
  return answerError(new Failure(405, "method_not_allowed", `This route takes ${allowed}, not ${method}.`), context);
}
