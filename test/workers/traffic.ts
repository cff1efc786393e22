import { Random } from "../../sim/platform/random.ts";

export const T = Date.UTC(2020, 0, 1);
export const places = ["wnam", "enam", "weur", "eeur", "apac", "oc", "sam"];

export const serialsOf = (transcript) => transcript.readings().map(({ serial }) => serial);

/** Sends 50,000 readings, which as frames are more than any socket may leave unacknowledged. Returns their serials. */
export async function sendBulk(api, stream) {
  const serials = Array.from({ length: 50_000 }, (_, serial) => serial);
  const note = "x".repeat(320);
  for (let from = 0; from < serials.length; from += 2000) {
    await api.send(
      stream,
      serials.slice(from, from + 2000).map((serial) => ({ serial, note })),
    );
  }
  return serials;
}

/** Numbered readings, written as subscribers get them. One in ten has no `temp`. */
export class Sensors {
  sent = [];
  readonly #random = new Random(1);

  next(count, time) {
    const between = (least, most) => Math.floor(this.#random.between(least, most));
    const readings = Array.from({ length: count }, (_, index) => ({
      source: `s${between(0, 100)}`,
      time: new Date(time).toISOString(),
      serial: this.sent.length + index,
      site: `site${between(0, 30)}`,
      lat: between(5000, 6000) / 100,
      lon: between(0, 2000) / 100,
      ...(between(0, 10) > 0 && { temp: between(0, 100) }),
    }));
    this.sent.push(...readings);
    return readings;
  }
}

function distanceKm(from, to) {
  const radians = Math.PI / 180;
  const haversine = (degrees) => Math.sin((degrees * radians) / 2) ** 2;
  const across = Math.cos(from.lat * radians) * Math.cos(to.lat * radians) * haversine(from.lon - to.lon);
  return 2 * 6371.0088 * Math.asin(Math.sqrt(haversine(from.lat - to.lat) + across));
}

/** Conditions for each `n` up to 30, beside the same in JavaScript, where a comparison with `undefined` is false. */
const conditions = [
  (n) => [`site = 'site${n}'`, ({ site }) => site === `site${n}`],
  (n) => [`temp BETWEEN ${3 * n} AND ${3 * n + 9}`, ({ temp }) => temp >= 3 * n && temp <= 3 * n + 9],
  (n) => [`source IN ('s${n}', 's${n + 40}')`, ({ source }) => source === `s${n}` || source === `s${n + 40}`],
  (n) => [`temp < ${n} OR site = 'site${n}'`, ({ temp, site }) => temp < n || site === `site${n}`],
  (n) => [`DISTANCE_KM(lat, lon, 55, ${n / 2}) < 150`, (at) => distanceKm(at, { lat: 55, lon: n / 2 }) < 150],
  (n) => [`NOT (temp > ${n} OR lat < 52)`, ({ temp, lat }) => temp <= n && lat >= 52],
  (n) => [`temp IS NULL AND lon >= ${n / 2}`, ({ temp, lon }) => temp === undefined && lon >= n / 2],
];

/** The SQL of a filter, different for each index up to 210, and a scan that gives what it should. */
export function filterNumber(index, stream) {
  const [condition, keeps] = conditions[index % conditions.length](Math.floor(index / conditions.length));
  const projects = index % 3 === 0;
  const project = ({ source, time, serial, lat }) => ({ source, time, serial, north: lat - 50 });
  return {
    sql: `SELECT ${projects ? "serial, lat - 50 AS north" : "*"} FROM ${stream} WHERE ${condition}`,
    scan: (readings) => readings.filter(keeps).map((reading) => (projects ? project(reading) : reading)),
  };
}

/** Order holds only within one leaf's share of one partition. */
export const bySerial = (readings) => readings.toSorted((left, right) => left.serial - right.serial);
