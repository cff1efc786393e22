import { z } from "@hono/zod-openapi";
import { forgetGroup, type GivenGroup, muteAlert } from "../../control/alerts/groups.ts";
import { named } from "../../core/protocol/schemas/common.ts";
import { AlertStatus } from "../../core/protocol/schemas/replies.ts";
import { parseDuration } from "../../core/protocol/time.ts";
import { callerOf, nameOf } from "../http/context.ts";
import { bodyObject, duration, omissible } from "../http/request-schemas.ts";
import { Routes } from "../http/routes.ts";

const error = 'must be a group, such as {"site": "oslo"}, or the value of its only column';
const value = z.union([z.string(), z.number(), z.boolean(), z.null()]);
const group = z.union([z.record(z.string(), value), z.string()], { error });

const Mute = bodyObject({ for: duration("0s", "36500d"), group: omissible(group) }).openapi("Mute");
const Mutes = named("Mutes", { muted: AlertStatus.shape.muted });

export const alertGroupRoutes = new Routes();

alertGroupRoutes.add("muteAlert", "POST /v1/alerts/:name/mute", {
  summary: "Tell nobody of an alert, or of one of its groups, for a time",
  body: Mute,
  replies: { 200: Mutes },
  async handle(context, input) {
    const mute = await input.body();
    const muted = await muteAlert(callerOf(context), nameOf(context), parseDuration(mute.for)!, mute.group);
    return context.json({ muted });
  },
});

alertGroupRoutes.add("forgetAlertGroup", "DELETE /v1/alerts/:name/groups", {
  summary: "Resolve and forget a group",
  query: z.object({ group: z.string({ error }).describe(`It ${error}.`) }),
  replies: { 204: null },
  async handle(context, input) {
    await forgetGroup(callerOf(context), nameOf(context), parseGroup(input.parameters().group));
    return context.body(null, 204);
  },
});

/** Text that is not a JSON object or string is a value as it stands. */
function parseGroup(text: string): GivenGroup {
  try {
    return group.parse(JSON.parse(text));
  } catch {
    return text;
  }
}
