/* The entry point of `bridgenet serve --wan`: the real Worker, with distance between its regions. It is never deployed. */
import { Hono } from "hono";
import type { Region } from "../../core/protocol/regions.ts";
import { type Edge, type EdgeContext, regionOf } from "../http/context.ts";
import { answerError, answerNoRoute } from "../http/errors.ts";
import { checkParameters } from "../http/unknown-parameters.ts";
import worker from "../index.ts";
import { answerHealth } from "../operation/health.ts";
import { withLatencyFrom } from "./namespaces.ts";
import { devRoutes } from "./routes.ts";

export * from "./objects.ts";

const app = new Hono<Edge>({ strict: false });

// `wan: true` tells the dashboard that regions can be cut off.
app.get("/health", checkParameters({ access: "anyone" }), (context) => answerHealth(context, { wan: true }));
app.route("/dev", devRoutes);
app.all("/dev/*", (context) => answerNoRoute(context, app.routes));
app.all("*", (context) => {
  const client = { region: clientRegionOf(context), hosted: false };
  const bindings = withLatencyFrom(context.env, () => client);
  return worker.fetch(context.req.raw, bindings, context.executionCtx);
});
app.onError(answerError);

export default { fetch: app.fetch, scheduled: worker.scheduled };

/** Ignores a bad `?region=`: the real Worker decides whether that is an error. */
function clientRegionOf(context: EdgeContext): Region {
  try {
    return regionOf(context);
  } catch {
    return "enam";
  }
}
