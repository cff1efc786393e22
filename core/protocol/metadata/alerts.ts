import type { Row } from "../../sql/plan/plan.ts";
import type { DerivedSql, StreamEntry } from "./directory.ts";
import type { Destinations } from "./receivers.ts";

/** Durations are kept as they were written. */
export type Rule = ResultRule | SilenceRule;

export interface ResultRule {
  kind: "results";
  /**
   * The query when the rule was written. Its later SQL has to keep the keys, and the columns that the conditions read.
   */
  query: DerivedSql & { name: string; operator: string; version: number };
  when: string;
  /** Without it, a group resolves when `when` is false. */
  clear?: string | undefined;
  for: string;
  missing: "keep" | "resolve";
  repeat?: string | undefined;
}

export interface SilenceRule {
  kind: "silence";
  stream: StreamEntry;
  silent: string;
  /** A condition on a source's newest reading. Only the sources that meet it are watched. */
  where?: string | undefined;
  repeat?: string | undefined;
}

/** The configuration of an alert's operator. */
export interface AlertWork extends Destinations {
  kind: "alert";
  name: string;
  version: number;
  rule: Rule;
  secret: string;
}

/** An alert's desired state. Its operator is reconciled with it, so an interrupted change can be finished. */
export interface AlertEntry extends AlertWork {
  incarnation: string;
  /** The operator's original name. If it has moved, its `OperatorLocation` has the current one. */
  operator: string;
  createdAt: number;
  deleted: boolean;
}

/** Fields of a stream on which an alert's rule depends. */
export interface FieldsRead {
  stream: string;
  fields: string[];
}

/** A webhook's body, and a subscriber's frame. */
export interface AlertChange {
  type: "alert";
  alert: string;
  state: "firing" | "resolved";
  group: Row;
  /** The row that caused the change; null if the cause was a missing row. */
  row: Row | null;
  /** The end of the first window in which the condition held, or when the source was last seen. */
  since: string;
  time: string;
  /** It was found more than a window and `wait` after `time`. */
  late?: true;
  /** It tells of earlier windows. The group's state has not changed, so no `resolved` follows. */
  past?: true;
  /** Its window may lack readings. */
  complete?: false;
  /** A reminder that the group is still firing. */
  repeat?: true;
  /** It was sent on request, to try a receiver. */
  test?: true;
}

/** Identifies the query or stream that a rule watches. An alert keeps its groups while this stays the same. */
export function subjectOf(rule: Rule): string {
  return rule.kind === "results" ? rule.query.operator : rule.stream.incarnation;
}
