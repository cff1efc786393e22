import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { DamagedFile, writeParquet } from "../../../../cluster/archive/files/parquet.ts";
import { earliestMs, latestMs } from "../../../../core/protocol/time.ts";
import { batchOf } from "../../../support/batches.ts";
import { sharedData } from "../../../support/shared-data.ts";
import { askDuckDb, decoded, described, readBack, whole } from "./support.ts";

const startMs = Date.UTC(2024, 0, 1);
const asSet = (readings) => readings.map((reading) => JSON.stringify(reading)).sort();
const filesOf = (readings, size) => [...writeParquet(readings, size)].filter((file) => file !== null);
const oneFile = (readings) => filesOf(readings, 1e6)[0]!;
const readAll = async (files) => (await Promise.all(files.map((file) => readBack(file)))).flat();

const text = fc.oneof(fc.constantFrom("1", "true", "temp", "\ufeff", '"'), fc.string({ unit: "binary", maxLength: 9 }));
const value = fc.oneof(fc.double({ noNaN: true, noDefaultInfinity: true }), fc.nat(3), text, fc.boolean());
const name = fc.constantFrom("temp", "Temp", "temp_2", "_rare", "_position", "a.b", "é", "constructor");
const isoTime = fc
  .tuple(
    fc.oneof(fc.integer({ min: earliestMs, max: latestMs - 1 }), fc.integer({ min: startMs, max: startMs + 3 })),
    fc.oneof(fc.constantFrom(0, 1000, 999_999), fc.nat(999_999)),
  )
  .map(([ms, rest]) => new Date(ms).toISOString().replace("Z", `${String(rest).padStart(6, "0")}Z`));
const reading = fc
  .tuple(fc.constantFrom("a", "b", "B", "\uffee", "😀"), fc.option(isoTime), fc.dictionary(name, value), fc.boolean())
  .map(([source, time, fields, copies]) => ({ source, ...(time && { time }), ...fields, ...(copies && { é: time }) }));
const request = fc
  .record({
    readings: fc.array(fc.tuple(reading, fc.integer({ min: 1, max: 3 })), { minLength: 1 }),
    requestKey: fc.string(),
    dedupe: fc.boolean(),
    nowMs: fc.constantFrom(startMs, startMs + 0.25, startMs + 1 / 3, 0.9999),
    skipEvery: fc.integer({ min: 2, max: 9 }),
  })
  .map(({ readings, skipEvery, ...options }) =>
    decoded(
      readings.flatMap(([one, copies]) => Array(copies).fill(one)),
      options,
    ).map(({ batch, rows }) => ({ batch, rows: rows.filter((row) => row % skipEvery !== 1) })),
  );

test("readings and their identities come back unchanged, in order, and again after a rewrite", async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(request, { maxLength: 4 }), fc.integer({ min: 5, max: 99 }), async (requests, size) => {
      const sent = asSet(described(requests.flat()));
      const files = filesOf(requests.flat(), size);
      for (const [index, file] of files.entries()) {
        const found = described(await readBack(file));
        const times = found.map(({ time }) => Math.floor(time));
        expect(file.readings).toBe(found.length);
        expect(file.span).toEqual({ from: Math.min(...times), to: Math.max(...times) + 1 });
        expect(file.span.from).toBeGreaterThanOrEqual(files[index - 1]?.span.to ?? earliestMs);
        expect(file.sources).toEqual([found[0].source, found.at(-1).source]);
        const sorted = found.toSorted((left, right) => {
          if (left.source !== right.source) return left.source < right.source ? -1 : 1;
          return Math.floor(left.time) - Math.floor(right.time) || left.nanoseconds - right.nanoseconds;
        });
        expect(found).toEqual(sorted);
        for (const source of ["\uffee", "😀"]) {
          const picked = await readBack(file, { sources: new Set([source]) });
          expect(described(picked)).toEqual(found.filter((one) => one.source === source));
        }
      }
      const once = await readAll(files);
      expect(asSet(described(once))).toEqual(sent);
      expect(asSet(described(await readAll(filesOf(once, 1000))))).toEqual(sent);
    }),
    { numRuns: 60 },
  );
});

test("thousands of rare fields share one column, and each can be read alone", async () => {
  const readings = decoded(
    Array.from({ length: 3000 }, (_, at) => ({
      time: startMs + at,
      [at === 7 ? "TEMP" : "temp"]: at === 2999 ? "broken" : at,
      [`field${at}`]: [at, `"${at}"`, true][at % 3],
      ...(at === 2998 && { ["__proto__"]: 1 }),
    })),
  );
  const file = oneFile(readings);
  expect(described(await readBack(file))).toEqual(described(readings));
  const fieldsOf = async (fields) => described(await readBack(file, { fields })).flatMap((found) => found.fields);
  expect(await fieldsOf(["FIELD2002"])).toEqual([["field2002", '"2002"']]);
  expect(await fieldsOf(["temp"])).toHaveLength(3000);
  expect(await askDuckDb(file.bytes, "SELECT count(*) AS columns FROM (DESCRIBE file)")).toEqual([{ columns: 67 }]);
  const rare = await askDuckDb(file.bytes, "SELECT _rare::VARCHAR AS rare FROM file WHERE temp = 2001");
  expect(rare).toEqual([{ rare: '{"field2001":2001}' }]);
});

test("a field that copies the time is stored as its format, and comes back exactly", async () => {
  const spellings = [
    ["2024-03-01T10:20:30", "%FT%T"],
    ["2024-03-01 10:20:31.250Z", "%F %T.%LZ"],
    ["2024-03-01T10:20:32.000123+00:00", "%FT%T.%L123+00:00"],
    ["2024-03-01T12:20:33+02:00", '="2024-03-01T12:20:33+02:00"'],
    [1_709_288_434.5, "%s"],
    [1_709_288_435_000, "%Q"],
  ];
  const readings = decoded(spellings.map(([timestamp]) => ({ timestamp })));
  const file = oneFile(readings);
  expect(described(await readBack(file))).toEqual(described(readings));
  const stored = await askDuckDb(file.bytes, "SELECT _timestamp_format AS format FROM file");
  expect(stored).toEqual(spellings.map(([, format]) => ({ format })));
});

test("more distinct texts than a batch holds are spread over row groups", async () => {
  const texts = (row) => Object.fromEntries(Array.from({ length: 100 }, (_, at) => [`f${at}`, `${row} ${at}`]));
  const readings = decoded(Array.from({ length: 700 }, (_, row) => ({ time: startMs + row, ...texts(row) })));
  const found = await readBack(oneFile(readings));
  expect(found).toHaveLength(2);
  expect(JSON.stringify(described(found))).toBe(JSON.stringify(described(readings)));
});

describe("a file of several row groups", () => {
  const rows = Array.from({ length: 40_000 }, (_, at) => ({
    source: `mote-${at % 10}`,
    time: startMs + at * 1000 + (at % 7),
    level: at % 11 === 0 ? null : at % 50,
    noise: Math.sin(at),
  }));
  const readings = [whole(batchOf(rows))];
  const file = oneFile(readings);
  const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

  test("is one of several of equal size, if it would be too large", () => {
    expect(filesOf(readings, 15_000).map((one) => one.readings)).toEqual([13_334, 13_333, 13_333]);
  });

  test("gives one source's hour from one row group", async () => {
    const span = { from: startMs + 3_600_000, to: startMs + 7_200_000 };
    const reads = [];
    const found = described(await readBack(file, { span, sources: new Set(["mote-3"]) }, { reads }));
    const expected = rows.filter(({ source, time }) => source === "mote-3" && time >= span.from && time < span.to);
    expect(found.map(({ time }) => time)).toEqual(expected.map(({ time }) => time));
    expect(reads).toHaveLength(2);
    expect(sum(reads)).toBeLessThan(file.bytes.length / 4);
  });

  test("reads only its footer for a time that it lacks", async () => {
    const reads = [];
    expect(await readBack(file, { span: { from: 0, to: startMs } }, { reads })).toEqual([]);
    expect(reads).toEqual([file.check.bytes]);
  });

  test("reads only the fields that are asked for", async () => {
    const reads = [];
    const found = await readBack(file, { fields: ["LEVEL"] }, { reads });
    expect(found.map(({ batch }) => batch.fields())).toEqual(Array(5).fill([{ name: "level", types: ["number"] }]));
    expect(sum(reads)).toBeLessThan(file.bytes.length / 4);
  });

  test("is read by DuckDB", async () => {
    const picked = rows.filter(({ source, time }) => source === "mote-7" && time >= startMs + 86_400);
    const answer = await askDuckDb(
      file.bytes,
      `SELECT count(level) AS levels, sum(level) AS level, max(noise) AS noise, sum(epoch_ms(time) - ${startMs}) AS ms
       FROM file WHERE source = 'mote-7' AND time >= TIMESTAMP '2024-01-01 00:01:26.4'`,
    );
    expect(answer).toEqual([
      {
        levels: picked.filter(({ level }) => level !== null).length,
        level: sum(picked.map(({ level }) => level)),
        noise: Math.max(...picked.map(({ noise }) => noise)),
        ms: sum(picked.map(({ time }) => time - startMs)),
      },
    ]);
  });

  test("is damaged if it is cut short", async () => {
    for (const length of [0, 1000, file.bytes.length - 1])
      await expect(readBack(file, {}, { stored: file.bytes.slice(0, length) })).rejects.toThrow(DamagedFile);
  });
});

const odd = [
  { source: "a", time: "0001-01-01T00:00:00.000000001Z", v: 1, ok: true, _stamped: "mine" },
  { source: "a", time: "9999-12-31T23:59:59.999999999Z", v: 2, ok: false, V: 3 },
  { source: "b", v: "high" },
];

test("DuckDB reads every kind of column", async () => {
  const rows = await askDuckDb(oneFile(decoded(odd)).bytes, "SELECT * REPLACE (time::VARCHAR AS time) FROM file");
  expect(rows).toMatchObject([
    { source: "a", time: "0001-01-01 00:00:00", _nanoseconds: 1, v: 1, ok: true, _stamped_2: "mine" },
    { source: "a", time: "9999-12-31 23:59:59.999", _nanoseconds: 999_999, v: 2, ok: false, V_3: 3 },
    { source: "b", time: "1970-01-01 00:00:00", _stamped: true, _position: 0, v: null, v_2: "high" },
  ]);
});

test("a flip of any byte after the leading magic is found", async () => {
  const file = oneFile(decoded(odd));
  for (let at = 4; at < file.bytes.length; at++) {
    const stored = file.bytes.with(at, file.bytes[at]! ^ (1 << (at % 8)));
    expect(await readBack(file, {}, { stored }).catch((error) => error)).toBeInstanceOf(DamagedFile);
  }
});

test("a day of air sensors takes at most 6 bytes a reading", async (context) => {
  const data = sharedData(context);
  const readings = data.list("aberdeen-air").flatMap((name) => decoded(data.read(`aberdeen-air/${name}`)));
  const file = oneFile(readings);
  expect(file.readings).toBe(24_520);
  expect(file.bytes.length / file.readings).toBeLessThanOrEqual(6);
  const identities = (some) => described(some).map(({ identity }) => identity);
  expect(new Set(identities(await readBack(file)))).toEqual(new Set(identities(readings)));
});
