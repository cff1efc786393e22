import { isUtf8 } from "node:buffer";
import { existsSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { decode, nowMs, read } from "../support.ts";

const corpus = new URL("../../../../../shared/data/line-protocol.json", import.meta.url);
const precisions = { "1s": "s", "1ms": "ms", "1µs": "us", "1ns": "ns" };

/** Integers become strings first, since many are too long for a double. */
function loadCases() {
  const json = readFileSync(corpus, "utf8").replace(/("(?:time|defaultTime|int|uint)":\s*)(-?\d+)/g, '$1"$2"');
  return Object.values(JSON.parse(json).decode).map(({ input, output }) => ({
    body: typeof input.text === "string" ? Buffer.from(input.text) : Buffer.from(input.text.binary, "base64"),
    precision: precisions[input.precision],
    points: output.result,
  }));
}

function plainValue({ int, uint, ...other }) {
  const digits = int ?? uint;
  if (digits === undefined) return Object.values(other)[0];
  return Number.isSafeInteger(Number(digits)) ? Number(digits) : digits;
}

function fieldsOf({ name, tags, fields }) {
  const entries = [...tags.map(({ key, value }) => [key, value]), ...fields.map((f) => [f.key, plainValue(f.value)])];
  return { measurement: name, ...Object.fromEntries(entries.map(([key, v]) => [key === "time" ? "time_" : key, v])) };
}

describe.skipIf(!existsSync(corpus))("InfluxData's corpus (skipped unless ../shared/data exists)", () => {
  const cases = existsSync(corpus) ? loadCases() : [];
  const named = (some) => some.map((one) => [one.body.toString().slice(0, 100), one]);

  test("is whole", () => expect(cases).toHaveLength(170));

  test.each(named(cases.filter(({ points }) => points)))("reads %j", (_, { body, precision, points }) => {
    const result = read(body, { precision, format: "line" });
    expect(result.problems).toEqual([]);
    expect(result.readings.map(({ source: _source, time: _time, ...rest }) => rest)).toEqual(points.map(fieldsOf));
    expect(result.readings.map(({ time }) => time)).toEqual(
      points.map(({ time }) => {
        if (!/ -?\d+\s*$/.test(body.toString())) return nowMs;
        return expect.closeTo(Number(BigInt(time) / 1000n) / 1000, 2);
      }),
    );
    expect(read(body, { precision }).readings).toEqual(result.readings);
  });

  test.each(named(cases.filter(({ points }) => !points)))("refuses %j", (_, { body, precision }) => {
    expect(read(body, { precision, format: "line" }).codes).toContain(isUtf8(body) ? "bad_line" : "bad_encoding");
    // Where any format is welcome, "cpu,host," is a CSV header with no rows under it.
    const unlabelled = decode(body, { precision });
    expect(!unlabelled.ok || unlabelled.rejected > 0).toBe(body.toString() !== "cpu,host,");
  });
});
