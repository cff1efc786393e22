import { expect, test } from "vitest";
import { ndjson, nowMs, read, readings } from "./support.ts";

const one = (object, options = {}) => readings(JSON.stringify(object), options)[0];

test("each reading's source is the first name on the list that it has a value for", () => {
  const body = ndjson([
    { host: "h", Device_ID: "d", id: "never" },
    { host: "h", Device_ID: "", id: "never" },
    { host: "h", Device_ID: "d", id: "never" },
    { host: "h", Device_ID: null, id: "never" },
    { deviceInfo: { devEui: "e" } },
    { SOURCE: "upper", source: "exact" },
    { id: "never" },
  ]);
  expect(readings(body).map(({ source }) => source)).toEqual(["d", "h", "d", "h", "e", "exact", "unknown"]);
  expect(one({ id: 7 }, { source: "url" }).source).toBe("url");
  expect(one({ id: 7 }, { source: "url", sourceField: "ID" }).source).toBe("7");
});

test("fields that gave source and time stay, unless they are spelled like the built-in columns", () => {
  expect(one({ sensor_id: 7, ts: 5 })).toEqual({ source: "7", time: 5000, sensor_id: 7, ts: 5 });
  expect(one({ Source: "a", TIME: 5 })).toEqual({ source: "a", time: 5000 });
});

test("another field called source or time gains an underscore, and overwrites nothing", () => {
  const body = ndjson([1, 2].map((n) => ({ mote: "m", source: `grid${n}`, source_: n, Time: n })));
  expect(readings(body, { sourceField: "mote", timeField: false })).toEqual(
    [1, 2].map((n) => ({ source: "m", time: nowMs, mote: "m", source_: n, source__: `grid${n}`, Time_: n })),
  );
});

test("a reading with no time is stamped", () => {
  const [batch] = read(ndjson([{ time: 5 }, { time: null }, { time: "" }, { time: null, ts: 6 }, {}])).batches;
  expect([...batch.times]).toEqual([5000, nowMs, nowMs, 6000, nowMs]);
  expect([...batch.stamped]).toEqual([0, 1, 1, 0, 1]);
});

test("timeField joins fields, with its plus or the space that a URL makes of it", () => {
  for (const timeField of ["date+time", "date time"]) {
    expect(one({ Date: "31.01.2024", Time: "12:00" }, { timeField })).toEqual({
      source: "unknown",
      time: Date.UTC(2024, 0, 31, 12),
      Date: "31.01.2024",
    });
  }
  expect(one({ "Date Time": 5 }, { timeField: "date time" }).time).toBe(5000);
  expect(read('{"date":"2024-01-31"}', { timeField: "date+time" }).codes).toEqual(["bad_time"]);
});

test("tags are text fields of every reading that has no value of its own", () => {
  const tags = [
    ["site", "7"],
    ["source", "tag"],
  ];
  expect(readings('{"source":"a"}\n{"source":"b","site":"own"}', { tags })).toEqual([
    { source: "a", time: nowMs, site: "7", source_: "tag" },
    { source: "b", time: nowMs, site: "own", source_: "tag" },
  ]);
});

test("names that are special to JavaScript or HTML are ordinary text", () => {
  for (const body of [
    '{"source":"__proto__","__proto__":1,"constructor":"<img src=x>"}',
    "source,__proto__,constructor\n__proto__,1,<img src=x>",
  ]) {
    const [batch] = read(body).batches;
    expect(batch.source(0)).toBe("__proto__");
    expect(batch.entries(0)).toEqual([
      ["__proto__", 1],
      ["constructor", "<img src=x>"],
    ]);
  }
});

test("one text in Windows-1252 does not garble the UTF-8 beside it", () => {
  const body = Buffer.concat([Buffer.from('{"u":"°C"}\n', "latin1"), Buffer.from('{"u":"°C"}')]);
  expect(read(body)).toMatchObject({ readings: [{ u: "°C" }], problems: [{ line: 1, code: "bad_encoding" }] });
});
