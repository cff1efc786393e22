import type { AlertStatus } from "../core/protocol/alerts.ts";
import { pointingInto } from "./client/api.ts";
import { UsageError } from "./errors.ts";
import { apiOf, type Options } from "./options.ts";
import { facts, sections, table } from "./output/table.ts";
import { print, printJson, say, warn } from "./output/terminal.ts";
import { ago, counted, grouped } from "./output/text.ts";

type OnResults = { query: string; when: string; for: string; missing: string };
type OnSilence = { stream: string; silent: string };
type Listed = (OnResults | OnSilence) & { name: string; webhook: string | null; createdAt: string };
type Alert = Listed & AlertStatus;
type Order = Partial<OnResults & OnSilence> & { webhook?: string; secret?: string };

const requestsAtOnce = 8;
const pathOf = (name: string) => `/v1/alerts/${name}`;

export async function listAlerts(options: Options): Promise<void> {
  const api = apiOf(options);
  const { alerts: listed } = await api.request<{ alerts: Listed[] }>("GET", "/v1/alerts");
  // The server's list holds no state, and an alert may be deleted before it is asked for its own.
  const alerts: Alert[] = [];
  while (listed.length > 0) {
    const found = await Promise.all(listed.splice(0, requestsAtOnce).map(({ name }) => api.find<Alert>(pathOf(name))));
    alerts.push(...found.filter((alert) => alert !== undefined));
  }
  if (options.json) return printJson(alerts);
  if (alerts.length === 0) return say("There are no alerts yet. `bridgenet alerts put` makes one.");
  const rows = alerts.map((alert) => [alert.name, ruleOf(alert), alert.firingCount, deliveryOf(alert) ?? "-"]);
  return print(table(["alert", "rule", "firing", "last delivery"], rows));
}

export async function showAlert(name: string | undefined, options: Options): Promise<void> {
  if (name === undefined) return listAlerts(options);
  const alert = await apiOf(options).request<Alert>("GET", pathOf(name));
  if (options.json) return printJson([alert]);
  const { firing, firingCount, pendingCount, undelivered, abandoned } = alert;
  const summary = facts({
    alert: name,
    rule: ruleOf(alert),
    missing: "missing" in alert ? alert.missing : null,
    created: alert.createdAt,
    firing: counted(firingCount, "group"),
    pending: pendingCount > 0 ? counted(pendingCount, "group") : null,
    webhook: alert.webhook,
    "last delivery": deliveryOf(alert),
    undelivered: undelivered || null,
    abandoned: abandoned || null,
  });
  const keys = Object.keys(firing[0] ?? {});
  const groups = firing.map((group) => keys.map((key) => group[key]!));
  const more = firingCount > firing.length ? [`and ${grouped(firingCount - firing.length)} more`] : [];
  await print(sections(summary, keys.length > 0 ? [...table(keys, groups), ...more] : []));
  if (alert.overflow) warn(["It holds as many groups as it can, and passes over any others."]);
}

/** Only the secret goes to standard output, so that a shell can capture it. */
export async function putAlert(name: string, options: Options & Order): Promise<void> {
  const { query, when, missing, stream, silent, webhook, secret } = options;
  if (!(query && when !== undefined) && !(stream && silent))
    throw new UsageError("Give --query and --when, or --stream and --silent.");
  const body = { query, when, for: options.for, missing, stream, silent, webhook, secret };
  const alert = await apiOf(options)
    .request<Listed & { secret: string; warnings: string[] }>("PUT", pathOf(name), { body })
    .catch(pointingInto(when));
  if (options.json) return printJson([alert]);
  warn(alert.warnings);
  if (alert.webhook === null)
    return say(`${name} is set, with no webhook. To follow it: bridgenet alerts watch ${name}`);
  say(`${name} is set. Its webhooks are signed with this secret:`);
  await print([alert.secret]);
}

export async function deleteAlert(name: string, options: Options): Promise<void> {
  await apiOf(options).request("DELETE", pathOf(name));
  if (options.json) return printJson([{ name, deleted: true }]);
  say(`Deleted ${name}.`);
}

function ruleOf(alert: Listed): string {
  if ("stream" in alert) return `${alert.stream}: silent for ${alert.silent}`;
  return `${alert.query}: ${alert.when}${alert.for === "0s" ? "" : ` for ${alert.for}`}`;
}

function deliveryOf({ lastDelivery }: Alert): string | null {
  if (lastDelivery === null) return null;
  const { ok, time, error } = lastDelivery;
  return ok ? `ok ${ago(time)}` : `failed ${ago(time)}: ${error}`;
}
