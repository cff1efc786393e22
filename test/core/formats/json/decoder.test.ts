import fc from "fast-check";
import { expect, test } from "vitest";
import { decode, fields, ndjson, read, readings } from "../support.ts";

function flatten(value, name, into) {
  if (typeof value === "object" && value !== null) {
    for (const [key, inner] of Object.entries(value)) flatten(inner, name === undefined ? key : `${name}.${key}`, into);
  } else if (Number.isInteger(value) && !Number.isSafeInteger(value) && !`${value}`.includes("e")) {
    into.set(name, `${value}`);
  } else if (value !== null) into.set(name, value);
  return into;
}

const key = fc.oneof(fc.constantFrom("a", "ab", "abcde", "__proto__"), fc.string({ unit: "binary", maxLength: 3 }));
const { object } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(fc.double(), fc.integer(), fc.boolean(), fc.constant(null), fc.string({ unit: "binary" }), fc.string()),
    tie("object"),
    fc.array(tie("value"), { maxLength: 3 }),
  ),
  object: fc.dictionary(
    key.filter((name) => !name.includes(".")),
    tie("value"),
    { maxKeys: 4 },
  ),
}));

test("every layout gives what JSON.parse does", () => {
  fc.assert(
    fc.property(fc.array(object, { minLength: 1, maxLength: 6 }), (objects) => {
      const expected = objects.map((each) => flatten(JSON.parse(JSON.stringify(each)), undefined, new Map()));
      const pretty = objects.map((each) => JSON.stringify(each, null, 2));
      const layouts = [ndjson(objects), JSON.stringify(objects), JSON.stringify(objects, null, "\t"), pretty.join("")];
      for (const body of layouts) {
        const [batch] = read(body, { sourceField: "no source", timeField: false }).batches;
        expect(Array.from(batch.times, (_, row) => new Map(batch.entries(row)))).toEqual(expected);
      }
    }),
    { seed: 1, numRuns: 300 },
  );
});

test("a decimal is the double that Number gives", () => {
  const decimal = fc.stringMatching(/^-?(0|[1-9]\d{0,18})\.\d{1,25}([eE][+-]?\d{1,2})?$/);
  fc.assert(
    fc.property(fc.array(decimal, { minLength: 20, maxLength: 20 }), (spellings) => {
      const expected = spellings.map((spelling) => ({ v: Number(spelling) + 0 }));
      expect(fields(spellings.map((spelling) => `{"v":${spelling}}`).join("\n"))).toEqual(expected);
      expect(fields(`v\n${spellings.join("\n")}`)).toEqual(expected);
    }),
    { seed: 2, numRuns: 200 },
  );
});

test("what is not finite is NULL, and the other fields survive", () => {
  const spellings = ["NaN", "nan", "Infinity", "-Infinity", "-inf", "1e999", "null"];
  expect(fields(spellings.map((t) => `{"t":${t},"h":40}`).join("\n"))).toEqual(spellings.map(() => ({ h: 40 })));
});

test("an integer too long for a double stays exact, as a field and as a source", () => {
  const [first, second] = readings(
    '{"source":9007199254740992,"n":9007199254740991}\n{"source":9007199254740993,"n":-9007199254740993}',
  );
  expect(first).toMatchObject({ source: "9007199254740992", n: 9007199254740991 });
  expect(second).toMatchObject({ source: "9007199254740993", n: "-9007199254740993" });
});

test("a repeated key keeps its last value", () => {
  expect(fields('{"a":1,"b":2,"a":"x","b":null}')).toEqual([{ a: "x" }]);
});

test("a line cut off anywhere costs only itself", () => {
  const line = '{"source":"a","n":{"list":[1,{"x":"y\\"z"}],"t":true},"v":-1.5}';
  for (let cut = 1; cut < line.length; cut++) {
    for (const broken of [line.slice(0, cut), line.slice(cut)]) {
      const result = read([line, broken, line, line].join("\r\n"));
      expect(result.problems, broken).toMatchObject([{ index: 1, line: 2, code: "bad_json" }]);
      expect(result.lines, broken).toEqual([1, 3, 4]);
      expect(result.indexes, broken).toEqual([0, 2, 3]);
    }
  }
});

test("each bad line is one rejection, the first line too", () => {
  const result = read('ce":1}\n\n{"v":1}\n[1,2]\n42\n{"source":"s7","v":}\n{"v":2} junk\n{"v":3},\n{"v":x}{"v":4}');
  expect(result.readings.map(({ v }) => v)).toEqual([1, 3, 4]);
  expect(result.problems.map(({ line }) => line)).toEqual([1, 4, 5, 6, 7, 9]);
  expect(result.problems[3]).toMatchObject({ source: "s7", message: expect.stringContaining("expected a value") });
});

test("the insides of a broken pretty-printed object do not pass for readings", () => {
  const pretty = (v) => JSON.stringify({ v, list: [{ inner: 1 }, { inner: 2 }] }, null, 2);
  for (const broken of [pretty("oops").replace('"oops"', "oops"), pretty(2).slice(0, -8)]) {
    const result = read([pretty(1), broken, pretty(3)].join("\n"));
    expect(result.readings.map(({ v }) => v)).toEqual([1, 3]);
    expect(result.rejected).toBe(1);
  }
});

test("in an array, an element that is no object is one rejection", () => {
  const result = read('[{"v":1},\n 7, "]", null,\n [{"v":0}], {"v":2},]');
  expect(result.indexes).toEqual([0, 5]);
  expect(result.lines).toEqual([1, 3]);
  expect(result.codes).toEqual(Array(4).fill("not_an_object"));
});

test.each([
  ['[{"v":1},\n{"v":},\n{"v":3}]', "line 2"],
  ['[{"v":1}\n{"v":2}]', "line 2"],
  ['[{"v":1},{"v":2}', "the body ends"],
  ['[{"v":1}],\n{"v":2}]', "line 1"],
  ["{'v': 1}", "double quotes"],
  ['{"v":"\\x"}', "line 1"],
])("%j cannot be read at all", (body, cause) => {
  expect(decode(body)).toMatchObject({ status: 400, code: "bad_json", message: expect.stringContaining(cause) });
});

test("an empty array holds no readings, and arrays may follow each other", () => {
  expect(decode(" [ ] ")).toEqual({ ok: true, parts: [], rejected: 0, problems: [] });
  expect(fields('[{"v":1}]\n[{"v":2}]')).toEqual([{ v: 1 }, { v: 2 }]);
});
