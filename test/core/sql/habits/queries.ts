/** Queries as users of four other systems type them, in the forms that those systems' documentation shows. */
export const habitualQueries = [
  {
    id: "timescale-1",
    asks: "The mean temperature of each sensor, every five minutes over the last three hours",
    sql: `SELECT time_bucket('5 minutes', time) AS five_min, source, avg(temp) AS avg_temp
FROM conditions
WHERE time > NOW() - INTERVAL '3 hours'
GROUP BY five_min, source
ORDER BY five_min DESC, source;`,
  },
  {
    id: "timescale-2",
    asks: "The first, last, lowest and highest temperature of each sensor on each day of February",
    sql: `SELECT source, time_bucket('1 day', time) AS day,
  first(temp, time) AS first_temp, last(temp, time) AS last_temp, min(temp), max(temp)
FROM conditions
WHERE time >= '2026-02-01' AND time < '2026-03-01'
GROUP BY source, day
ORDER BY day, source;`,
  },
  {
    id: "timescale-3",
    asks: "The latest reading of each sensor",
    sql: `SELECT DISTINCT ON (source) *
FROM conditions
WHERE time > now() - INTERVAL '1 day'
ORDER BY source, time DESC;`,
  },
  {
    id: "timescale-4",
    asks: "The hourly humidity of each sensor for a week, with gaps carried forward and interpolated",
    sql: `SELECT time_bucket_gapfill('1 hour', time) AS hour, source,
  locf(avg(humidity)) AS carried,
  interpolate(avg(humidity)) AS interpolated
FROM conditions
WHERE time >= '2026-01-12 00:00:00+00'::timestamptz AND time < '2026-01-19 00:00:00+00'::timestamptz
GROUP BY hour, source
ORDER BY hour;`,
  },
  {
    id: "timescale-5",
    asks: "The mean temperature of each site in each month of Berlin time",
    sql: `SELECT time_bucket('1 month', time, 'Europe/Berlin') AS month, site,
  round(avg(temp)::numeric, 2) AS avg_temp
FROM conditions
GROUP BY 1, 2
ORDER BY 1, 2;`,
  },
  {
    id: "timescale-6",
    asks: "The median humidity of each site",
    sql: `SELECT site, percentile_cont(0.5) WITHIN GROUP (ORDER BY humidity) AS median_humidity
FROM conditions
GROUP BY site;`,
  },
  {
    id: "timescale-7",
    asks: "The energy that each sensor counted each day, allowing for counter resets",
    sql: `SELECT source, time_bucket('1 day'::interval, time) AS bucket,
  delta(counter_agg(time, kwh)) AS kwh_used
FROM conditions
GROUP BY source, bucket
ORDER BY source, bucket;`,
  },
  {
    id: "timescale-8",
    asks: "The temperature of each sensor over the last day, smoothed over twelve readings",
    sql: `SELECT time, source,
  AVG(temp) OVER (PARTITION BY source ORDER BY time ROWS BETWEEN 11 PRECEDING AND CURRENT ROW) AS smooth_temp
FROM conditions
WHERE time > NOW() - INTERVAL '1 day'
ORDER BY time DESC;`,
  },
  {
    id: "timescale-9",
    asks: "The twenty newest readings taken while a door was open",
    sql: `SELECT * FROM conditions
WHERE door_open = true AND time > NOW() - INTERVAL '12 hours'
ORDER BY time DESC
LIMIT 20;`,
  },
  {
    id: "timescale-10",
    asks: "The approximate 95th percentile of temperature and the number of reporting sensors each day",
    sql: `SELECT time_bucket('1 day', time) AS bucket,
  approx_percentile(0.95, percentile_agg(temp)) AS p95,
  COUNT(DISTINCT source) AS sensors
FROM conditions
GROUP BY bucket
ORDER BY bucket ASC;`,
  },
  {
    id: "questdb-1",
    asks: "The mean temperature of each sensor, every five minutes over the last two hours",
    sql: `SELECT time, source, avg(temp)
FROM conditions
WHERE time > dateadd('h', -2, now())
SAMPLE BY 5m;`,
  },
  {
    id: "questdb-2",
    asks: "The latest reading of each sensor",
    sql: `SELECT * FROM conditions
LATEST ON time PARTITION BY source;`,
  },
  {
    id: "questdb-3",
    asks: "The first, last, lowest and highest temperature of each sensor in each quarter of an hour today",
    sql: `SELECT time, source, first(temp) AS first_temp, last(temp) AS last_temp, min(temp), max(temp)
FROM conditions
WHERE time IN '$today'
SAMPLE BY 15m;`,
  },
  {
    id: "questdb-4",
    asks: "The hourly mean humidity on one day, with gaps carried forward",
    sql: `SELECT time, avg(humidity) avg_humidity
FROM conditions
WHERE time IN '2026-02-10'
SAMPLE BY 1h FILL(PREV);`,
  },
  {
    id: "questdb-5",
    asks: "The number of readings and of reporting sensors on each day of Berlin time",
    sql: `SELECT time, count(), count_distinct(source)
FROM conditions
SAMPLE BY 1d
ALIGN TO CALENDAR TIME ZONE 'Europe/Berlin';`,
  },
  { id: "questdb-6", asks: "The last ten readings", sql: `SELECT * FROM conditions LIMIT -10;` },
  {
    id: "questdb-7",
    asks: "The five sensors with the highest temperature in January",
    sql: `SELECT source, max(temp) AS max_temp, avg(temp) AS avg_temp
FROM conditions
WHERE time IN '2026-01'
ORDER BY max_temp DESC
LIMIT 5;`,
  },
  {
    id: "questdb-8",
    asks: "The mean temperature every six hours for a week, with empty intervals shown as null",
    sql: `SELECT time, avg(temp)
FROM conditions
SAMPLE BY 6h FROM '2026-03-01' TO '2026-03-08' FILL(NULL);`,
  },
  {
    id: "questdb-9",
    asks: "The energy that each sensor counted between consecutive readings on one morning",
    sql: `SELECT time, source, kwh - lag(kwh) OVER (PARTITION BY source ORDER BY time) AS kwh_used
FROM conditions
WHERE time BETWEEN '2026-02-03T06:00:00.000000Z' AND '2026-02-03T12:00:00.000000Z';`,
  },
  {
    id: "questdb-10",
    asks: "The monthly energy use of each sensor whose site matches a pattern",
    sql: `SELECT time, source, last(kwh) - first(kwh) AS kwh_used
FROM conditions
WHERE site ~ 'north'
SAMPLE BY 1M ALIGN TO CALENDAR;`,
  },
  {
    id: "influxql-1",
    asks: "The mean temperature of each sensor, every five minutes over the last hour",
    sql: `SELECT mean("temp") FROM "conditions" WHERE time > now() - 1h GROUP BY time(5m), "source" fill(null)`,
  },
  {
    id: "influxql-2",
    asks: "The latest temperature of each sensor",
    sql: `SELECT LAST("temp") FROM "conditions" GROUP BY "source"`,
  },
  {
    id: "influxql-3",
    asks: "The highest temperature in February, when it occurred and which sensor read it",
    sql: `SELECT MAX("temp"), "source" FROM "conditions" WHERE time >= '2026-02-01T00:00:00Z' AND time < '2026-03-01T00:00:00Z'`,
  },
  {
    id: "influxql-4",
    asks: "The mean humidity every half hour on one day at the sites that match a pattern, with gaps carried forward",
    sql: `SELECT MEAN("humidity") AS "mean_humidity" FROM "conditions" WHERE "site" =~ /^north/ AND time >= '2026-01-20T00:00:00Z' AND time <= '2026-01-21T00:00:00Z' GROUP BY time(30m) fill(previous)`,
  },
  {
    id: "influxql-5",
    asks: "The hourly rate of each sensor's energy counter, every quarter of an hour over the last six hours",
    sql: `SELECT non_negative_derivative(max("kwh"), 1h) FROM "conditions" WHERE time >= now() - 6h GROUP BY time(15m), "source" fill(none)`,
  },
  {
    id: "influxql-6",
    asks: "The lowest and highest temperature of each site on each day of Chicago time in March",
    sql: `SELECT MIN("temp"), MAX("temp") FROM "conditions" WHERE time >= '2026-03-01T06:00:00Z' AND time < '2026-04-01T05:00:00Z' GROUP BY time(1d), "site" tz('America/Chicago')`,
  },
  {
    id: "influxql-7",
    asks: "The 95th percentile of humidity in each series in January",
    sql: `SELECT PERCENTILE("humidity", 95) FROM "conditions" WHERE time >= '2026-01-01' AND time < '2026-02-01' GROUP BY *`,
  },
  {
    id: "influxql-8",
    asks: "The three highest temperatures of the last week",
    sql: `SELECT TOP("temp", 3) FROM "conditions" WHERE time > now() - 7d`,
  },
  {
    id: "influxql-9",
    asks: "The ten newest readings above twenty degrees",
    sql: `SELECT "temp", "humidity", "source" FROM "conditions" WHERE "temp" > 20 ORDER BY time DESC LIMIT 10`,
  },
  {
    id: "influxql-10",
    asks: "The number of readings with a door open in each hour of one day",
    sql: `SELECT COUNT("door_open") FROM "conditions" WHERE "door_open" = true AND time >= '2026-02-16T00:00:00Z' AND time < '2026-02-17T00:00:00Z' GROUP BY time(1h) fill(0)`,
  },
  {
    id: "duckdb-1",
    asks: "The mean temperature of each sensor, every five minutes over the last three hours",
    sql: `SELECT time_bucket(INTERVAL 5 MINUTES, time) AS bucket, source, avg(temp) AS avg_temp
FROM conditions
WHERE time >= now() - INTERVAL 3 HOUR
GROUP BY ALL
ORDER BY ALL;`,
  },
  {
    id: "duckdb-2",
    asks: "The mean temperature and the number of sensors of each site in each month",
    sql: `SELECT date_trunc('month', time) AS month, site, round(avg(temp), 1) AS avg_temp, count(DISTINCT source) AS sensors
FROM conditions
GROUP BY 1, 2
ORDER BY 1, 2;`,
  },
  {
    id: "duckdb-3",
    asks: "The latest reading of each sensor",
    sql: `SELECT *
FROM conditions
QUALIFY row_number() OVER (PARTITION BY source ORDER BY time DESC) = 1;`,
  },
  {
    id: "duckdb-4",
    asks: "The highest and lowest temperature of each sensor and when each occurred",
    sql: `SELECT source, max(temp) AS highest, arg_max(time, temp) AS highest_at, min(temp) AS lowest, arg_min(time, temp) AS lowest_at
FROM conditions
GROUP BY source
ORDER BY highest DESC;`,
  },
  {
    id: "duckdb-5",
    asks: "The median and the 95th percentile of humidity at each site in February",
    sql: `SELECT site, median(humidity) AS p50, quantile_cont(humidity, 0.95) AS p95
FROM conditions
WHERE time >= DATE '2026-02-01' AND time < DATE '2026-03-01'
GROUP BY ALL;`,
  },
  {
    id: "duckdb-6",
    asks: "The one-hour moving average of each sensor's temperature over two days",
    sql: `SELECT source, time,
  avg(temp) OVER (
    PARTITION BY source ORDER BY time
    RANGE BETWEEN INTERVAL 1 HOUR PRECEDING AND CURRENT ROW
  ) AS moving_avg
FROM conditions
WHERE time BETWEEN TIMESTAMP '2026-01-10 00:00:00' AND TIMESTAMP '2026-01-12 00:00:00'
ORDER BY source, time;`,
  },
  {
    id: "duckdb-7",
    asks: "The energy that each sensor counted from one day to the next",
    sql: `WITH daily AS (
  SELECT source, time::DATE AS day, max(kwh) AS reading
  FROM conditions
  GROUP BY ALL
)
SELECT source, day, reading - lag(reading) OVER (PARTITION BY source ORDER BY day) AS kwh_used
FROM daily
ORDER BY source, day;`,
  },
  {
    id: "duckdb-8",
    asks: "The five sensors most often read with the door open, among the sites that match a pattern",
    sql: `SELECT source, count(*) FILTER (WHERE door_open) AS open_readings, count(*) AS readings
FROM conditions
WHERE site ILIKE '%north%'
GROUP BY source
ORDER BY open_readings DESC
LIMIT 5;`,
  },
  {
    id: "duckdb-9",
    asks: "The mean temperature by hour of the day in Amsterdam time",
    sql: `SELECT extract('hour' FROM time AT TIME ZONE 'Europe/Amsterdam') AS hour_of_day, avg(temp) AS avg_temp
FROM conditions
GROUP BY hour_of_day
ORDER BY hour_of_day;`,
  },
  {
    id: "duckdb-10",
    asks: "The days of 2026 on which a site's mean humidity was above fifty percent",
    sql: `SELECT strftime(time, '%Y-%m-%d') AS day, site, avg(humidity) AS avg_humidity
FROM conditions
WHERE year(time) = 2026
GROUP BY day, site
HAVING avg_humidity > 50
ORDER BY day, site;`,
  },
];
