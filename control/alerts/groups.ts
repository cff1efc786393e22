import { Failure, notFound } from "../../cluster/errors.ts";
import { callOperator } from "../../cluster/operators/client.ts";
import { groupColumnsOf } from "../../core/alerts/rule.ts";
import { type AlertEntry, subjectOf } from "../../core/protocol/metadata/alerts.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import type { Row } from "../../core/sql/plan/plan.ts";
import { fanOut } from "../../runtime/calls.ts";
import type { Caller } from "../../runtime/port.ts";
import { Dependents } from "../queries/dependents.ts";
import { requireAlert } from "./alerts.ts";

/* Muting and forgetting an alert's groups. */

/** A group as a user names it: by its columns or, if it has only one, by that column's value. */
export type GivenGroup = Row | string;

/** Without a group, mutes the whole alert. A group may leave columns out, and then stands for all that match it. */
export async function muteAlert(caller: Caller, name: string, forMs: number, given: GivenGroup = {}) {
  const entry = await requireAlert(caller, name);
  const reply = await callOperator(caller, entry.operator, "mute", { group: groupOf(entry, given), forMs });
  if (!reply) throw notFound("alert", name);
  return reply.muted;
}

export async function forgetGroup(caller: Caller, name: string, given: GivenGroup): Promise<void> {
  const entry = await requireAlert(caller, name);
  const group = groupOf(entry, given);
  if (Object.keys(group).length < groupColumnsOf(entry.rule).length) throw invalidGroup(entry);
  const reply = await callOperator(caller, entry.operator, "forget", { group });
  if (!reply) throw notFound("alert", name);
  if (!reply.found)
    throw new Failure(404, "group_not_found", `Alert ${name} has no group ${JSON.stringify(group).slice(0, 200)}.`);
}

/** Has every alert that reads a stream forget the groups of one of its sources. */
export async function forgetGroupsOf(
  caller: Caller,
  { stream, incarnation }: Directory,
  source: string,
): Promise<void> {
  const dependents = await Dependents.read(caller);
  const onQueries = dependents.alertsDownstreamOf(
    dependents.queries.filter((query) => query.stream?.incarnation === incarnation),
  );
  const onSilence = dependents.alerts.filter(({ rule, deleted }) => !deleted && subjectOf(rule) === incarnation);
  await fanOut([...onQueries, ...onSilence], ({ operator }) =>
    callOperator(caller, operator, "forget", { stream, source }),
  );
}

function groupOf(entry: AlertEntry, given: GivenGroup): Row {
  const columns = groupColumnsOf(entry.rule);
  if (typeof given === "string" && columns.length === 1) return { [columns[0]!]: given };
  if (typeof given === "string" || Object.keys(given).some((name) => !columns.includes(name)))
    throw invalidGroup(entry);
  return given;
}

function invalidGroup({ name, rule }: AlertEntry): Failure {
  const example = `{${groupColumnsOf(rule)
    .map((column) => `${JSON.stringify(column)}: …`)
    .join(", ")}}`;
  return new Failure(400, "invalid_group", `A group of alert ${name} is written ${example}.`);
}
