import type { Random } from "./random.ts";

/** A reading of a scenario. Values are whole numbers, so every sum is exact in any order. */
export interface Reading {
  id: number;
  source: string;
  time: number;
  site?: string;
  v?: number;
}

type Row = Record<string, unknown>;

/** A query with its plain twin: what one process would compute, written without the engine. */
export interface Question {
  sql: string;
  lengthMs: number;
  everyMs: number;
  passes(reading: Reading): boolean;
  answer(readings: Reading[], maxGroups: number): { rows: Row[]; other?: Row };
}

const filters: { sql: string; passes(reading: Reading): boolean }[] = [
  { sql: "", passes: () => true },
  { sql: "WHERE v > -20", passes: ({ v }) => v !== undefined && v > -20 },
];

const orNull = (values: number[], of: () => number | undefined) => (values.length > 0 ? of() : null);
const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

/** Each takes the values that are not NULL, ascending. */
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

/** Few shapes, so that queries often share a fold. */
export function randomQuestion(random: Random, stream: string): Question {
  const filter = random.pick(filters);
  const key = random.pick([undefined, "site", "source"]);
  const [lengthS, everyS] = random.pick([
    [5, 5],
    [10, 5],
    [15, 10],
    [30, 30],
  ]);
  const chosen = Object.keys(aggregates).filter((name) => name === "COUNT(*)" || random.chance(0.3));
  const columns = [...(key ? [key] : []), ...chosen.map((name, index) => `${name} AS a${index}`)];
  const grouping = key ? `GROUP BY ${key}` : "";

  const rowOf = (keyValue: string | undefined, readings: Reading[]): Row => {
    const values = readings.flatMap(({ v }) => v ?? []).sort((left, right) => left - right);
    const cells = chosen.map((name, index) => [`a${index}`, aggregates[name]!(values, readings)]);
    return { ...(key && { [key]: keyValue ?? null }), ...Object.fromEntries(cells) };
  };
  return {
    sql: `SELECT ${columns.join(", ")} FROM ${stream} ${filter.sql} ${grouping} WINDOW ${lengthS}s EVERY ${everyS}s`,
    lengthMs: lengthS * 1000,
    everyMs: everyS * 1000,
    passes: filter.passes,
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
