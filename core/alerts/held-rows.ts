import { cutShort, listsIn, type Presence, untold } from "../folds/presence.ts";
import { getColumn, type Row } from "../sql/plan/plan.ts";
import { hasReadingsIn } from "./filtered-out.ts";
import { holdsValues, type Lineage } from "./lineage.ts";
import type { Verdict } from "./timeline.ts";

/**
 * Tells which rows of a result count as absent, because they are made only of values held from earlier windows. A row
 * that may be so, or is so only in what the conditions read, can still fire its group, but never resolves it.
 */
export function heldRowTest(
  presence: Presence | undefined,
  lineage: Lineage,
  keys: readonly string[],
): (row: Row, verdict: Verdict) => boolean {
  if (!holdsValues(lineage)) return () => false;
  const lists = listsIn(presence ?? []);
  const passed = lists.filter(({ failed }) => failed.length === 0);
  const origins = lineage.origins.map((origin) => ({ ...origin, has: hasReadingsIn(passed, origin, keys) }));
  const read = origins.some(({ isRead }) => isRead) ? origins.filter(({ isRead }) => isRead) : origins;
  const isWhole =
    presence !== undefined &&
    !presence.some((entry) => entry === cutShort || entry === untold) &&
    // New SQL may read other queries, until the lineage has been traced again.
    lists.every((list) => origins.some(({ query }) => query === list.query));
  const readsHeld = read.some(({ holds }) => holds);
  const hasCount = (row: Row) =>
    lineage.counts.some(({ name, none }) => JSON.stringify(getColumn(row, name)) !== JSON.stringify(none));

  return (row, verdict) => {
    if (read.some(({ has }) => has(row))) return false;
    if (origins.some(({ has }) => has(row))) return readsHeld && verdict !== "true";
    return isWhole || (verdict !== "true" && !hasCount(row));
  };
}
