import { describe, expect, test } from "vitest";
import { limits } from "../../../../core/protocol/limits.ts";
import { decode, fields, nowMs, read, readings } from "../support.ts";

const line = { format: "line" };
const many = (count, item) => Array.from({ length: count }, (_, index) => item(index)).join(",");

test("a point gives its measurement, tags and fields", () => {
  const body = 'air,host=s7,site=oslo temp=21.5,count=3i,free=7u,open=t,note="a \\"b\\"" 1700000000123456000';
  expect(readings(body)).toEqual([
    {
      source: "s7",
      time: 1_700_000_000_123.456,
      ...{ measurement: "air", host: "s7", site: "oslo", temp: 21.5, count: 3, free: 7, open: true, note: 'a "b"' },
    },
  ]);
});

test("an integer too long for a double stays exact, and a float does not", () => {
  expect(fields("m a=9007199254740993i,b=-009007199254740993i,c=9007199254740993")).toEqual([
    { measurement: "m", a: "9007199254740993", b: "-9007199254740993", c: 2 ** 53 },
  ]);
});

test("a name that is taken gains an underscore", () => {
  expect(readings("m,measurement=a,time=b,v=c v=1 5")).toEqual([
    { source: "unknown", time: 5000, measurement: "m", measurement_: "a", time_: "b", v: "c", v_: 1 },
  ]);
});

test.each([
  ["m v=1", {}, nowMs],
  ["m v=1 1700000000", {}, 1.7e12],
  ["m v=1 1700000000000000000", {}, 1.7e12],
  ["m v=1 1700000000", { precision: "ns" }, 1700],
  ["m v=1 -1500", { precision: "us" }, -1.5],
  ["m v=1 2", { precision: "s", timestampUnitSeconds: 3600 }, 7_200_000],
  ["m ts=1700000000i 5", {}, 5000],
  ["m ts=1700000000i 5", { timeField: "ts" }, 1.7e12],
  ["m v=1 5", { timeField: "ts" }, 5000],
  ["m v=1 5", { timeField: false }, nowMs],
])("the time of %j under %j", (body, options, time) => {
  expect(readings(body, options)[0].time).toBe(time);
});

test("points a nanosecond apart are two, and the order of tags and fields makes no other point", () => {
  const [first] = read("m,a=1,b=2 v=1,w=2 1700000000000000001").identities;
  expect(read("m,a=1,b=2 v=1,w=2 1700000000000000002").identities).not.toEqual([first]);
  expect(read("m,b=2,a=1 w=2,v=1 1700000000000000001").identities).toEqual([first]);
});

test.each([
  ["m", "a field such as"],
  ["m v", "a field such as"],
  ["m,site v=1", "a tag such as"],
  ["m,site=new york v=1", "Write a space"],
  ["m,site= v=1", "a tag with a value"],
  ["m,a=1,a=2 v=1", "does not have already"],
  ["m v=NaN", "Leave out NaN"],
  ["m v=1e999", "infinities"],
  ["m v=warm", '"text"'],
  ["m v=9223372036854775808i", "64 bits"],
  ['m v="open', "a text that closes"],
  ["m v=1 w=2", "Commas separate fields"],
  ["m v=1 2024-01-31", "a whole timestamp"],
  ["\x01 v=1", "control characters"],
])("%j costs only itself, and is told what was expected", (bad, advice) => {
  expect(read(`m s="a"\r\n\r\n# note\r\n${bad}\r\nm s="b"\r\n`)).toMatchObject({
    readings: [{ s: "a" }, { s: "b" }],
    lines: [1, 5],
    problems: [{ index: 1, line: 4, code: "bad_line", message: expect.stringContaining(advice) }],
  });
});

test("a bad point is one rejection however many lines its texts take, and names its source", () => {
  expect(read('m,host=a v=oops,s="x\nm v=1\n"\nm v=2')).toMatchObject({
    readings: [{ v: 2 }],
    lines: [4],
    problems: [{ line: 1, source: "a" }],
  });
});

test.each([
  ["too_many_fields", (extra) => `m ${many(limits.fieldsPerReadingMax - 1 + extra, (n) => `f${n}=1`)}`],
  ["name_too_long", (extra) => `m ${"n".repeat(limits.nameBytesMax + extra)}=1`],
  ["text_too_long", (extra) => `m s="${"x".repeat(limits.textBytesMax + extra)}"`],
  ["text_too_long", (extra) => `m,tag=${"x".repeat(limits.textBytesMax + extra)} v=1`],
  ["reading_too_large", (extra) => `m ${many(8 + extra, (n) => `s${n}="${"x".repeat(60_000)}"`)}`],
  ["reading_too_large", (extra) => `m s="${"x".repeat(extra * limits.readingBytesMax)}"`],
])("%s costs only the point that is past the limit (%#)", (code, pointOf) => {
  expect(read([pointOf(0), pointOf(1), "m v=1"].join("\n"), line)).toMatchObject({ indexes: [0, 2], codes: [code] });
});

test("names that are ever new keep their own values", () => {
  const points = Array.from({ length: 12_000 }, (_, n) => ({ measurement: "m", v: n, [`f${n}`]: n }));
  expect(fields(points.map(({ v }) => `m v=${v},f${v}=${v}`).join("\n"))).toEqual(points);
});

// Each would outlast the test's time-out if some step went over the rest of the body again for every line.
test.each(['m v="\n', 'm v="x\n', 'm v="\\"\n', 'm a="\n",b=', "m,", "\\", "#\n", " ", "m v=1,"])(
  "gets through a body of %j over and over",
  (piece) => expect(decode(piece.repeat(1_000_000 / piece.length), line)).toHaveProperty("ok", true),
);

describe("known by content", () => {
  test.each([
    ["air temp=21.5", "application/x-www-form-urlencoded"],
    ["air,site=oslo temp=21.5 1\nair,site=bergen temp=3 1\n", "text/csv"],
    ["\ufeff# a comment\r\n\r\n  air temp=21.5\r\n", "application/json"],
    ["=21.5 1700000000\nair temp=21.5 1700000001", "text/plain"],
    ["air,site=new york temp=3\nair temp=21.5", "text/plain"],
    ["# line protocol\n[INFO] a, b\nair temp=21.5", "text/csv"],
    [Buffer.from("\ufeffair temp=21.5", "utf16le"), undefined],
  ])("%j, labelled %s", (body, contentType) => {
    expect(read(body, { contentType }).readings[0]).toMatchObject({ measurement: "air", temp: 21.5 });
  });

  test.each([
    "note,v\nset x=1,2\nset y=2,3",
    "Exported with gain=2\nsource,v\na,1\nb,2",
    "source,mode=auto,v\na,1,2",
    'boot count=3,cause=reset\n{"v": 1}\n{"v": 2}',
  ])("%j is something else", (body) => {
    expect(read(body).readings.map((reading) => "v" in reading)).toContain(true);
  });

  test("name=value pairs alone are no point", () => {
    expect(decode("temp=21.5 humidity=40")).toMatchObject({ ok: false, code: "unknown_format" });
  });
});
