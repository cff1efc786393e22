import type { Alert, AlertDetails, AlertRule } from "../../client/index.ts";
import { apiOf, ifExists, type Options } from "../api.ts";
import { rethrowWithCaret, UsageError } from "../errors.ts";
import { keyValueLines, sections, table } from "../output/table.ts";
import { print, printJson, printStderr, warn } from "../output/terminal.ts";
import { counted, grouped } from "../output/text.ts";
import { deliveryOf, type ReceiverFlags, receiversFrom, receiverTable } from "./notifications.ts";

type AlertFlags = ReceiverFlags &
  Partial<Record<"query" | "when" | "for" | "missing" | "stream" | "silent" | "secret", string>>;

const requestsAtOnce = 8;

async function listAlerts(options: Options): Promise<void> {
  const api = apiOf(options);
  const listed = await api.alerts.list();
  // The list has no alert's state, so each alert is fetched. One may have been deleted in the meantime.
  const alerts: AlertDetails[] = [];
  while (listed.length > 0) {
    const found = await Promise.all(listed.splice(0, requestsAtOnce).map(({ name }) => ifExists(api.alerts.get(name))));
    alerts.push(...found.filter((alert) => alert !== undefined));
  }
  if (options.json) return printJson(alerts);
  if (alerts.length === 0) return printStderr("There are no alerts yet. `bridgenet alerts put` makes one.");
  const rows = alerts.map((alert) => [alert.name, ruleOf(alert), alert.firingCount, deliveryOf(alert) ?? "-"]);
  return print(table(["alert", "rule", "firing", "last delivery"], rows));
}

export async function showAlert(name: string | undefined, options: Options): Promise<void> {
  if (name === undefined) return listAlerts(options);
  const alert = await apiOf(options).alerts.get(name);
  if (options.json) return printJson([alert]);
  const { firing, firingCount, pendingCount, undelivered, abandoned } = alert;
  const summary = keyValueLines({
    alert: name,
    rule: ruleOf(alert),
    missing: "missing" in alert ? alert.missing : null,
    created: alert.createdAt,
    firing: counted(firingCount, "group"),
    pending: pendingCount > 0 ? counted(pendingCount, "group") : null,
    "last delivery": deliveryOf(alert),
    undelivered: undelivered || null,
    abandoned: abandoned || null,
  });
  const keys = Object.keys(firing[0] ?? {});
  const groups = firing.map((group) => keys.map((key) => group[key]!));
  const more = firingCount > firing.length ? [`and ${grouped(firingCount - firing.length)} more`] : [];
  await print(sections(summary, receiverTable(alert), keys.length > 0 ? [...table(keys, groups), ...more] : []));
  if (alert.overflow) warn(["It passes over some groups: it, or its query's last result, has no room for all."]);
  if (alert.stopped) warn(["It judges nothing, since its query has been stopped."]);
}

/** Only the secret goes to standard output, so that a shell can capture it. */
export async function putAlert(name: string, options: Options & AlertFlags): Promise<void> {
  const { query, when, missing, stream, silent, secret } = options;
  if (!(query && when !== undefined) && !(stream && silent))
    throw new UsageError("Give --query and --when, or --stream and --silent.");
  const notify = receiversFrom(options);
  const rule = { query, when, for: options.for, missing, stream, silent, notify, secret } as AlertRule;
  const alert = await apiOf(options).alerts.put(name, rule).catch(rethrowWithCaret(when));
  if (options.json) return printJson([alert]);
  warn(alert.warnings);
  if (alert.notify.length === 0)
    return printStderr(`${name} is set, with no receiver. To follow it: bridgenet alerts watch ${name}`);
  if (alert.webhook === null) return printStderr(`${name} is set. To try it: bridgenet alerts test ${name}`);
  printStderr(`${name} is set. Its webhooks are signed with this secret:`);
  await print([alert.secret]);
}

export async function deleteAlert(name: string, options: Options): Promise<void> {
  await apiOf(options).alerts.delete(name);
  if (options.json) return printJson([{ name, deleted: true }]);
  printStderr(`Deleted ${name}.`);
}

function ruleOf(alert: Alert): string {
  if ("stream" in alert) return `${alert.stream}: silent for ${alert.silent}`;
  return `${alert.query}: ${alert.when}${alert.for === "0s" ? "" : ` for ${alert.for}`}`;
}
