/* Says what the functions that need order should give, by DuckDB's window functions over the same readings. */

const steps = (result) => ({ kind: "steps", result });
const holds = (result) => ({ kind: "holds", result });

/** How each function sums up the rows that `stepsOf` or `holdsOf` make for one window, group and source. */
const functions = {
  INCREASE: { ...steps("sum(increase)"), counter: true },
  RATE: { ...steps("sum(increase / nullif(seconds, 0))"), counter: true },
  DELTA: steps("sum(delta)"),
  CHANGES: { ...steps("sum(changes)"), none: 0 },
  TIME_AVG: holds("sum(area) / nullif(sum(seconds), 0)"),
  INTEGRAL: holds("sum(area)"),
  DURATION: holds("sum(area)"),
};

const calls = [
  ["INCREASE", "kwh"],
  ["RATE", "kwh"],
  ["DELTA", "level"],
  ["CHANGES", "state"],
  ["TIME_AVG", "level"],
  ["INTEGRAL", "level"],
  ["DURATION", "state = 'on'"],
];

/** `window` is SQL such as "WINDOW 1m", or nothing. `with` lists the functions to choose from. */
export function randomSeriesQuery(dice, window, maxGapMs, names = Object.keys(functions)) {
  const chosen = calls.filter(([name]) => names.includes(name) && dice.chance(0.5));
  const columns = (chosen.length > 0 ? chosen : calls.filter(([name]) => names.includes(name))).map(
    ([name, argument]) => ({
      name,
      argument,
      picksReadings: dice.chance(0.1) && "mode = 'a'",
      picksSteps: dice.chance(0.15) && "time % 3 > 0",
    }),
  );
  const [key, where] = [
    dice.pick([undefined, "source", "site", "mode"]),
    dice.chance(0.2) ? "level > 10" : "site IS NOT NULL",
  ];
  const selected = columns.map(({ name, argument, picksReadings, picksSteps }) => {
    const filter = [picksReadings, picksSteps].filter(Boolean).join(" AND ");
    return `${name}(${argument})${filter && ` FILTER (WHERE ${filter})`} AS ${name.toLowerCase()}`;
  });
  const sql = [
    `SELECT ${key ? `${key} AS k, ` : ""}COUNT(*) AS n, ${selected.join(", ")} FROM s`,
    `WHERE ${where}`,
    key && `GROUP BY ${key}`,
    window,
    `MAX GAP ${maxGapMs}ms`,
  ];
  return { sql: sql.filter(Boolean).join(" "), columns, key, where, maxGapMs };
}

export async function loadReadings(duckDb, readings) {
  const names = ["source", "time", "site", "mode", "kwh", "level", "state"];
  const spell = (value) => (typeof value === "string" ? `'${value}'` : (value ?? "NULL"));
  const rows = readings.map((reading) => `(${names.map((name) => spell(reading[name]))})`);
  await duckDb.query(`
    CREATE OR REPLACE TABLE s (source TEXT, time BIGINT, site TEXT, mode TEXT, kwh DOUBLE, level DOUBLE, state TEXT);
    ${rows.length > 0 ? `INSERT INTO s VALUES ${rows}` : ""}`);
}

/** By start, the rows of those of the windows `[start, end]` that have any. */
export async function expectedWindows(duckDb, query, windows, now) {
  const { columns, key = "0", where, maxGapMs } = query;
  const readings = `(SELECT *, ${key} AS k FROM s WHERE ${where})`;
  const spans = `(VALUES ${windows.map(([start, end]) => `(${start}::BIGINT, ${end}::BIGINT)`)}) w(start, finish)`;
  const rows = new Map();
  const rowOf = ({ start, k }) => {
    const blank = Object.fromEntries(columns.map(({ name }) => [name.toLowerCase(), functions[name].none ?? null]));
    const id = JSON.stringify([start, k]);
    if (!rows.has(id)) rows.set(id, { start, row: { ...(query.key && { k }), n: 0, ...blank } });
    return rows.get(id).row;
  };
  const counts = `SELECT start, k, count(*) AS n FROM ${readings} JOIN ${spans} ON time >= start AND time < finish GROUP BY ALL`;
  for (const found of await duckDb.query(counts)) rowOf(found).n = found.n;

  for (const { name, argument, picksReadings, picksSteps } of columns) {
    const { kind, result, counter, none = null } = functions[name];
    const series = `(
      SELECT k, source, time, ${argument} AS v, ${picksSteps || "true"} AS counts
      FROM ${readings} WHERE (${argument}) IS NOT NULL AND ${picksReadings || "true"})`;
    const parts = kind === "steps" ? stepsOf(series, spans, name, counter) : holdsOf(series, spans, maxGapMs, now);
    for (const found of await duckDb.query(`SELECT start, k, ${result} AS result FROM (${parts}) GROUP BY ALL`))
      rowOf(found)[name.toLowerCase()] = found.result ?? none;
  }
  const byStart = {};
  const sorted = [...rows.values()].sort((left, right) => (left.row.k < right.row.k ? -1 : 1));
  for (const { start, row } of sorted) byStart[start] = [...(byStart[start] ?? []), row];
  return byStart;
}

const inOrder = "OVER (PARTITION BY k, source ORDER BY time)";

function stepsOf(series, spans, name, counter) {
  const withoutMistakes = `(
    SELECT * FROM (SELECT *, lag(v) ${inOrder} AS was, lead(v) ${inOrder} AS next FROM ${series})
    WHERE (was - v > abs(was) / 10 AND abs(next - was) <= abs(was) / 10) IS NOT TRUE)`;
  const totals =
    name === "CHANGES"
      ? "sum((v <> earlier)::INT)::DOUBLE AS changes"
      : `sum(CASE WHEN earlier - v > abs(earlier) / 10 THEN v ELSE v - earlier END) AS increase,
         sum(v - earlier) AS delta, sum(time - since) / 1000 AS seconds`;
  return `
    SELECT start, k, source, ${totals}
    FROM (SELECT *, lag(v) ${inOrder} AS earlier, lag(time) ${inOrder} AS since FROM ${counter ? withoutMistakes : series})
    JOIN ${spans} ON time >= start AND time < finish
    WHERE earlier IS NOT NULL AND counts GROUP BY ALL`;
}

function holdsOf(series, spans, maxGapMs, now) {
  const seconds = "CASE WHEN counts THEN greatest(0, least(until, finish) - greatest(time, start)) / 1000 END";
  return `
    SELECT start, k, ${seconds} AS seconds, v::DOUBLE * ${seconds} AS area
    FROM (SELECT *, least(lead(time) ${inOrder}, time + ${maxGapMs}, ${now}) AS until FROM ${series})
    JOIN ${spans} ON time < finish AND (until > start OR time >= start)`;
}

export const rowsByStart = (results) => Object.fromEntries(results.map(({ start, rows }) => [Date.parse(start), rows]));
