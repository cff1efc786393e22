import { fieldsIn } from "../archive/pruning.ts";
import { excerpt } from "../sql/error.ts";
import type { AggregatePlan } from "../sql/plan/plan.ts";

/** By the key of a counter's measure, how many of its steps went up and how many down. */
export type Moves = Record<string, [rises: number, falls: number]>;

/** Changes and returns `total`. */
export function addMoves(total: Moves, moves: Moves): Moves {
  for (const [measure, [rises, falls]] of Object.entries(moves))
    total[measure] = [(total[measure]?.[0] ?? 0) + rises, (total[measure]?.[1] ?? 0) + falls];
  return total;
}

/** As `Moves`, for each of the windows that were published last and in which the counter moved. */
export type RecentMoves = Record<string, [start: number, rises: number, falls: number][]>;

const recentWindowsMax = 32;

/** A revision takes the place of the window's earlier result, so that no step is counted twice. */
export function withWindowMoves(recent: RecentMoves, start: number, moves: Moves): RecentMoves {
  const measures = Object.keys({ ...recent, ...moves });
  return Object.fromEntries(
    measures.map((measure) => {
      const windows = (recent[measure] ?? []).filter(([other]) => other !== start);
      const [rises, falls] = moves[measure] ?? [0, 0];
      if (rises + falls > 0) windows.push([start, rises, falls]);
      return [measure, windows.slice(-recentWindowsMax)];
    }),
  );
}

export function totalMoves(recent: RecentMoves): Moves {
  const total: Moves = {};
  for (const [measure, windows] of Object.entries(recent))
    for (const [, rises, falls] of windows) addMoves(total, { [measure]: [rises, falls] });
  return total;
}

/** The keys of the measures that fall more often than they rise. One fall alone may be a reset. */
export function mostlyFalling(moves: Moves): string[] {
  return Object.entries(moves).flatMap(([measure, [rises, falls]]) => (falls > Math.max(1, rises) ? measure : []));
}

export function fallingWarnings({ measures }: AggregatePlan, falling: readonly string[]): string[] {
  return measures
    .filter(({ key }) => falling.includes(key))
    .map(({ argument }) => {
      const [field] = fieldsIn([argument]);
      return (
        `${field === undefined ? "A value" : `"${excerpt(field)}"`} mostly falls, but INCREASE and RATE take it for a ` +
        "counter, and a large fall for a reset. For a level that may fall, use DELTA, or SLOPE for its rate."
      );
    });
}
