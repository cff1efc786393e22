import { Hono } from "hono";
import { unreachable } from "../../core/protocol/messages.ts";
import { gatewayName } from "../../core/protocol/names.ts";
import { stubOf } from "../../durable-objects/cloudflare.ts";
import { Failure, failureOf } from "../../durable-objects/control/failure.ts";
import { type Edge, regionOf } from "../http/context.ts";

export const subscribeRoutes = new Hono<Edge>().get("/subscribe", async (context) => {
  if (context.req.header("upgrade")?.toLowerCase() !== "websocket") {
    throw new Failure(426, "websocket_required", "This route is a WebSocket. Connect to it with a WebSocket client.");
  }
  // The gateway gets a request of its own, so the token goes no further than here.
  const url = new URL("https://gateway/");
  url.search = new URL(context.req.url).search;
  url.searchParams.delete("token");
  url.searchParams.set("name", gatewayName);
  url.searchParams.set("region", regionOf(context));
  try {
    return await stubOf(context.env, "gateway", gatewayName).fetch(url, { headers: { upgrade: "websocket" } });
  } catch {
    throw failureOf(unreachable);
  }
});
