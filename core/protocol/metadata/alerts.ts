import type { Row } from "../../sql/plan/plan.ts";
import type { DerivedSql, StreamEntry } from "./directory.ts";

/** Durations are kept as they were written. */
export type Rule = ResultRule | SilenceRule;

export interface ResultRule {
  kind: "results";
  /** As it was when the rule was written. Later SQL has to keep its keys, and the columns that `when` reads. */
  query: DerivedSql & { name: string; operator: string; version: number };
  when: string;
  for: string;
  missing: "keep" | "resolve";
}

export interface SilenceRule {
  kind: "silence";
  stream: StreamEntry;
  silent: string;
}

/** The work of an alert's operator. */
export interface AlertWork {
  kind: "alert";
  name: string;
  version: number;
  rule: Rule;
  webhook: string | null;
  secret: string;
}

/** What an alert should be. Its operator is brought into line with it, so an interrupted change can be finished. */
export interface AlertEntry extends AlertWork {
  incarnation: string;
  /** Its first name. */
  operator: string;
  createdAt: number;
  deleted: boolean;
}

/** A webhook's body, and a subscriber's frame. */
export interface AlertChange {
  type: "alert";
  alert: string;
  state: "firing" | "resolved";
  group: Row;
  /** What brought the change about; null if that was the absence of a row. */
  row: Row | null;
  /** The end of the first window in which the condition held, or when the source was last seen. */
  since: string;
  time: string;
}

export interface AlertStatus {
  /** As many as fit in a message. */
  firing: Row[];
  firingCount: number;
  /** Groups for which `when` holds, though not yet for long enough. */
  pendingCount: number;
  /** It passes over some groups: it holds as many as it can, or its query's last result had no room for all. */
  overflow: boolean;
  /** It judges nothing, since its query or one beneath that has been stopped. */
  stopped: boolean;
  /** Webhooks that wait to be sent, and those that were given up. */
  undelivered: number;
  abandoned: number;
  lastDelivery: WebhookAttempt | null;
}

export interface WebhookAttempt {
  id: string;
  time: string;
  ok: boolean;
  /** Null if there was no answer. */
  status: number | null;
  error: string | null;
}

/** What it judges. While that stays the same, so do its groups. */
export function subjectOf(rule: Rule): string {
  return rule.kind === "results" ? rule.query.operator : rule.stream.incarnation;
}
