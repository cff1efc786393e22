import type { Value } from "../../protocol/data/reading.ts";
import { SqlError } from "../error.ts";
import { isWindowStart } from "../evaluate/operations/time/time-operations.ts";
import { compareBy, scalar } from "../evaluate/sort.ts";
import { canonicalInAnyCase } from "../parse/canonical.ts";
import type { Ordering, Statement } from "../parse/statement.ts";
import { selectedIndex } from "./grouping.ts";
import { getColumn, type Row } from "./plan.ts";

/** ORDER BY and LIMIT over the rows of all the windows, as in the systems that group by a bucket of time. */
export interface OrderingAcross {
  /** The rows of each window stay together, since the first thing that they are ordered by is their window. */
  readonly byWindow: boolean;
  /** The rows that are kept, in order. They must be given oldest window first, and each window's in its own order. */
  arrange<Entry extends { start: number; row: Row }>(entries: Entry[], columns: readonly string[]): Entry[];
}

/** Undefined if the windows' own order will do. Throws an `SqlError` for an order that the rows do not show. */
export function orderingAcross({ across, orderBy, items }: Statement): OrderingAcross | undefined {
  if (!across || (orderBy.length === 0 && across.limit === undefined)) return undefined;
  const spellings = items.map(({ expression }) => canonicalInAnyCase(expression));
  const columnOf = ({ expression }: Ordering): number | "start" => {
    const named = selectedIndex(expression, items, "ORDER BY");
    const index = named < 0 ? spellings.indexOf(canonicalInAnyCase(expression)) : named;
    return isWindowStart(items[index]?.expression ?? expression) ? "start" : index;
  };
  const positions = orderBy.map(columnOf);
  const byWindow = orderBy.length === 0 || positions[0] === "start";
  const unselected = positions.indexOf(-1);
  if (unselected >= 0 && !byWindow) {
    const message = "To order rows across buckets by this, select it too.";
    throw new SqlError("sql_unsupported", message, orderBy[unselected]!.expression.offset);
  }
  // Each window's rows are already in order, which a stable sort keeps.
  const shown = unselected < 0 ? orderBy : orderBy.slice(0, unselected);
  return {
    byWindow,
    arrange(entries, columns) {
      const valuesOf = ({ start, row }: (typeof entries)[0]): Value[] =>
        positions
          .slice(0, shown.length)
          .map((position) => (position === "start" ? start : scalar(getColumn(row, columns[position]!))));
      return entries
        .map((entry) => ({ entry, values: valuesOf(entry) }))
        .sort((left, right) => compareBy(shown, left.values, right.values))
        .slice(0, across.limit)
        .map(({ entry }) => entry);
    },
  };
}
