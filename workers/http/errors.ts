import { Failure, withCause } from "../../cluster/errors.ts";
import { type Exhaustion, retryAfterMs } from "../../core/protocol/exhaustion.ts";
import { findExhaustion } from "../operation/exhaustion.ts";
import { withoutTokens } from "./auth/redaction.ts";
import { callerOf, type EdgeContext } from "./context.ts";

/** Clients of InfluxDB 1 and 3 look for the message under `error`. */
const influxPathPattern = /^\/(?:write|query|api\/v3\/write_lp)$/;
const retryMs = 2000;
const internalError = { code: "internal", message: "Something went wrong here. The server's log has the cause." };

export async function answerError(thrown: Error, context: EdgeContext): Promise<Response> {
  const cause =
    thrown instanceof Failure && thrown.code === "unavailable" ? await findExhaustion(context.env) : undefined;
  const error = cause ? withCause(thrown as Failure, cause) : thrown;
  if (!(error instanceof Failure) || error.status >= 500) logFailure(error, context);
  if (!(error instanceof Failure)) return context.json(internalError, 500);
  const { status, code, details } = error;
  const message = withoutTokens(context, error.message);
  if (status === 401) context.header("www-authenticate", "Bearer");
  if (status === 429 || status === 503) setRetryAfter(context, cause);
  const forInflux = influxPathPattern.test(context.req.path) && { error: message };
  return context.json({ code, message, ...forInflux, ...details }, status);
}

export function setRetryAfter(context: EdgeContext, cause: Exhaustion | undefined): void {
  context.header("retry-after", String(Math.ceil((cause ? retryAfterMs(cause, Date.now()) : retryMs) / 1000)));
  context.header("access-control-expose-headers", "retry-after");
}

/** The URL's parameters are left out, since they may hold a token. */
function logFailure(error: Error, context: EdgeContext): void {
  const secret = context.env.BRIDGENET_TOKEN;
  const safe = (text: string) => withoutTokens(context, secret ? text.replaceAll(secret, "[token]") : text);
  const request = { method: context.req.method, path: safe(context.req.path) };
  callerOf(context).log(
    error instanceof Failure
      ? { event: "request_unavailable", ...request, status: error.status, code: error.code }
      : { event: "request_failed", ...request, status: 500, error: safe(error.stack ?? String(error)) },
  );
}

/** 405 where the path is known under another method, else 404. */
export function answerNoRoute(context: EdgeContext, routes: { method: string; path: string }[]): Promise<Response> {
  const { method, path } = context.req;
  const matching = routes.filter(
    (route) => route.method !== "ALL" && new RegExp(`^${route.path.replace(/:\w+/g, "[^/]+")}$`).test(path),
  );
  const allowed = [...new Set(matching.map((route) => route.method))].join(", ");
  if (!allowed) return answerError(new Failure(404, "not_found", `There is no route ${path.slice(0, 200)}.`), context);
  context.header("allow", allowed);
  return answerError(new Failure(405, "method_not_allowed", `This route takes ${allowed}, not ${method}.`), context);
}
