import { expect, test } from "vitest";
import { Batch } from "../../../core/batch/batch.ts";
import { sizes } from "../../../core/protocol/limits.ts";
import { decode, ndjson, read } from "./support.ts";

const identityOf = (body, options = {}) => read(body, options).identities[0];

// Identities are stored, and a retry may reach a later release. Never change these.
test("identities are what they always were", () => {
  const body = ndjson([
    ...Array(2).fill({ source: "a", time: "2024-01-31T12:00:00.000000001Z", v: 1.5, site: "oslo", open: false }),
    { source: "a", v: 1 },
  ]);
  expect(read(body).identities).toEqual(["98fc3a61027db1ee", "9db0354440af232a", "7483fcc62d9ad6c4"]);
});

test("field order, format, spelling, NULLs, the request key and other readings do not matter", () => {
  const expected = identityOf('{"source":"7","time":1700000000,"v":1.5,"zero":0,"site":"é"}');
  expect(identityOf('{"site":"\\u00e9","zero":-0.0,"v":15e-1,"x":null,"time":"1700000000000","source":7}')).toBe(
    expected,
  );
  expect(identityOf("v;zero;SOURCE;site;Time;x\n1,50;0;7;é;2023-11-14 23:13:20+01;", { requestKey: "b" })).toBe(
    expected,
  );
  const crowd = ndjson([{ v: "text" }, { w: 1 }, { source: "7", time: 1700000000, v: 1.5, zero: 0, site: "é" }]);
  expect(read(crowd).identities[2]).toBe(expected);
});

test("any difference in content makes another reading", () => {
  const contents = [
    {},
    { a: 1, b: 2 },
    { a: 2, b: 1 },
    { a: 1, b: 1 },
    { a: 2, b: 2 },
    { a: 1 },
    { A: 1 },
    { a: "1" },
    { a: true },
    { a: 0 },
    { a: false },
    { a: "" },
    { a: "\0" },
    { a: "b" },
    { b: "a" },
    { a: "a" },
    { b: "b" },
    { ab: "c" },
    { a: "bc" },
    { source: "a", a: "s" },
    { a: "s" },
    { time: "1700000000000000001" },
    { time: "1700000000000000002" },
  ];
  const identities = contents.map((content) =>
    identityOf(JSON.stringify({ source: "s", time: 1700000000, ...content })),
  );
  expect(new Set(identities).size).toBe(contents.length);
});

test("equal readings all count, across batches too, and a retry matches", () => {
  const count = sizes.batchReadings + 10;
  const body = `source,time,v\n${"a,1700000000,1\n".repeat(count)}`;
  const first = read(body);
  expect(first.parts).toHaveLength(2);
  expect(new Set(first.identities).size).toBe(count);
  expect(read(body, { requestKey: "retry" }).identities).toEqual(first.identities);
});

test.each([
  ["no time", '{"v":1}\n{"v":1}', {}],
  ["dedupe off", '{"v":1,"time":5}\n{"v":1,"time":5}', { dedupe: false }],
])("with %s, identity is the request key and the position", (_, body, options) => {
  const { identities } = read(body, options);
  expect(read(body.replaceAll("1", "2"), { ...options, nowMs: 7 }).identities).toEqual(identities);
  expect(new Set([...identities, ...read(body, { ...options, requestKey: "other" }).identities]).size).toBe(4);
});

test("two million near-identical readings spread like random numbers", () => {
  const count = 2_000_000;
  const words = new Uint32Array(2 * count);
  let filled = 0;
  for (let source = 0; source < 20; source++) {
    const lines = ["source,time,a,b"];
    for (let n = 0; n < count / 20; n++)
      lines.push(`s${source},${1700000000 + (n % 10)},${((n / 10) | 0) % 100},${(n / 1000) | 0}`);
    for (const { bytes } of decode(lines.join("\n")).parts) {
      const { identities } = new Batch(bytes);
      words.set(identities, filled);
      filled += identities.length;
    }
  }
  expect(filled).toBe(words.length);

  // Numbering would hide collisions within a request, but those of each 32-bit half would show a weak hash first.
  const collisions = (sorted) => sorted.reduce((sum, value, at) => sum + Number(value === sorted[at - 1]), 0);
  const byChance = count ** 2 / 2 / 2 ** 32;
  for (const half of [0, 1]) {
    const found = collisions(new Uint32Array(count).map((_, row) => words[2 * row + half]).sort());
    expect(Math.abs(found - byChance)).toBeLessThan(5 * Math.sqrt(byChance));
  }
  expect(collisions(new BigUint64Array(words.buffer).sort())).toBe(0);
});
