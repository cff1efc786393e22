import { Random } from "../../sim/platform/random.ts";

export const readingsPerBody = 1000;
export const sources = 54;

export type Format = "CSV" | "NDJSON" | "line protocol";

/** Placeholders of the right width, which are overwritten in each body. */
const timeMark = "T".repeat(13);
const serialMark = "S".repeat(6);

type Row = Record<string, string>;

const layouts: Record<Format, (rows: Row[]) => string[]> = {
  CSV: (rows) => [Object.keys(rows[0]!), ...rows.map(Object.values)].map((cells) => cells.join(",")),
  NDJSON: (rows) =>
    rows.map(({ source, ...numbers }) => {
      const members = Object.entries(numbers).map(([name, digits]) => `"${name}":${digits}`);
      return `{"source":"${source}",${members.join(",")}}`;
    }),
  // In nanoseconds, as InfluxDB's clients send them.
  "line protocol": (rows) =>
    rows.map(({ source, time, ...numbers }) => {
      const fields = Object.entries(numbers).map(([name, digits]) => `${name}=${digits}`);
      return `motes,source=${source} ${fields.join(",")} ${time}000000`;
    }),
};

const random = new Random(1);
const rows = Array.from({ length: readingsPerBody }, (_, index) => ({
  source: `mote-${index % sources}`,
  time: timeMark,
  temperature: (random.between(150_000, 300_000) / 10_000).toFixed(4),
  humidity: (random.between(300_000, 600_000) / 10_000).toFixed(4),
  light: serialMark,
  voltage: (random.between(240_000, 280_000) / 100_000).toFixed(5),
}));

/** What every full body holds, beside its times and its serial. */
export const measurements = rows.map(({ temperature, humidity, voltage }) => ({
  temperature: Number(temperature),
  humidity: Number(humidity),
  voltage: Number(voltage),
}));

export interface BodyMaker {
  (): Buffer;
  /** The number of readings in each body. */
  readings: number;
}

/**
 * Returns a maker of bodies: 54 sources in turn, a time and four numbers. Every body is stamped with the present and has
 * a serial in its `light`, so that no reading is a duplicate, and making one costs the sender next to nothing.
 */
export function bodyMaker(format: Format, readings = readingsPerBody): BodyMaker {
  const makers = Array.from({ length: Math.ceil(sources / readings) }, (_, index) =>
    stamper(layouts[format](rows.slice(index * readings, (index + 1) * readings)).join("\n")),
  );
  let serial = 100_000;
  return Object.assign(() => makers[serial % makers.length]!(serial++), { readings });
}

function stamper(text: string): (serial: number) => Buffer {
  const template = Buffer.from(text);
  const placesOf = (mark: string) => Array.from(text.matchAll(new RegExp(mark, "g")), ({ index }) => index);
  const [times, serials] = [placesOf(timeMark), placesOf(serialMark)];
  return (serial) => {
    const body = Buffer.from(template);
    const now = Date.now();
    const serialDigits = Buffer.from(String(serial));
    for (let from = 0; from < times.length; from += sources) {
      // Each source's readings are 1 ms apart, and end now.
      const timeDigits = Buffer.from(String(now - Math.floor((times.length - from) / sources)));
      for (const place of times.slice(from, from + sources)) body.set(timeDigits, place);
    }
    for (const place of serials) body.set(serialDigits, place);
    return body;
  };
}

/** Reads the serial from a body of NDJSON or line protocol. */
export function serialOf(body: Buffer): number {
  return Number(/light\W+(\d+)/.exec(body.toString("latin1", 0, 200))![1]);
}

export function* linesOf(body: Buffer): Generator<Buffer> {
  let start = 0;
  for (let end = body.indexOf(0x0a); end >= 0; start = end + 1, end = body.indexOf(0x0a, start)) {
    yield body.subarray(start, end);
  }
  yield body.subarray(start);
}
