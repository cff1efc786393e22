/* The body that each kind of receiver takes. */
import type { AlertChange } from "../protocol/metadata/alerts.ts";
import type { Receiver, ReceiverFormat } from "../protocol/metadata/receivers.ts";
import { cut, escapeDiscord, escapePlain, escapeSlack } from "./escape.ts";
import { renderJson } from "./json-template.ts";
import type { Template } from "./template.ts";
import { type Burst, burstText, lineOf, textOf } from "./wording.ts";

export type ChatFormat = Exclude<ReceiverFormat, "webhook" | "pagerduty">;

export const isChat = (format: ReceiverFormat): format is ChatFormat => format !== "webhook" && format !== "pagerduty";

/** The least time from one answer to the next message, by each service's published rate. */
export const intervalsMs: Record<ReceiverFormat, number> = {
  webhook: 0,
  slack: 1000,
  discord: 2000,
  ntfy: 5000,
  pagerduty: 500,
};

export const pagerDutyUrl = "https://events.pagerduty.com/v2/enqueue";

/** Slack takes 40,000, but advises 4,000. ntfy takes 4,096 bytes, and a character can take three. */
const charactersMax = { slack: 4000, discord: 2000, ntfy: 1365, pagerduty: 1024 } as const;
const discordSuppressEmbeds = 4;
/** Keeps an event of the widest row well below PagerDuty's 512 KB. */
const detailCharactersMax = 200;

/** The change itself, if there is no template or it fails. */
export function webhookBody(change: AlertChange, template?: Template): string {
  return (template && renderJson(template, change)) ?? JSON.stringify(change);
}

export function chatBody(format: ChatFormat, burst: Burst, template?: Template): string {
  switch (format) {
    case "slack": {
      const text = burstText(burst, escapeSlack, charactersMax.slack, template);
      return JSON.stringify({ text, unfurl_links: false, unfurl_media: false });
    }
    case "discord": {
      const content = burstText(burst, escapeDiscord, charactersMax.discord, template);
      return JSON.stringify({ content, allowed_mentions: { parse: [] }, flags: discordSuppressEmbeds });
    }
    case "ntfy":
      return burstText(burst, escapePlain, charactersMax.ntfy, template);
  }
}

export function triggerBody({ routingKey }: Receiver, incident: string, change: AlertChange, template?: Template) {
  const detail = (value: unknown) => cut(textOf(value, escapePlain), detailCharactersMax);
  const columns = Object.entries({ ...change.group, ...change.row });
  const payload = {
    summary: lineOf(change, escapePlain, template, charactersMax.pagerduty),
    source: detail(change.group) || change.alert,
    severity: change.test ? "info" : "critical",
    timestamp: change.time,
    group: change.alert,
    custom_details: Object.fromEntries(columns.map(([column, value]) => [detail(column), detail(value)])),
  };
  return JSON.stringify({ routing_key: routingKey, event_action: "trigger", dedup_key: incident, payload });
}

export function resolveBody({ routingKey }: Receiver, incident: string): string {
  return JSON.stringify({ routing_key: routingKey, event_action: "resolve", dedup_key: incident });
}

export const contentTypeOf = (format: ReceiverFormat) =>
  format === "ntfy" ? "text/plain; charset=utf-8" : "application/json";

/** Where a receiver's messages go, and with which headers. */
export function addressOf({ format, url, headers = {} }: Receiver): { url: string; headers: Record<string, string> } {
  const given = Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]);
  const all = { "user-agent": "bridgenet", ...Object.fromEntries(given), "content-type": contentTypeOf(format) };
  if (format !== "discord") return { url, headers: all };
  // Otherwise Discord answers before it has saved the message, and reports no failure.
  const waiting = new URL(url);
  waiting.searchParams.set("wait", "true");
  return { url: waiting.href, headers: all };
}
