import type { AlertDetails, AlertHistoryEntry, ReceiverEntry } from "../../client/index.ts";
import { limits } from "../../core/protocol/limits.ts";
import { receiverFormats } from "../../core/protocol/metadata/receivers.ts";
import { apiOf, type Options } from "../api.ts";
import { CommandError, UsageError } from "../errors.ts";
import { marksOf } from "../output/results.ts";
import { table } from "../output/table.ts";
import { print, printJson, printStderr } from "../output/terminal.ts";
import { ago, counted } from "../output/text.ts";

export type ReceiverFlags = Partial<
  Record<(typeof receiverFormats)[number] | "header", string[]> & Record<"template" | "notify", string>
>;

/** The `notify` that the flags of `alerts put` stand for. No error quotes a flag, since they hold secrets. */
export function receiversFrom(flags: ReceiverFlags): ReceiverEntry[] {
  const { header, template, notify } = flags;
  const entries = receiverFormats.flatMap((format) =>
    (flags[format] ?? []).map(
      (given): ReceiverEntry => (format === "pagerduty" ? { format, routingKey: given } : { format, url: given }),
    ),
  );
  if (header || template !== undefined) {
    if (entries.length !== 1)
      throw new UsageError(
        "--header and --template go with one flag such as --webhook. For several receivers, use --notify.",
      );
    Object.assign(entries[0]!, { headers: header && Object.fromEntries(header.map(parseHeader)), template });
  }
  return notify === undefined ? entries : [...entries, ...parseEntries(notify)];
}

function parseHeader(header: string): [string, string] {
  const colon = header.indexOf(":");
  if (colon < 1) throw new UsageError('--header must be a name, a colon and a value, such as "Priority: high".');
  return [header.slice(0, colon).trim(), header.slice(colon + 1).trim()];
}

function parseEntries(json: string): ReceiverEntry[] {
  try {
    return [JSON.parse(json)].flat();
  } catch {
    throw new UsageError('--notify must be JSON, such as [{"format": "slack", "url": "…"}].');
  }
}

export async function testAlert(name: string, options: Options): Promise<void> {
  const { deliveries } = await apiOf(options).alerts.test(name);
  if (deliveries.length === 0) throw new CommandError(`${name} has no receiver to test.`);
  const rows = deliveries.map(({ receiver, format, status, error }) => [receiver, format, error ?? `ok (${status})`]);
  await (options.json ? printJson(deliveries) : print(table(["receiver", "format", "answer"], rows)));
  const failed = deliveries.filter(({ ok }) => !ok);
  if (failed.length > 0) throw new CommandError(`The test failed for ${counted(failed.length, "receiver")}.`);
}

export async function showHistory(name: string, options: Options & { limit: number }): Promise<void> {
  const changes: AlertHistoryEntry[] = [];
  const pageSize = Math.min(options.limit, limits.alertChangesPerPageMax);
  for await (const change of apiOf(options).alerts.history(name, { pageSize }))
    if (changes.push(change) === options.limit) break;
  if (options.json) return printJson(changes);
  if (changes.length === 0) return printStderr(`${name} has no changes in its history.`);
  const rows = changes.map((change) => [
    change.time,
    [change.state, ...marksOf(change)].join(", "),
    JSON.stringify(change.group),
    change.deliveries.map(({ format, state, error }) => `${format} ${state}${error ? ` (${error})` : ""}`).join(", ") ||
      "-",
  ]);
  await print(table(["time", "state", "group", "deliveries"], rows));
}

/** No lines if the alert has no receiver. */
export function receiverTable({ notify, receivers }: AlertDetails): string[] {
  const rows = notify.map(({ id, format, url }) => {
    const status = receivers.find(({ receiver }) => receiver === id);
    return [id, format, url, status?.undelivered ?? 0, status?.abandoned ?? 0, (status && deliveryOf(status)) ?? "-"];
  });
  return rows.length > 0 ? table(["receiver", "format", "url", "undelivered", "abandoned", "last delivery"], rows) : [];
}

export function deliveryOf({ lastDelivery }: Pick<AlertDetails, "lastDelivery">): string | null {
  if (lastDelivery === null) return null;
  const { ok, time, error } = lastDelivery;
  return ok ? `ok ${ago(time)}` : `failed ${ago(time)}: ${error}`;
}
