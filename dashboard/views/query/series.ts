import type { Row } from "../../../client/index.ts";
import { getColumn } from "../../../core/sql/plan/plan.ts";
import { formatValue } from "../../format.ts";

/** As many as there are colours that can be told apart. */
const linesMax = 8;

export interface Sample {
  timeMs: number;
  rows: readonly Row[];
}

export interface Lines {
  /** Unix seconds, rising. */
  times: number[];
  /** In the order of their labels. `values` go with `times`. */
  lines: { label: string; values: (number | null)[] }[];
  /** The number of groups, drawn or not. */
  groupCount: number;
}

/** The columns other than `keys` that have held a number. */
export function measuresOf(samples: readonly Sample[], keys: readonly string[]): string[] {
  const names = new Set<string>();
  for (const { rows } of samples) {
    for (const row of rows) for (const name in row) if (typeof row[name] === "number") names.add(name);
  }
  return [...names].filter((name) => !keys.includes(name));
}

/** Whether no two rows of a sample have the same `keys`. Otherwise a line could show only one of them. */
export function haveUniqueKeys(samples: readonly Sample[], keys: readonly string[]): boolean {
  const idOf = (row: Row) => JSON.stringify(keys.map((name) => getColumn(row, name)));
  return samples.every(({ rows }) => rows.length < 2 || new Set(rows.map(idOf)).size === rows.length);
}

/**
 * Which groups are drawn when there are too many. Results are ranked, so the newest result decides. Readings have no
 * stable order, so their labels decide.
 */
export type Choice = "newest" | "by label";

/** A line of `measure` for each value of `keys`. */
export function linesOf(samples: readonly Sample[], keys: readonly string[], measure: string, pick: Choice): Lines {
  const groups = new Map<string, { label: string; byTime: Map<number, number> }>();
  for (const { timeMs, rows } of samples.toReversed()) {
    for (const row of rows) {
      const value = getColumn(row, measure);
      if (typeof value !== "number") continue;
      const key = keys.map((name) => getColumn(row, name));
      const id = JSON.stringify(key);
      if (!groups.has(id)) groups.set(id, { label: key.map(formatValue).join(" · ") || measure, byTime: new Map() });
      const { byTime } = groups.get(id)!;
      if (!byTime.has(timeMs)) byTime.set(timeMs, value);
    }
  }
  const timesMs = [...new Set(samples.map(({ timeMs }) => timeMs))].sort((left, right) => left - right);
  const byLabel = (left: { label: string }, right: { label: string }) => left.label.localeCompare(right.label);
  const ranked = pick === "newest" ? [...groups.values()] : [...groups.values()].sort(byLabel);
  const drawn = ranked.slice(0, linesMax).sort(byLabel);
  return {
    times: timesMs.map((timeMs) => timeMs / 1000),
    lines: drawn.map(({ label, byTime }) => ({ label, values: timesMs.map((timeMs) => byTime.get(timeMs) ?? null) })),
    groupCount: groups.size,
  };
}
