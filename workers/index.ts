import { Hono } from "hono";
import { limits } from "../core/protocol/limits.ts";
import { warmUpSql } from "../core/sql/warm-up.ts";
import { runCron } from "../durable-objects/watchdog/cron.ts";
import { cloudflareCaller } from "../runtime/cloudflare/network.ts";
import { answerPing, influxRoutes } from "./cell/influx.ts";
import { readingRoutes } from "./cell/readings.ts";
import { authenticate, requireAdmin } from "./http/auth/access.ts";
import type { Edge } from "./http/context.ts";
import { allowAnyOrigin } from "./http/cors.ts";
import { answerError, answerNoRoute } from "./http/errors.ts";
import { checkParameters } from "./http/unknown-parameters.ts";
import { finishAfterDisconnect } from "./http/wait-until.ts";
import { subscribeRoutes } from "./matcher/subscribe.ts";
import { answerOpenApi } from "./openapi/document.ts";
import { answerDashboard } from "./operation/dashboard.ts";
import { answerHealth } from "./operation/health.ts";
import { operationRoutes } from "./operation/usage.ts";
import { alertRoutes } from "./rendezvous/alerts.ts";
import { queryRoutes, resultRoutes } from "./rendezvous/queries.ts";
import { inspectionRoutes } from "./rendezvous/sources.ts";
import { streamRoutes } from "./rendezvous/streams.ts";
import { tokenRoutes } from "./rendezvous/tokens.ts";

export {
  Catalog,
  Cell,
  Directory,
  Gateway,
  Matcher,
  Operator,
  RegionObject,
  Rendezvous,
  Watchdog,
} from "../durable-objects/objects.ts";
export { Multicast } from "./matcher/multicast.ts";

warmUpSql();

const app = new Hono<Edge>({ strict: false });

app.use("/v1/*", allowAnyOrigin);
app.use(checkParameters);
app.get("/health", (context) => answerHealth(context));
app.on("GET", ["/", "/assets/:file"], answerDashboard);
app.get("/ping", answerPing);
app.get("/openapi.json", answerOpenApi);
app.use(finishAfterDisconnect);
// Issued tokens get this far, so each of these routes checks a scope.
app.use(authenticate);
app.route("/v1", readingRoutes);
app.route("/", influxRoutes);
app.route("/v1", subscribeRoutes);
app.route("/v1", resultRoutes);
app.use(requireAdmin);
app.get("/v1/limits", (context) => context.json(limits));
app.route("/v1", tokenRoutes);
app.route("/v1", streamRoutes);
app.route("/v1", inspectionRoutes);
app.route("/v1", queryRoutes);
app.route("/v1", alertRoutes);
app.route("/", operationRoutes);
app.notFound((context) => answerNoRoute(context, app.routes));
app.onError(answerError);

export default Object.assign(app, {
  scheduled: ({ scheduledTime }: ScheduledController, bindings: Edge["Bindings"]) =>
    runCron(cloudflareCaller(bindings), scheduledTime),
});
