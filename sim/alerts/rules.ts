import { sum } from "../experiments/support/statistics.ts";
import type { Random } from "../platform/random.ts";

/* Random queries and rules, each as the text that a user writes and as plain functions. */

export const hourMs = 3_600_000;

export interface Reading {
  source: string;
  site: string;
  time: number;
  /** Absent in a heartbeat. */
  v?: number;
}

export type Row = { site?: string; mean: number | null; n: number };

/** The alert reads the last of `sql`. */
export interface QueryModel {
  sql: Record<string, string>;
  grouped: boolean;
  /** Whether a group that it filters out is known to have had readings, if the condition reads `mean` and if not. */
  filters: { mean: boolean; n: boolean };
  /** One window's rows, and the sites that it counts as having had readings. */
  answer(readings: Reading[]): { rows: Row[]; present: string[] };
}

export interface ConditionModel {
  when: string;
  clear?: string;
  reads: ("mean" | "n")[];
  holds(row: Row): boolean | null;
  clears?(row: Row): boolean | null;
}

export interface RuleModel extends ConditionModel {
  query: QueryModel;
  forMs: number;
  missing: "keep" | "resolve";
}

function rowOf(readings: Reading[]): Row {
  const values = readings.flatMap(({ v }) => v ?? []);
  return { mean: values.length > 0 ? sum(values) / values.length : null, n: readings.length };
}

const sitesOf = (readings: Reading[]) => [...new Set(readings.map(({ site }) => site))].sort();
const rowsOf = (readings: Reading[]) =>
  sitesOf(readings).map((site) => ({ site, ...rowOf(readings.filter((each) => each.site === site)) }));
const isHigh = ({ mean }: Row) => mean !== null && mean > 4;

const columns = "AVG(v) AS mean, COUNT(*) AS n FROM s";
const bySite = (where = "") => `SELECT site, ${columns} ${where} GROUP BY site WINDOW 1h`;

const queries: QueryModel[] = [
  {
    sql: { q: bySite() },
    grouped: true,
    filters: { mean: false, n: false },
    answer: (readings) => ({ rows: rowsOf(readings), present: [] }),
  },
  {
    sql: { q: `SELECT ${columns} WINDOW 1h` },
    grouped: false,
    filters: { mean: false, n: false },
    answer: (readings) => ({ rows: readings.length > 0 ? [rowOf(readings)] : [], present: [] }),
  },
  {
    sql: { q: `${bySite()} HAVING mean > 4` },
    grouped: true,
    filters: { mean: true, n: true },
    answer: (readings) => ({ rows: rowsOf(readings).filter(isHigh), present: sitesOf(readings) }),
  },
  {
    sql: { q: `${bySite()} ORDER BY n DESC LIMIT 2` },
    grouped: true,
    filters: { mean: true, n: true },
    answer: (readings) => ({
      rows: rowsOf(readings)
        .sort((left, right) => right.n - left.n)
        .slice(0, 2),
      present: sitesOf(readings),
    }),
  },
  {
    sql: { q: bySite("WHERE v > 4") },
    grouped: true,
    filters: { mean: true, n: false },
    answer: (readings) => ({
      rows: rowsOf(readings.filter(({ v = 0 }) => v > 4)),
      present: sitesOf(readings.filter(({ v }) => v !== undefined)),
    }),
  },
  {
    sql: { base: bySite(), q: "SELECT * FROM base WHERE mean > 4" },
    grouped: true,
    filters: { mean: true, n: false },
    answer: (readings) => ({ rows: rowsOf(readings).filter(isHigh), present: sitesOf(readings) }),
  },
];

const isWarm = ({ mean }: Row) => (mean === null ? null : mean > 6);

const conditions: ConditionModel[] = [
  { when: "mean > 6", reads: ["mean"], holds: isWarm },
  {
    when: "mean > 6",
    clear: "mean < 3",
    reads: ["mean"],
    holds: isWarm,
    clears: ({ mean }) => (mean === null ? null : mean < 3),
  },
  { when: "n = 0", reads: ["n"], holds: ({ n }) => n === 0 },
  { when: "n < 2", reads: ["n"], holds: ({ n }) => n < 2 },
  { when: "n > 1", reads: ["n"], holds: ({ n }) => n > 1 },
  { when: "n = 0 OR mean > 6", reads: ["n", "mean"], holds: (row) => row.n === 0 || isWarm(row) },
  { when: "n > 1 AND mean > 6", reads: ["n", "mean"], holds: (row) => row.n > 1 && isWarm(row) },
];

export function randomRule(random: Random): RuleModel {
  return {
    ...random.pick([...conditions, ...conditions.slice(0, 3)]),
    query: random.pick([...queries, queries[0]!]),
    forMs: random.pick([0, 0, 1, 2]) * hourMs,
    missing: random.pick(["keep", "keep", "resolve"]),
  };
}
