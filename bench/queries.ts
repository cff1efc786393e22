import { measurements } from "./harness/bodies.ts";

export interface Query {
  /** It has `COUNT(*) AS n`. */
  sql: string;
  /** What `n` adds up to, over all its windows, for each reading of a full body. */
  share: number;
}

function query(columns: string, rest: string, share = 1): Query {
  return { sql: `SELECT COUNT(*) AS n, ${columns} FROM motes ${rest}`, share };
}

function shareWhere(test: (reading: (typeof measurements)[number]) => boolean): number {
  return measurements.filter(test).length / measurements.length;
}

export const oneQuery = [query("source, AVG(temperature) AS mean", "GROUP BY source WINDOW 1m")];

/** No two agree on `WHERE`, `GROUP BY` and pane, so none shares another's fold. */
export const unlikeQueries = [
  ...oneQuery,
  query("MIN(temperature) AS least, MAX(temperature) AS most", "WINDOW 10s"),
  query("source, STDDEV(humidity) AS deviation", "GROUP BY source WINDOW 5m"),
  query("source, LAST(voltage) AS battery", "GROUP BY source WINDOW 30s"),
  query("FLOOR(temperature) AS degree, AVG(humidity) AS mean", "GROUP BY degree WINDOW 1m"),
  query("PERCENTILE(humidity, 0.95) AS high", "WINDOW 1m"),
  query("SUM(temperature * 1.8 + 32) AS total", "WINDOW 1m EVERY 20s", 3),
  query(
    "source, MAX(temperature) AS most",
    "WHERE temperature > 25 GROUP BY source WINDOW 1m",
    shareWhere(({ temperature }) => temperature > 25),
  ),
  query(
    "COUNT(DISTINCT source) AS motes",
    "WHERE voltage < 2.5 WINDOW 1m",
    shareWhere(({ voltage }) => voltage < 2.5),
  ),
  query(
    "TOP_K(temperature, 5) AS hottest",
    "WHERE humidity BETWEEN 40 AND 50 WINDOW 1m",
    shareWhere(({ humidity }) => humidity >= 40 && humidity <= 50),
  ),
];
