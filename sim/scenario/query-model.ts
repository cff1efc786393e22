import type { Random } from "../platform/random.ts";

/** A reading of a scenario. Values are whole numbers, so every sum is exact in any order. */
export interface Reading {
  id: number;
  source: string;
  time: number;
  site?: string;
  v?: number;
}

export type Row = Record<string, unknown>;

/** A query's SQL, with a model that computes its results in one process and without the SQL engine. */
export interface QueryModel {
  sql: string;
  lengthMs: number;
  everyMs: number;
  key: Shape["key"];
  passes(reading: Reading): boolean;
  answer(readings: Reading[], maxGroups: number): { rows: Row[]; other?: Row };
}

const orNull = (values: number[], of: () => number | undefined) => (values.length > 0 ? of() : null);
const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

/** Each function takes the non-NULL values, in ascending order. */
const aggregates: Record<string, (values: number[], readings: Reading[]) => unknown> = {
  "COUNT(*)": (_, readings) => readings.length,
  "COUNT(DISTINCT v)": (values) => new Set(values).size,
  "SUM(v)": (values) => orNull(values, () => sum(values)),
  "AVG(v)": (values) => orNull(values, () => sum(values) / values.length),
  "MIN(v)": (values) => orNull(values, () => values[0]),
  "MAX(v)": (values) => orNull(values, () => values.at(-1)),
  "MEDIAN(v)": (values) => orNull(values, () => values[Math.ceil(values.length / 2) - 1]),
  "MAX(time)": (_, readings) => Math.max(...readings.map(({ time }) => time)),
};

interface Shape {
  filtered?: boolean;
  key: "site" | "source" | undefined;
  lengthS: number;
  everyS: number;
  /** Selected as a0, a1 and so on. The first is COUNT(*). */
  aggregates: readonly string[];
}

const windows = [
  [5, 5],
  [10, 5],
  [15, 10],
  [30, 30],
  [34, 10],
] as const;

/** One straggler revises several of these windows. The last three have enough panes to be built from stored blocks. */
export const rollingWindows = [
  [10, 2],
  [30, 5],
  [32, 2],
  [47, 5],
  [90, 5],
] as const;

/** Picks from only a few shapes, so that queries often share a fold. */
export function randomQuery(
  random: Random,
  stream: string,
  from: readonly (readonly [lengthS: number, everyS: number])[] = windows,
): QueryModel {
  const filtered = random.chance(0.5);
  const key = random.pick([undefined, "site", "source"]);
  const [lengthS, everyS] = random.pick(from);
  const chosen = Object.keys(aggregates).filter((name) => name === "COUNT(*)" || random.chance(0.3));
  return queryModelOf(stream, { filtered, key, lengthS, everyS, aggregates: chosen });
}

export function queryModelOf(
  stream: string,
  { filtered, key, lengthS, everyS, aggregates: chosen }: Shape,
): QueryModel {
  const where = filtered ? "WHERE v > -20" : "";
  const columns = [...(key ? [key] : []), ...chosen.map((name, index) => `${name} AS a${index}`)];
  const grouping = key ? `GROUP BY ${key}` : "";

  const rowOf = (keyValue: string | undefined, readings: Reading[]): Row => {
    const values = readings.flatMap(({ v }) => v ?? []).sort((left, right) => left - right);
    const cells = chosen.map((name, index) => [`a${index}`, aggregates[name]!(values, readings)]);
    return { ...(key && { [key]: keyValue ?? null }), ...Object.fromEntries(cells) };
  };
  return {
    sql: `SELECT ${columns.join(", ")} FROM ${stream} ${where} ${grouping} WINDOW ${lengthS}s EVERY ${everyS}s`,
    lengthMs: lengthS * 1000,
    everyMs: everyS * 1000,
    key,
    passes: ({ v }) => !filtered || (v !== undefined && v > -20),
    answer(readings, maxGroups) {
      if (!key) return { rows: [rowOf(undefined, readings)] };
      // `sort` puts undefined last, as SQL does NULL here.
      const kept = [...new Set(readings.map((reading) => reading[key]))].sort().slice(0, maxGroups);
      const rest = readings.filter((reading) => !kept.includes(reading[key]));
      const rows = kept.map((value) =>
        rowOf(
          value,
          readings.filter((reading) => reading[key] === value),
        ),
      );
      return { rows, ...(rest.length > 0 && { other: rowOf(undefined, rest) }) };
    },
  };
}
