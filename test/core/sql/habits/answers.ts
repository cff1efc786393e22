const whole = "source, iso(time), door_open, humidity, kwh, site, temp";
const newest = "QUALIFY row_number() OVER (PARTITION BY source ORDER BY time DESC) = 1";
const ends = "arg_min(temp, time), arg_max(temp, time), min(temp), max(temp)";
const between = (from, to) => `time >= '${from}' AND time < '${to}'`;
const carried = (column, partition = "") => `last_value(${column} IGNORE NULLS) OVER (${partition} ORDER BY b)`;
const ahead = (column) => `last_value(${column} IGNORE NULLS) OVER (PARTITION BY source ORDER BY b DESC)`;

/**
 * What each query asks for, in DuckDB's SQL over the table of readings.ts, with the columns in the order in which we
 * give them. A query that does not select its bucket has the start of its window first.
 */
export const answers = {
  "timescale-1": `SELECT bucket('5 minutes', time), source, avg(temp) FROM c WHERE time > present() - INTERVAL 3 HOURS
    GROUP BY ALL ORDER BY 1 DESC, 2`,
  "timescale-2": `SELECT source, bucket('1 day', time), ${ends} FROM c WHERE ${between("2026-02-01", "2026-03-01")}
    GROUP BY ALL ORDER BY 2, 1`,
  "timescale-3": `SELECT ${whole} FROM c WHERE time > present() - INTERVAL 1 DAY ${newest} ORDER BY source`,
  "timescale-4": `
    WITH known AS (SELECT bucket('1 hour', time) AS b, source, avg(humidity) AS v FROM c GROUP BY ALL),
    grid AS (
      SELECT *, CASE WHEN v IS NOT NULL THEN x END AS seen
      FROM steps('2026-01-12', '2026-01-19', '1 hour') CROSS JOIN (SELECT DISTINCT source FROM c) LEFT JOIN known USING (b, source)
    ), sides AS (
      SELECT *, ${carried("v", "PARTITION BY source")} AS v0, ${carried("seen", "PARTITION BY source")} AS x0,
        ${ahead("v")} AS v1, ${ahead("seen")} AS x1 FROM grid
    )
    SELECT b, source, v0, coalesce(v, v0 + (v1 - v0) * (x - x0) / (x1 - x0)) FROM sides ORDER BY 1, 2`,
  "timescale-5": `SELECT iso(time_bucket(INTERVAL 1 MONTH, time, 'Europe/Berlin')), site, round(avg(temp), 2) FROM c
    GROUP BY ALL ORDER BY 1, 2`,
  "timescale-6": "SELECT site, percentile_cont(0.5) WITHIN GROUP (ORDER BY humidity) FROM c GROUP BY 1 ORDER BY 1",
  "timescale-7": `SELECT source, bucket('1 day', time), sum(CASE WHEN kwh < before THEN kwh ELSE kwh - before END)
    FROM (SELECT *, lag(kwh) OVER (PARTITION BY source ORDER BY time) AS before FROM c) GROUP BY ALL ORDER BY 1, 2`,
  "timescale-9": `SELECT ${whole} FROM c WHERE door_open AND time > present() - INTERVAL 12 HOURS ORDER BY time DESC LIMIT 20`,
  "timescale-10": `SELECT bucket('1 day', time), quantile_disc(temp, 0.95), count(DISTINCT source) FROM c
    GROUP BY 1 ORDER BY 1`,

  "questdb-1": `SELECT bucket('5 minutes', time), source, avg(temp) FROM c WHERE time > present() - INTERVAL 2 HOURS
    GROUP BY ALL ORDER BY 1, 2`,
  "questdb-2": `SELECT ${whole} FROM c ${newest} ORDER BY time`,
  "questdb-3": `SELECT bucket('15 minutes', time), source, ${ends} FROM c WHERE time::DATE = present()::DATE
    GROUP BY ALL ORDER BY 1, 2`,
  "questdb-4": `SELECT b, ${carried("v")} FROM steps('2026-02-10', '2026-02-11', '1 hour')
    LEFT JOIN (SELECT bucket('1 hour', time) AS b, avg(humidity) AS v FROM c GROUP BY 1) USING (b) ORDER BY 1`,
  "questdb-5": `SELECT iso(time_bucket(INTERVAL 1 DAY, time, 'Europe/Berlin')), count(*), count(DISTINCT source) FROM c
    GROUP BY 1 ORDER BY 1`,
  "questdb-6": `SELECT * FROM (SELECT ${whole} FROM c ORDER BY time DESC LIMIT 10) ORDER BY 2`,
  "questdb-7": `SELECT source, max(temp), avg(temp) FROM c WHERE ${between("2026-01-01", "2026-02-01")}
    GROUP BY 1 ORDER BY 2 DESC LIMIT 5`,
  "questdb-8": `SELECT b, v FROM steps('2026-03-01', '2026-03-08', '6 hours')
    LEFT JOIN (SELECT bucket('6 hours', time) AS b, avg(temp) AS v FROM c GROUP BY 1) USING (b) ORDER BY 1`,
  "questdb-10": `SELECT bucket('1 month', time), source, arg_max(kwh, time) - arg_min(kwh, time) FROM c
    WHERE regexp_matches(site, 'north') GROUP BY ALL ORDER BY 1, 2`,

  "influxql-1": `SELECT b, v, source FROM steps('2026-04-01 13:20', '2026-04-01 14:25', '5 minutes')
    CROSS JOIN (SELECT DISTINCT source FROM c) LEFT JOIN (
      SELECT bucket('5 minutes', time) AS b, source, avg(temp) AS v FROM c WHERE time > present() - INTERVAL 1 HOUR GROUP BY ALL
    ) USING (b, source) ORDER BY 1, 3`,
  "influxql-4": `SELECT b, ${carried("v")} FROM steps('2026-01-20', '2026-01-21 00:30', '30 minutes') LEFT JOIN (
      SELECT bucket('30 minutes', time) AS b, avg(humidity) AS v FROM c
      WHERE regexp_matches(site, '^north') AND time <= '2026-01-21' GROUP BY 1
    ) USING (b) ORDER BY 1`,
  "influxql-6": `SELECT iso(time_bucket(INTERVAL 1 DAY, time, 'America/Chicago')), min(temp), max(temp), site FROM c
    WHERE ${between("2026-03-01 06:00", "2026-04-01 05:00")} GROUP BY ALL ORDER BY 1, 4`,
  "influxql-7": `SELECT list_sort(list(humidity))[floor(count(*) * 95 / 100 + 0.5)::INTEGER], source FROM c
    WHERE ${between("2026-01-01", "2026-02-01")} GROUP BY 2 ORDER BY 2`,
  "influxql-8": `SELECT list({value: temp, source: source, time: iso(time)} ORDER BY temp DESC)[1:3] FROM c
    WHERE time > present() - INTERVAL 7 DAYS`,
  "influxql-9": "SELECT source, iso(time), temp, humidity FROM c WHERE temp > 20 ORDER BY time DESC LIMIT 10",
  "influxql-10": `SELECT b, count(time) FROM steps('2026-02-16', '2026-02-17', '1 hour')
    LEFT JOIN c ON door_open AND bucket('1 hour', time) = b GROUP BY 1 ORDER BY 1`,

  "duckdb-1": `SELECT bucket('5 minutes', time), source, avg(temp) FROM c WHERE time >= present() - INTERVAL 3 HOURS
    GROUP BY ALL ORDER BY ALL`,
  "duckdb-2": `SELECT iso(date_trunc('month', time)), site, round(avg(temp), 1), count(DISTINCT source) FROM c
    GROUP BY ALL ORDER BY 1, 2`,
  "duckdb-3": `SELECT ${whole} FROM c ${newest} ORDER BY time`,
  "duckdb-4": `SELECT source, max(temp), epoch_ms(arg_max(time, temp)), min(temp), epoch_ms(arg_min(time, temp)) FROM c
    GROUP BY 1 ORDER BY 2 DESC`,
  // Our MEDIAN is the lower of two middle values, and DuckDB's is their mean.
  "duckdb-5": `SELECT site, quantile_disc(humidity, 0.5), quantile_cont(humidity, 0.95) FROM c
    WHERE ${between("2026-02-01", "2026-03-01")} GROUP BY 1 ORDER BY 1`,
  "duckdb-8": `SELECT source, count(*) FILTER (WHERE door_open), count(*) FROM c WHERE site ILIKE '%north%'
    GROUP BY 1 ORDER BY 2 DESC LIMIT 5`,
  "duckdb-9": `SELECT extract('hour' FROM time AT TIME ZONE 'Europe/Amsterdam'), avg(temp) FROM c GROUP BY 1 ORDER BY 1`,
  "duckdb-10": `SELECT strftime(time, '%Y-%m-%d'), site, avg(humidity) AS h FROM c WHERE year(time) = 2026
    GROUP BY ALL HAVING h > 50 ORDER BY 1, 2`,
};

/** For the queries that are refused: a part of what they are told, and SQL that follows that advice. */
export const refusals = {
  "timescale-8": [
    "WINDOW 1h EVERY 5m",
    "SELECT source, AVG(temp) FROM conditions WHERE time > now() - 3h GROUP BY source WINDOW 1h EVERY 5m",
  ],
  "questdb-9": [
    "INCREASE(x)",
    "SELECT source, INCREASE(kwh) FROM conditions WHERE time IN '2026-02-03' GROUP BY source WINDOW 1h",
  ],
  "influxql-3": ["ARG_MAX(source, x)", "SELECT MAX(temp), ARG_MAX(source, temp), ARG_MAX(time, temp) FROM conditions"],
  "influxql-5": [
    "RATE(x) * 3600",
    "SELECT RATE(kwh) * 3600 FROM conditions WHERE time >= now() - 6h GROUP BY time(15m), source",
  ],
  "duckdb-6": [
    "WINDOW 1h EVERY 5m",
    "SELECT source, avg(temp) FROM conditions WHERE time IN '2026-01-10' GROUP BY source WINDOW 1h EVERY 5m",
  ],
  "duckdb-7": ["Save the inner SELECT as a query", "SELECT source, reading - LAG(reading) FROM daily"],
};

/** This is valid SQL of ours too, whose columns are only those that it selects. */
export const warnings = { "influxql-2": 'Nothing says which "source" each row is of. Add it to SELECT.' };
