import { Failure } from "../../durable-objects/control/failure.ts";
import type { EdgeContext } from "./context.ts";

export function answerError(error: Error, context: EdgeContext): Response {
  if (!(error instanceof Failure)) {
    console.error({ event: "request_failed", method: context.req.method, path: context.req.path, error: error.stack });
    return context.json(
      { code: "internal", message: "Something went wrong here. The server's log has the cause." },
      500,
    );
  }
  const { status, code, message, details } = error;
  if (status === 401) context.header("www-authenticate", "Bearer");
  if (status === 429 || status === 503) {
    context.header("retry-after", "2");
    context.header("access-control-expose-headers", "retry-after");
  }
  return context.json({ code, message, ...details }, status);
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
