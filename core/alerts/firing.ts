import { sizes } from "../protocol/limits.ts";
import type { Row } from "../sql/plan/plan.ts";
import { type Change, type GroupState, groupKeyOf, resolve, tombstoneOf, valuesOf } from "./group.ts";
import type { GroupPages } from "./group-pages.ts";

/* What is done with an alert's firing groups, whatever its rule. `now` is the wall clock's time. */

/** As many as fit in a message, sorted. */
export function firingGroups(pages: GroupPages): Row[] {
  const listed = new Map<string, Row>();
  let characters = 0;
  for (const { group, firing } of pages.list((page) => page.firing > 0)) {
    if (!firing) continue;
    const text = JSON.stringify(group);
    characters += text.length;
    if (characters > sizes.messageBytes) break;
    listed.set(text, group);
  }
  return [...listed.keys()].sort().map((text) => listed.get(text)!);
}

/** The groups that are firing, as changes for a receiver that has not heard of them. */
export function firingChanges(pages: GroupPages, now: number): Change[] {
  const changes: Change[] = [];
  for (const { group, firing } of pages.list((page) => page.firing > 0)) {
    if (firing)
      changes.push({ key: groupKeyOf(group), state: "firing", group, row: firing.row, since: firing.since, time: now });
  }
  return changes;
}

/** Tells again of the groups that were last told of `repeatMs` ago. */
export function remindersDue(pages: GroupPages, repeatMs: number, now: number): Change[] {
  const isDue = ({ toldAt }: { toldAt: number }) => toldAt + repeatMs <= now;
  const reminders: Change[] = [];
  if (!isDue({ toldAt: pages.earliest("toldAt") })) return reminders;
  pages.updateAll(isDue, (state, key) => {
    const { group, firing } = state;
    if (!firing || !isDue(firing)) return undefined;
    firing.toldAt = now;
    reminders.push({ key, state: "firing", group, row: firing.row, since: firing.since, time: now, repeat: true });
    return state;
  });
  return reminders;
}

/**
 * Resolves the groups that have the pattern's values, and has them ignore what happened to them up to `through`. An
 * `exact` pattern is a whole group, which is forgotten even if it is not known yet. Returns the groups' keys too.
 */
export function forgetGroups(
  pages: GroupPages,
  pattern: Row,
  { exact, through, now }: { exact: boolean; through: number; now: number },
): { keys: string[]; changes: Change[] } {
  const columns = Object.keys(pattern);
  const wanted = valuesOf(pattern, columns);
  const outcome = { keys: [] as string[], changes: [] as Change[] };
  const forget = (state: GroupState | undefined, key: string) => {
    if (state && valuesOf(state.group, columns) !== wanted) return undefined;
    outcome.keys.push(key);
    if (state?.firing) outcome.changes.push(resolve(state, { row: null, time: now }));
    return tombstoneOf(state?.group ?? pattern, through);
  };
  if (exact) pages.update([groupKeyOf(pattern)], forget);
  else pages.updateAll(() => true, forget);
  return outcome;
}

export function dropAllGroups(pages: GroupPages, now: number): Change[] {
  const changes: Change[] = [];
  pages.updateAll(
    () => true,
    (state) => {
      if (state.firing) changes.push(resolve(state, { row: null, time: now }));
      return null;
    },
  );
  return changes;
}
