import { Hono } from "hono";
import { limits } from "../core/protocol/limits.ts";
import { readingRoutes } from "./cell/readings.ts";
import { requireAdmin } from "./http/access.ts";
import type { Edge } from "./http/context.ts";
import { allowAnyOrigin } from "./http/cors.ts";
import { answerError, answerNoRoute } from "./http/errors.ts";
import { subscribeRoutes } from "./matcher/subscribe.ts";
import { inspectionRoutes } from "./rendezvous/inspection.ts";
import { queryRoutes } from "./rendezvous/queries.ts";
import { streamRoutes } from "./rendezvous/streams.ts";

export {
  Catalog,
  Cell,
  Directory,
  Gateway,
  Matcher,
  Operator,
  RegionObject,
  Rendezvous,
} from "../durable-objects/cloudflare.ts";
export { Multicast } from "./matcher/multicast.ts";

const app = new Hono<Edge>({ strict: false });

app.get("/health", (context) => context.json({ status: "pass" }));
app.use("/v1/*", allowAnyOrigin);
app.use(requireAdmin);
app.get("/v1/limits", (context) => context.json(limits));
app.route("/v1", readingRoutes);
app.route("/v1", subscribeRoutes);
app.route("/v1", streamRoutes);
app.route("/v1", inspectionRoutes);
app.route("/v1", queryRoutes);
app.notFound((context) => answerNoRoute(context, app.routes));
app.onError(answerError);

export default app;
