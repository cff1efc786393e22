/* Made-up changes with a rule's real columns, for checking templates and for test messages. */
import { resultPlanOf } from "../folds/query-set.ts";
import type { AlertChange, Rule } from "../protocol/metadata/alerts.ts";
import { shapeOf } from "../sql/plan/derived/shape.ts";
import type { Row } from "../sql/plan/plan.ts";

/** The columns of a message's `group` and `row`, and which of them hold lists. */
export type MessageColumns = Record<"group" | "row" | "lists", readonly string[]>;

export const silenceColumns: MessageColumns = { group: ["source"], row: ["source", "lastSeen"], lists: [] };

export function messageColumnsOf(rule: Rule): MessageColumns {
  if (rule.kind === "silence") return silenceColumns;
  const { keys, columns } = shapeOf(resultPlanOf(rule.query));
  return {
    group: keys,
    row: columns.map(({ name }) => name),
    lists: columns.filter(({ type }) => type === "list").map(({ name }) => name),
  };
}

/** A firing in which each column says "test", except that those that are `empty` are null. */
export function sampleChange(
  alert: string,
  time: string,
  { group, row, lists }: MessageColumns,
  empty: readonly string[] = [],
): AlertChange {
  const sampleOf = (name: string) => (empty.includes(name) ? null : lists.includes(name) ? ["test"] : "test");
  const rowOf = (names: readonly string[]): Row => Object.fromEntries(names.map((name) => [name, sampleOf(name)]));
  return { type: "alert", alert, state: "firing", group: rowOf(group), row: rowOf(row), since: time, time };
}
