import { listsIn, type Presence, type PresentGroups } from "../folds/presence.ts";
import { getColumn, type Row } from "../sql/plan/plan.ts";
import type { Lineage, Origin } from "./lineage.ts";

/**
 * The alert's groups that had readings in a window. `keys` are their columns. Where no one stream has all of those, as
 * in a cross join, it can only pick from the `known` groups.
 */
export function groupsWithReadings(
  presence: Presence,
  lineage: Lineage,
  keys: readonly string[],
  known: () => Row[],
): Row[] {
  const lists = listsIn(presence);
  const all = lineage.origins.map((origin) => {
    const names = keysIn(origin, keys);
    return { names, groups: lists.flatMap((list) => groupsIn(list, origin, names)) };
  });
  // A join needs each input that shares a key. A union, or a query with no keys, needs any input.
  const keyed = all.filter(({ names }) => names.length > 0);
  const needsAll = !lineage.unites && keyed.length > 0;
  const inputs = needsAll ? keyed : all;
  const whole = inputs.filter(({ names }) => names.length === keys.length);
  if (!needsAll && whole.length === inputs.length) return whole.flatMap(({ groups }) => groups);
  if (inputs.length === 1 && whole.length === 1) return whole[0]!.groups;

  const tests = inputs.map(({ names, groups }) => isAmong(groups, names));
  const candidates = (needsAll && whole[0]?.groups) || [...whole.flatMap(({ groups }) => groups), ...known()];
  return candidates.filter((group) => tests[needsAll ? "every" : "some"]((has) => has(group)));
}

/** Tests whether the group of one of the alert's rows had readings in one origin, by those of its `keys` that this has. */
export function hasReadingsIn(lists: PresentGroups[], origin: Origin, keys: readonly string[]): (row: Row) => boolean {
  const names = keysIn(origin, keys);
  return isAmong(
    lists.flatMap((list) => groupsIn(list, origin, names)),
    names,
  );
}

function keysIn(origin: Origin, keys: readonly string[]): string[] {
  return keys.filter((name) => [...origin.keys, ...origin.constants].some(({ key }) => key === name));
}

function isAmong(groups: Row[], names: string[]): (group: Row) => boolean {
  const spell = (group: Row) => JSON.stringify(names.map((name) => getColumn(group, name)));
  const spellings = new Set(groups.map(spell));
  return (group) => spellings.has(spell(group));
}

/** None if the readings failed a part of WHERE that has nothing to do with the alert's condition. */
function groupsIn({ query, failed, columns, keys }: PresentGroups, origin: Origin, names: string[]): Row[] {
  if (query !== origin.query || !failed.every((fields) => fields.some((field) => origin.values.includes(field))))
    return [];
  const readers = names.map((name) => {
    const position = columns.indexOf(origin.keys.find(({ key }) => key === name)?.column ?? "");
    const constant = origin.constants.find(({ key }) => key === name)?.value ?? null;
    return { name, position, constant };
  });
  return keys.map((values) =>
    Object.fromEntries(
      readers.map(({ name, position, constant }) => [name, position < 0 ? constant : values[position]!]),
    ),
  );
}
