import { fieldsIn } from "../archive/pruning.ts";
import { getOrCreate } from "../lists.ts";
import type { Value } from "../protocol/data/reading.ts";
import { sizes } from "../protocol/limits.ts";
import type { Expression } from "../sql/parse/expression.ts";
import { conjunctionOf, conjunctsOf } from "../sql/plan/measure.ts";
import type { AggregatePlan } from "../sql/plan/plan.ts";
import type { PartialAggregate } from "./partial-aggregate.ts";

/*
 * A result does not say whether a group that it lacks had no readings, or had some that the query filtered out. An
 * alert must know: the first may be a dead sensor, and the second is an all-clear. So while an alert asks for it, each
 * result travels with its *presence*: the groups that had readings in the stream. Users never see it.
 */

/** A window's presence, as the JSON of one `PresentGroups` after another. Queries over queries pass it on unread. */
export type Presence = readonly string[];

/** An entry of a `Presence` that had no room for all the groups. */
export const cutShort = "cut";

/** An entry of a `Presence` that lacks the groups of some input windows, since those came without theirs. */
export const untold = "untold";

/** Groups of one query of a stream, whose readings failed the same parts of its WHERE. */
export interface PresentGroups {
  query: string;
  /** For each of those parts, the fields that it reads, in lower case. Empty if the readings passed. */
  failed: string[][];
  /** The query's key columns, and each group's values for them. */
  columns: string[];
  keys: Value[][];
}

/** The fields that some expressions read, in lower case. */
export function lowerCaseFields(expressions: readonly Expression[]): string[] {
  return fieldsIn(expressions).map((name) => name.toLowerCase());
}

/** Divides WHERE into the parts that test a value which the query aggregates, such as `v > 30`, and the others. */
export function splitWhere({ where, measures }: AggregatePlan): { onValues: Expression[]; others: Expression[] } {
  const values = lowerCaseFields(
    measures.flatMap(({ summary, argument }) => (summary.kind === "count" ? [] : argument)),
  );
  const testsValue = (part: Expression) => lowerCaseFields([part]).some((field) => values.includes(field));
  const parts = where ? conjunctsOf(where) : [];
  return { onValues: parts.filter(testsValue), others: parts.filter((part) => !testsValue(part)) };
}

/**
 * A plan to fold, and never to finish, whose groups are the presence: it groups by the outcome of each test on values
 * in place of filtering by it. If WHERE has no such test, the query's own groups are the same.
 */
export function presencePlanOf(plan: AggregatePlan): AggregatePlan {
  const { onValues, others } = splitWhere(plan);
  return { ...plan, where: conjunctionOf(others), groupBy: [...plan.groupBy, ...onValues], measures: [] };
}

/** The presence in one window of `query`, from that window's partial of `presencePlanOf(plan)`. */
export function presenceOf(query: string, plan: AggregatePlan, partial: PartialAggregate): Presence {
  const tested = splitWhere(plan).onValues.map((test) => lowerCaseFields([test]));
  const selected = plan.keyPositions.flatMap((positions, key) => positions.map((position) => ({ key, position })));
  const columns = selected.map(({ position }) => plan.columns[position]!);
  const byOutcomes = new Map<string, PresentGroups>();
  const { groups: present, other } = partial.contents();
  for (const { key: values } of present) {
    const outcomes = values.slice(plan.groupBy.length);
    // A reading that lacks the value, such as a heartbeat, says nothing of it.
    if (outcomes.some((outcome) => typeof outcome !== "boolean")) continue;
    const create = () => ({ query, failed: tested.filter((_, test) => !outcomes[test]), columns, keys: [] });
    getOrCreate(byOutcomes, outcomes.join(), create).keys.push(selected.map(({ key }) => values[key]!));
  }
  const texts = Array.from(byOutcomes.values(), (groups) => JSON.stringify(groups));
  return mergePresence(other ? [cutShort] : [], texts);
}

/**
 * A live query's presence. The groups that passed WHERE are those of its `own` partial. Only the others come from the
 * fold of `presencePlanOf(plan)` that may run `beside` it, since that covers no stored readings.
 */
export function presenceBeside(
  query: string,
  plan: AggregatePlan,
  own: PartialAggregate | undefined,
  beside: PartialAggregate | undefined,
): Presence {
  const hasFailed = (entry: string) => listsIn([entry]).every(({ failed }) => failed.length > 0);
  const rejected = beside ? presenceOf(query, plan, beside).filter(hasFailed) : [];
  return mergePresence(rejected, own ? presenceOf(query, { ...plan, where: undefined }, own) : []);
}

export function listsIn(presence: Presence): PresentGroups[] {
  return presence.flatMap((json) => (json === cutShort || json === untold ? [] : JSON.parse(json)));
}

/** Keeps as much as fits in a message, and `later` first. */
export function mergePresence(earlier: Presence, later: Presence): Presence {
  const kept = new Set<string>();
  let room = sizes.messageBytes;
  for (const entry of new Set([...later, ...earlier])) {
    const fits = entry.length <= room;
    kept.add(fits ? entry : cutShort);
    if (fits) room -= entry.length;
  }
  return [...kept];
}
