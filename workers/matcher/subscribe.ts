import { z } from "@hono/zod-openapi";
import { Failure, forbidden } from "../../cluster/errors.ts";
import type { CheckedCredential } from "../../durable-objects/gateway/auth/socket-auth.ts";
import { chooseGateway } from "../../durable-objects/gateway/choose-gateway.ts";
import { stubOf } from "../../runtime/cloudflare/network.ts";
import { callDeadlineMs } from "../../runtime/port.ts";
import { credentialOf, keyringCopy } from "../http/auth/access.ts";
import { callerOf, type EdgeContext, nonEmptyParameters, regionOf } from "../http/context.ts";
import { optionalText, regionParameter } from "../http/request-schemas.ts";
import { Routes } from "../http/routes.ts";
import { deletedId, eventStream, transientErrorStream } from "./event-stream.ts";

export const subscribeRoutes = new Routes();

subscribeRoutes.add("subscribe", "GET /v1/subscribe", {
  summary: "Subscribe, by WebSocket or as Server-Sent Events; each frame is one JSON object",
  access: "read or queries",
  query: z.object({
    sql: optionalText("Raw readings, or with WINDOW an aggregate that lives while it is watched."),
    query: optionalText("A named query's results."),
    alert: optionalText("An alert's changes."),
    where: optionalText("A condition on the rows of `query`."),
    from: optionalText("Starts with the stored readings or closed results from this time, such as -6h."),
    cursor: optionalText("Resumes after the frame that had it."),
    ack: optionalText("With true, a WebSocket's client promises to acknowledge frames."),
    ...regionParameter.shape,
  }),
  headers: z.object({ "Last-Event-ID": optionalText("As `cursor`.") }),
  replies: { 101: null, 200: "text/event-stream" },
  async handle(context) {
    const pass = credentialOf(context);
    if (pass && pass.read.length + pass.queries.length + (pass.history?.length ?? 0) === 0)
      throw forbidden('To subscribe, a token needs the scope "read", "queries" or "history".');
    const { sql, query, alert, where, from, cursor, ack } = nonEmptyParameters(context);
    const interest = { sql, query, alert, where, from };
    if (context.req.header("upgrade")?.toLowerCase() === "websocket") {
      return new Response(null, { status: 101, webSocket: await connect(context, { ...interest, cursor, ack }) });
    }
    if ((sql ?? query ?? alert) === undefined) {
      const message = "Give ?sql=, ?query= or ?alert= for Server-Sent Events, or connect with a WebSocket client.";
      throw new Failure(400, "invalid_parameter", message);
    }
    // An EventSource reconnects with its original URL, so the header's cursor is newer than the URL's.
    const resumed = context.req.header("last-event-id") || cursor;
    if (resumed === deletedId) throw new Failure(404, "stream_deleted", "The stream has been deleted.");
    return connect(context, { ...interest, cursor: resumed, ack: "true" }).then(
      (socket) => eventStream(context, socket),
      (error) => transientErrorStream(context, error),
    );
  },
});

/** Opens a socket to a gateway by a new request, which carries the credential but never the token itself. */
function connect(context: EdgeContext, asked: Record<string, string | undefined>): Promise<WebSocket> {
  const [region, pass] = [regionOf(context), credentialOf(context)];
  const parameters = Object.fromEntries(
    Object.entries(asked).filter((entry): entry is [string, string] => entry[1] !== undefined),
  );
  return chooseGateway(callerOf(context), region, parameters, async ({ name, resuming }) => {
    const search = new URLSearchParams({ ...parameters, name, region, resuming: String(resuming) });
    const checked: CheckedCredential | undefined = pass && { pass, ageMs: Date.now() - keyringCopy.readAt };
    if (checked) search.set("admission", JSON.stringify(checked));
    const answer = stubOf(context.env, "gateway", name).fetch(`https://gateway/?${search}`, {
      headers: { upgrade: "websocket" },
    });
    let timer: ReturnType<typeof setTimeout>;
    const silence = new Promise<never>((_, reject) => (timer = setTimeout(reject, callDeadlineMs)));
    return Promise.race([answer, silence])
      .finally(() => clearTimeout(timer))
      .then(
        ({ webSocket }) => webSocket ?? "full",
        () => undefined,
      );
  });
}
