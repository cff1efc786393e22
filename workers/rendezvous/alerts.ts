import { Hono } from "hono";
import * as z from "zod";
import { type AlertRequest, deleteAlert, inspectAlert, listAlerts, putAlert } from "../../control/alerts/alerts.ts";
import type { AlertEntry } from "../../core/protocol/metadata/alerts.ts";
import { formatTime } from "../../core/protocol/time.ts";
import { secretOf } from "../../durable-objects/operator/alert/webhook-signature.ts";
import { readJson, validate } from "../http/body.ts";
import { callerOf, type Edge, nameOf, regionOf } from "../http/context.ts";
import { resultAlertBody, silenceAlertBody } from "../http/schemas.ts";

export const alertRoutes = new Hono<Edge>()
  .get("/alerts", async (context) => context.json({ alerts: (await listAlerts(callerOf(context))).map(summaryOf) }))

  .put("/alerts/:name", async (context) => {
    const order = orderOf(await readJson(context.req.raw, z.unknown()));
    const defaults = { region: regionOf(context), newSecret: secretOf(crypto.getRandomValues(new Uint8Array(32))) };
    const { entry, created, warnings } = await putAlert(callerOf(context), nameOf(context), order, defaults);
    return context.json({ ...summaryOf(entry), secret: entry.secret, warnings }, created ? 201 : 200);
  })

  .get("/alerts/:name", async (context) => {
    const { entry, status } = await inspectAlert(callerOf(context), nameOf(context));
    return context.json({ ...summaryOf(entry), ...status });
  })

  .delete("/alerts/:name", async (context) => {
    await deleteAlert(callerOf(context), nameOf(context));
    return context.body(null, 204);
  });

function orderOf(body: unknown): AlertRequest {
  const onSilence =
    typeof body === "object" && body !== null && !("query" in body) && ("stream" in body || "silent" in body);
  return validate<AlertRequest>(onSilence ? silenceAlertBody : resultAlertBody, body, "invalid_body");
}

function summaryOf({ name, rule, webhook, createdAt }: AlertEntry) {
  const asked =
    rule.kind === "results"
      ? { query: rule.query.name, when: rule.when, for: rule.for, missing: rule.missing }
      : { stream: rule.stream.name, silent: rule.silent };
  return { name, ...asked, webhook, createdAt: formatTime(createdAt) };
}
