import { Dice } from "../dice.ts";

const minute = 60_000;
const sites = ["north-1", "north-1", "north-2", "far north", "North Quay", "south", "north-3"];

/** The time of the newest reading, which on a manual clock is `now()`. */
export const nowMs = Date.parse("2026-04-01T14:20:00Z");

/** The days that the queries look at closely. On each, nothing is sent from 09:00 to 12:30. */
const busyDays = /^2026-(01-(1[2-8]|20)|02-(10|16)|04-01)/;

function timesOf(sensor) {
  const times = [];
  for (let time = Date.parse("2025-12-30") + sensor * minute; time < nowMs; time += 20 * minute) {
    const iso = new Date(time).toISOString();
    const isSent = busyDays.test(iso)
      ? !/T(09|1[01]|12:[012])/.test(iso)
      : Math.floor(time / (20 * minute)) % 19 === sensor && !iso.startsWith("2026-03-04");
    if (isSent) times.push(time + 7000);
  }
  return sensor === 0 ? [...times, nowMs] : times;
}

const dice = new Dice("habits");

/** Three months of seven sensors, whose counters start again now and then. */
export const readings = sites.flatMap((site, sensor) => {
  let kwh = 100;
  return timesOf(sensor).map((time, index) => {
    kwh = index % 300 === 299 ? 1 : kwh + dice.integer(0, 8) / 4;
    const [temp, humidity] = [10 + 15 * dice.share(), dice.integer(300, 700) / 10];
    return { source: `s${sensor}`, time, site, temp, humidity, kwh, door_open: dice.chance(0.1 + sensor / 20) };
  });
});

/** Makes the table `c` of them in DuckDB, whose session is in UTC. */
export const table = `
  SET TimeZone = 'UTC';
  CREATE MACRO present() AS make_timestamptz(${nowMs * 1000});
  CREATE MACRO iso(t) AS strftime(t, '%Y-%m-%dT%H:%M:%S.%gZ');
  CREATE MACRO bucket(length, t) AS iso(time_bucket(length::INTERVAL, t));
  CREATE MACRO steps(low, high, length) AS TABLE
    SELECT iso(range) AS b, epoch(range) AS x FROM range(low::TIMESTAMPTZ, high::TIMESTAMPTZ, length::INTERVAL);
  CREATE TABLE c AS
    SELECT r.* REPLACE (make_timestamptz(1000 * r.time) AS time) FROM (SELECT unnest(from_json('${JSON.stringify(readings)}',
      '[{"source":"VARCHAR","time":"BIGINT","site":"VARCHAR","temp":"DOUBLE","humidity":"DOUBLE","kwh":"DOUBLE","door_open":"BOOLEAN"}]'
    )) AS r)`;
