import { z } from "@hono/zod-openapi";
import { requireAlert } from "../../control/alerts/alerts.ts";
import { previewAlert } from "../../control/alerts/preview/preview.ts";
import { requestOf } from "../../control/alerts/rules.ts";
import { named, strings } from "../../core/protocol/schemas/common.ts";
import { changeKeys } from "../../core/protocol/schemas/notifications.ts";
import { callerOf, nameOf } from "../http/context.ts";
import { omissible, time } from "../http/request-schemas.ts";
import { Routes } from "../http/routes.ts";
import { parseRule } from "./alerts.ts";

const PreviewRequest = z
  .looseObject({ from: omissible(time), to: omissible(time) }, { error: "The body must be a JSON object" })
  .describe(
    "Other keys are those of an AlertRule. With `query` or `stream` they are a whole rule, and otherwise changes to the saved one.",
  )
  .openapi("PreviewRequest");

const AlertMessage = named("AlertMessage", { type: z.literal("alert"), alert: z.string(), ...changeKeys });

const Preview = named("AlertPreview", {
  changes: z.array(AlertMessage).describe("The firings and resolutions, oldest first."),
  truncated: z.boolean().describe("There were more changes than are listed. The counts cover all."),
  fired: z.int(),
  resolved: z.int(),
  repeated: z.int().describe("The reminders that `repeat` would have sent. They are not listed."),
  firingCount: z.int().describe("The groups that are firing at the end."),
  complete: z.boolean().describe("False if some readings or results could not be read."),
  warnings: strings,
});

export const alertPreviewRoutes = new Routes();

alertPreviewRoutes.add("previewAlert", "POST /v1/alerts/:name/preview", {
  summary: "List what a rule, saved or not, would have told in the stored past",
  body: PreviewRequest,
  replies: { 200: Preview },
  async handle(context, input) {
    const { from, to, ...given } = await input.body();
    const [caller, name] = [callerOf(context), nameOf(context)];
    const saved = "query" in given || "stream" in given ? {} : requestOf((await requireAlert(caller, name)).rule);
    return context.json(await previewAlert(caller, name, parseRule({ ...saved, ...given }), { from, to }));
  },
});
