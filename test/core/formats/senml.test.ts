import fc from "fast-check";
import { expect, test } from "vitest";
import { limits } from "../../../core/protocol/limits.ts";
import { sharedData } from "../../support/shared-data.ts";
import { decode, fields, nowMs, read, readings } from "./support.ts";

const bt = 1_700_000_000;
const pack = (...records) => JSON.stringify(records);
const sorted = (values) => values.map((value) => JSON.stringify(value)).sort();

test("the examples of RFC 8428 resolve to its records", (context) => {
  const data = sharedData(context);
  const examples = data.list("senml").filter((name) => !name.includes("resolved"));
  expect(examples).toHaveLength(10);
  for (const example of examples) {
    const resolved = JSON.parse(data.read(`senml/${example.replace(".json", ".resolved.json")}`));
    const values = readings(data.read(`senml/${example}`), { nowMs: 1_498_780_179_000 }).flatMap(
      ({ source, time, ...rest }) =>
        Object.entries(rest).map(([name, v]) => [`${source === "unknown" ? "" : source}${name}`, time, v]),
    );
    // A record whose whole name is its base name is stored under its unit.
    const baseName = JSON.parse(data.read(`senml/${example}`))[0].bn;
    const expected = resolved.map(({ n, u, t, v }) => [n === baseName ? n + u : n, Math.round(t * 1000), v]);
    expect(sorted(values), example).toEqual(sorted(expected));
  }
});

test("a pack gives a reading per base name and time, and a field per name", () => {
  const body = pack(
    { bn: "a", bt, n: "temp", u: "Cel", v: 21.5 },
    { n: "temp", t: 0.25, v: 22 },
    { bn: "b", n: "door", vb: false },
    { bn: "a", n: "mode", vs: "eco" },
    { n: "raw", vd: "aGk" },
  );
  expect(readings(body)).toEqual([
    { source: "a", time: bt * 1000, temp: 21.5, mode: "eco", raw: "aGk" },
    { source: "a", time: bt * 1000 + 250, temp: 22 },
    { source: "b", time: bt * 1000, door: false },
  ]);
});

test("any pack gives the values that resolving it record by record does", () => {
  const record = fc.record(
    {
      bn: fc.constantFrom("a/", "b/", "é"),
      bt: fc.integer({ min: bt, max: bt + 2 }),
      bv: fc.integer({ min: -9, max: 9 }),
      t: fc.integer({ min: -2, max: 2 }),
      n: fc.constantFrom("x", "y", "z z"),
      v: fc.integer(),
    },
    { requiredKeys: ["n", "v"] },
  );
  fc.assert(
    fc.property(fc.array(record, { minLength: 1 }), (records) => {
      const base = { bn: "unknown", bt: 0, bv: 0 };
      const expected = records.map(({ n, t = 0, v, ...bases }) => {
        Object.assign(base, bases);
        return [base.bn, n, (base.bt + t) * 1000 + (base.bt ? 0 : nowMs), base.bv + v];
      });
      const values = readings(pack(...records)).flatMap(({ source, time, ...rest }) =>
        Object.entries(rest).map(([name, v]) => [source, name, time, v]),
      );
      expect(sorted(values)).toEqual(sorted(expected));
    }),
    { seed: 1, numRuns: 500 },
  );
});

test("sums, records with no name, and names of built-in columns all get a field", () => {
  const body = pack({ bn: "a", bs: 10, n: "power", v: 2, s: 5 }, { u: "%RH", v: 40 }, { v: 1 }, { n: "time", v: 3 });
  expect(fields(body)).toEqual([{ power: 2, "power.sum": 15, "%RH": 40, value: 1, time_: 3 }]);
});

test("a relative time counts from now, and its retry is known by the request", () => {
  const body = pack({ bn: "a", n: "v", t: -5, v: 1 });
  expect(readings(body)[0].time).toBe(nowMs - 5000);
  const identity = (options) => read(body, options).identities[0];
  expect(identity({ nowMs: nowMs + 3000 })).toBe(identity({}));
  expect(identity({ requestKey: "another" })).not.toBe(identity({}));
});

test("base fields end with their pack, and the stream's field settings do not apply", () => {
  const body = `${pack({ bn: "a", bt, n: "v", v: 1 })}\n${pack({ n: "v", v: 2 })}`;
  expect(readings(body, { source: "url", sourceField: "mote", timeField: "at" })).toEqual([
    { source: "a", time: bt * 1000, v: 1 },
    { source: "url", time: nowMs, v: 2 },
  ]);
});

test("with no base name or time, records may give them by the usual names", () => {
  expect(readings(pack({ n: "sensor_id", v: 7 }, { n: "ts", v: bt }))).toEqual([
    { source: "7", time: bt * 1000, sensor_id: 7, ts: bt },
  ]);
});

test("ordinary readings with short names are SenML only if labelled so", () => {
  expect(fields('[{"t":21.5,"v":3.3}]')).toEqual([{ t: 21.5, v: 3.3 }]);
  expect(fields('[{"n":"x","v":3.3,"ts":5}]')).toEqual([{ n: "x", v: 3.3, ts: 5 }]);
  expect(fields('[{"t":-1,"v":3.3}]', { contentType: "application/senml+json" })).toEqual([{ value: 3.3 }]);
});

test.each([
  [{ n: "x" }, "bad_senml", "needs one of"],
  [{ n: "x", v: 1, vs: "one" }, "bad_senml", "needs one of"],
  [{ n: "x", v: [1] }, "bad_senml", "plain value"],
  [{ n: "x", v: 1, t: "soon" }, "bad_time", "seconds"],
  [{ n: "x", v: 1, t: -1e15 }, "bad_time", "year 1"],
  [{ n: "x".repeat(limits.nameBytesMax + 1), v: 1 }, "name_too_long", "Shorten"],
  [7, "not_an_object", "SenML record"],
])("bad record %# costs only itself", (record, code, cause) => {
  const result = read(pack({ bn: "a", bt, n: "v", v: 1 }, record, { n: "w", v: 2 }));
  expect(result.problems).toMatchObject([{ code, source: "a", message: expect.stringContaining(cause) }]);
  expect(result.readings).toEqual([{ source: "a", time: bt * 1000, v: 1, w: 2 }]);
});

test.each([
  [pack({ bn: "a", bver: 11, v: 1 }), 400, "version 11"],
  [pack({ bn: "a", v: 1 }, { v: 2, scale_: 10 }), 400, "scale_"],
  ['[{"bn":"a","v":1},{"v":', 400, "not valid JSON"],
  [`[{"bn":"a"}${',{"v":1}'.repeat(limits.senmlRecordsMax)}]`, 413, `${limits.senmlRecordsMax} records`],
])("pack %# is refused whole", (body, status, cause) => {
  expect(decode(body)).toMatchObject({ ok: false, status, message: expect.stringContaining(cause) });
});
