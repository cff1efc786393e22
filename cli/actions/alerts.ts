import type { Alert, AlertDetails, AlertGroup, AlertRule, PreviewRequest } from "../../client/index.ts";
import { apiOf, ifExists, type Options } from "../api.ts";
import { rethrowWithCaret, UsageError } from "../errors.ts";
import { alertLine, pairsOf } from "../output/results.ts";
import { keyValueLines, sections, table } from "../output/table.ts";
import { print, printJson, printStderr, warn } from "../output/terminal.ts";
import { counted, grouped } from "../output/text.ts";
import { deliveryOf, type ReceiverFlags, receiversFrom, receiverTable } from "./notifications.ts";

type RuleFlags = Partial<
  Record<"query" | "when" | "clear" | "for" | "missing" | "stream" | "silent" | "where" | "repeat", string>
>;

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
  await print(table(["alert", "rule", "firing", "last delivery"], rows));
  warn(alerts.flatMap(({ name, blind }) => blind.map((reason) => `${name} cannot see: ${reason}`)));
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
    repeat: alert.repeat,
    created: alert.createdAt,
    firing: counted(firingCount, "group"),
    pending: pendingCount > 0 ? counted(pendingCount, "group") : null,
    muted: alert.muted.map(describeMute).join(", ") || null,
    "last delivery": deliveryOf(alert),
    undelivered: undelivered || null,
    abandoned: abandoned || null,
  });
  const keys = Object.keys(firing[0] ?? {});
  const groups = firing.map((group) => keys.map((key) => group[key]!));
  const more = firingCount > firing.length ? [`and ${grouped(firingCount - firing.length)} more`] : [];
  await print(sections(summary, receiverTable(alert), keys.length > 0 ? [...table(keys, groups), ...more] : []));
  warn(alert.blind.map((reason) => `It cannot see: ${reason}`));
  if (alert.waiting) warn([`${alert.waiting.reason} It waits until ${alert.waiting.until} at most.`]);
}

/** Only the secret goes to standard output, so that a shell can capture it. */
export async function putAlert(
  name: string,
  options: Options & RuleFlags & ReceiverFlags & { secret?: string },
): Promise<void> {
  const { query, when, stream, silent, secret } = options;
  if (!(query && when !== undefined) && !(stream && silent))
    throw new UsageError("Give --query and --when, or --stream and --silent.");
  const rule = { ...ruleFrom(options), notify: receiversFrom(options), secret } as AlertRule;
  const alert = await apiOf(options).alerts.put(name, rule).catch(rethrowInCondition(options));
  if (options.json) return printJson([alert]);
  warn(alert.warnings);
  if (alert.notify.length === 0)
    return printStderr(`${name} is set, with no receiver. To follow it: bridgenet alerts watch ${name}`);
  if (alert.webhook === null) return printStderr(`${name} is set. To try it: bridgenet alerts test ${name}`);
  printStderr(`${name} is set. Its webhooks are signed with this secret:`);
  await print([alert.secret]);
}

export async function previewAlert(
  name: string,
  options: Options & RuleFlags & { from?: string; to?: string },
): Promise<void> {
  const request = { ...ruleFrom(options), from: options.from, to: options.to } as PreviewRequest;
  const { changes, truncated, fired, resolved, repeated, complete, warnings } = await apiOf(options)
    .alerts.preview(name, request)
    .catch(rethrowInCondition(options));
  await (options.json ? printJson(changes) : print(changes.map(alertLine)));
  const reminders = repeated > 0 ? `, with ${counted(repeated, "reminder")}` : "";
  printStderr(`It would have fired ${counted(fired, "time")} and resolved ${counted(resolved, "time")}${reminders}.`);
  if (truncated) warn([`Only ${grouped(changes.length)} changes are listed. Narrow it with --from and --to.`]);
  warn(complete ? warnings : [...warnings, "Some readings or results could not be read."]);
}

/** A duration of "0s" unmutes. */
export async function muteAlert(
  name: string,
  duration: string,
  options: Options & { group?: AlertGroup },
): Promise<void> {
  const muted = await apiOf(options).alerts.mute(name, duration, { group: options.group });
  if (options.json) return printJson(muted);
  printStderr(muted.length > 0 ? `${name} is muted: ${muted.map(describeMute).join(", ")}.` : `${name} is not muted.`);
}

export async function forgetGroup(name: string, options: Options & { group?: AlertGroup }): Promise<void> {
  const { group = {} } = options;
  await apiOf(options).alerts.forget(name, group);
  if (options.json) return printJson([{ name, group, forgotten: true }]);
  printStderr(`${name} has forgotten that group.`);
}

export async function deleteAlert(name: string, options: Options): Promise<void> {
  await apiOf(options).alerts.delete(name);
  if (options.json) return printJson([{ name, deleted: true }]);
  printStderr(`Deleted ${name}.`);
}

function ruleFrom({ query, when, clear, for: lasting, missing, stream, silent, where, repeat }: RuleFlags) {
  return { query, when, clear, for: lasting, missing, stream, silent, where, repeat };
}

/** Points at a mistake in the condition that it is in. */
function rethrowInCondition({ when, clear, where }: RuleFlags) {
  return (error: Error) => rethrowWithCaret(error.message.startsWith("In clear:") ? clear : (when ?? where))(error);
}

function ruleOf(alert: Alert): string {
  if ("stream" in alert)
    return `${alert.stream}: silent for ${alert.silent}${alert.where === null ? "" : ` where ${alert.where}`}`;
  const lasting = alert.for === "0s" ? "" : ` for ${alert.for}`;
  return `${alert.query}: ${alert.when}${lasting}${alert.clear === null ? "" : `, until ${alert.clear}`}`;
}

function describeMute({ group, until }: AlertDetails["muted"][number]): string {
  return `${group ? pairsOf(group) : "all"} until ${until}`;
}
