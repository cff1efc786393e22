import fc from "fast-check";
import { expect, test } from "vitest";
import { decode, fields, ndjson, read, readings } from "../support.ts";

const timestamp = 1_700_000_000;
const metric = { fields: { idle: 97.5 }, name: "cpu", tags: { host: "pi" }, timestamp };

test("metrics give their tags and fields under their own names, however they are laid out", () => {
  const group = (prefix, value) =>
    fc.dictionary(
      fc.string({ unit: "grapheme", maxLength: 4 }).map((name) => prefix + name),
      value,
      { maxKeys: 4, noNullPrototype: true },
    );
  const metrics = fc.array(
    fc.record({
      fields: group("f-", fc.oneof(fc.integer(), fc.boolean(), fc.string())),
      name: fc.string(),
      tags: group("t-", fc.string()),
      timestamp: fc.nat(),
    }),
    { minLength: 1 },
  );
  const layouts = fc.constantFrom(
    ndjson,
    (list) => JSON.stringify(list),
    (list) => JSON.stringify({ metrics: list }, null, 4),
    (list) => ndjson(list.map((one) => ({ metrics: [one] }))),
  );
  fc.assert(
    fc.property(metrics, layouts, (list, layOut) => {
      const flat = list.map(({ name, tags, fields, timestamp }) => ({
        source: "unknown",
        time: timestamp * 1000,
        measurement: name,
        timestamp,
        ...tags,
        ...fields,
      }));
      expect(readings(layOut(list))).toEqual(flat);
    }),
    { seed: 1, numRuns: 300 },
  );
});

test("a name that is taken gains an underscore, and no field displaces the timestamp", () => {
  const body = JSON.stringify({ ...metric, fields: { host: 1, measurement: 2, time: 3, timestamp: 4 } });
  expect(readings(body)).toEqual([
    {
      ...{ source: "pi", time: timestamp * 1000, measurement: "cpu", host: "pi", timestamp },
      ...{ host_: 1, measurement_: 2, time_: 3, timestamp_: 4 },
    },
  ]);
});

test.each([
  [{ ...metric, site: "oslo" }, { "fields.idle": 97.5 }],
  [{ ...metric, fields: { load: [1] } }, { "fields.load.0": 1 }],
  [{ ...metric, tags: { idle: "a", idle_: "b" } }, { "fields.idle": 97.5 }],
  [{ metrics: [{ v: 1 }] }, { "metrics.0.v": 1 }],
])("%j is flattened like any other object", (object, some) => {
  expect(fields(JSON.stringify(object))).toMatchObject([some]);
});

test("a bad metric costs only itself, but a batch that is cut short is refused", () => {
  const body = JSON.stringify({ metrics: [metric, { ...metric, timestamp: "soon" }, 7, metric] });
  expect(read(body)).toMatchObject({ indexes: [0, 3], problems: [{ code: "bad_time", source: "pi" }, { index: 2 }] });
  expect(decode(body.slice(0, -1))).toMatchObject({ status: 400, code: "bad_json" });
  expect(readings('{"metrics":[]}')).toEqual([]);
});

test("metrics of ever new names keep their values", () => {
  const list = Array.from({ length: 12_000 }, (_, n) => ({ ...metric, fields: { [`f${n}`]: n } }));
  const { batches, indexes } = read(ndjson(list));
  expect(indexes).toHaveLength(list.length);
  expect(batches.at(-1).entries(batches.at(-1).count - 1)).toContainEqual(["f11999", 11_999]);
});
