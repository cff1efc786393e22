import { afterAll, test } from "vitest";
import { partNames } from "../../../core/sql/evaluate/operations/time/parts.ts";
import { expectClose, openDuckDb } from "../../support/duckdb.ts";
import { Dice } from "./dice.ts";
import { run } from "./engine.ts";

const duckDb = await openDuckDb();
await duckDb.query("CREATE MACRO iso(t) AS strftime(t AT TIME ZONE 'UTC', '%Y-%m-%dT%H:%M:%S.%gZ')");
afterAll(() => duckDb.close());

const dice = new Dice("times");
const hourMs = 3_600_000;
/** The days around clock changes in the zones below, and around the ends of months and years. */
const days = ["03-07", "03-28", "04-04", "09-05", "10-03", "10-24", "10-31", "01-30", "12-31"];
const times = [
  ...days.flatMap((day) => dice.several(24, 24, (step) => Date.parse(`2026-${day}`) + step * 1.75 * hourMs)),
  ...dice.several(60, 60, () => Date.UTC(2024, 0) + dice.integer(0, 4 * 365 * 24 * hourMs)),
];

const format = "'%Y %y %m %d %-d %j %H %I %M %S %g %f %w %u %V %G %A %a %B %b %p %z 100%%'";
const alike = [
  ...partNames.map((part) => `EXTRACT(${part} FROM time)`),
  ...["year", "dayofweek", "dayofyear", "weekofyear", "hour", "epoch_ms"].map((name) => `${name}(time)`),
  "date_part('minutes', time)",
  `strftime(time, ${format})`,
  "hour(time AT TIME ZONE 'Asia/Tokyo')",
  "strftime('%d %H:%M', timezone('America/Chicago', time))",
  "time AT TIME ZONE 'Asia/Tokyo' >= '2026-03-29 08:00'",
  "time AT TIME ZONE 'Asia/Tokyo' >= TIMESTAMP '2026-03-29 08:00'",
  "time >= '2026-10-25 02:30'",
  "time < '2026-03-29 02:30:00'",
  "time >= '2026-03-29 02:30:00+02'",
  "time BETWEEN DATE '2026-03-29' AND TIMESTAMP '2026-10-04 12:00:00'",
  "time::date = DATE '2026-03-29'",
  "time::date IN ('2026-03-29', '2026-10-25')",
  "date_trunc('day', time) IN ('2026-03-29', '2026-10-25')",
  "time::date::text",
  "day(time::date + 1)",
  "time - date_trunc('day', time) > INTERVAL '200 minutes'",
];
// Where the clocks change we follow Postgres in two things, which are left out here: days are added before hours,
// and the start of a repeated hour is never later than the time itself.
const timestamps = [
  ...["second", "minute", "day", "week", "month", "quarter", "year"].map((unit) => `date_trunc('${unit}', time)`),
  ...["'1 day'", "'90 minutes'", "1 MONTH", "'2' YEARS", "'1 month 2 weeks'", "'01:30:00'"].flatMap((length) => [
    `time + INTERVAL ${length}`,
    `time - INTERVAL ${length}`,
  ]),
  "'1.5 days'::interval + time",
  "to_timestamp(epoch_ms(time) / 1000)",
];
const buckets = ["5 minutes", "1 day", "2 days", "7 days", "2 weeks", "1 month", "3 months", "1 year"];

test.each(["UTC", "Europe/Oslo", "America/Santiago", "Asia/Kathmandu", "Australia/Lord_Howe"])(
  "time functions in %s equal DuckDB's",
  async (zone) => {
    const pairs = [
      ...alike.map((sql) => [sql, sql]),
      ...timestamps.map((sql) => [sql, `iso(${sql})`]),
      ...buckets.map((length) => [
        `time_bucket('${length}', time)`,
        `iso(time_bucket(INTERVAL '${length}', time, '${zone}'))`,
      ]),
    ];
    const select = (side) => `SELECT ${pairs.map((pair, index) => `${pair[side]} AS c${index}`)}`;
    const theirs = await duckDb.query(`SET TimeZone = '${zone}'; ${select(1)}
      FROM (SELECT make_timestamptz(1000 * unnest([${times}])) AS time)`);
    const ours = run(
      `${select(0)} FROM s TIME ZONE '${zone}'`,
      times.map((time) => ({ time })),
    );
    for (const [index, [sql]] of pairs.entries()) {
      const column = (rows) => Object.fromEntries(rows.map((row, at) => [ours[at].time, row[`c${index}`]]));
      expectClose(column(ours), column(theirs), sql);
    }
  },
);
