import { expect, test } from "vitest";
import { exportParquet } from "../../../../cluster/archive/files/parquet.ts";
import { batchOf } from "../../../support/batches.ts";
import { askDuckDb, collect, decoded, whole } from "./support.ts";

async function exported(fields, readings) {
  const given = (async function* () {
    yield* readings;
  })();
  return Buffer.concat(await collect(exportParquet(fields, given)));
}

test("DuckDB reads each field by its name, and mixed types and other spellings lose nothing", async () => {
  const readings = decoded([
    { source: "a", time: "0001-01-01T00:00:00.000001Z", temp: 1.5, mixed: 1, ok: true, site: "Ås" },
    { source: "b", time: "9999-12-31T23:59:59.999999Z", Temp: 2, mixed: "1", ok: false, other: 1 },
    { source: "a", time: "2024-01-01T00:00:00Z", mixed: true, Temp_2: 3 },
  ]);
  const fields = readings[0]!.batch.fields().filter(({ name }) => name !== "other");
  const sql = "SELECT * REPLACE (time::VARCHAR AS time, mixed::VARCHAR AS mixed) FROM file";
  const none = { temp: null, ok: null, site: null, Temp_2: null, Temp_3: null };
  expect(await askDuckDb(await exported(fields, readings), sql)).toEqual([
    { ...none, source: "a", time: "0001-01-01 00:00:00.000001", temp: 1.5, mixed: "1", ok: true, site: "Ås" },
    { ...none, source: "b", time: "9999-12-31 23:59:59.999999", Temp_3: 2, mixed: '"1"', ok: false },
    { ...none, source: "a", time: "2024-01-01 00:00:00", mixed: "true", Temp_2: 3 },
  ]);
});

test("an export of nothing has its columns", async () => {
  const bytes = await exported([{ name: "v", types: ["number"] }], []);
  expect(await askDuckDb(bytes, "SELECT count(v) AS count FROM file")).toEqual([{ count: 0 }]);
});

test("a value that its column cannot hold fails the export, unless its row is left out", async () => {
  const batch = batchOf([{ v: 1 }, { v: "high" }]);
  const fields = [{ name: "v", types: ["number"] }];
  await expect(exported(fields, [whole(batch)])).rejects.toThrow("The field v has a text");
  const bytes = await exported(fields, [{ batch, rows: Uint16Array.of(0) }]);
  expect(await askDuckDb(bytes, "SELECT v FROM file")).toEqual([{ v: 1 }]);
});

test("row groups go out while readings still come in", async () => {
  const some = whole(batchOf(Array.from({ length: 1000 }, (_, time) => ({ time, v: time, site: `${time % 3}` }))));
  const pieces: Uint8Array[] = [];
  let piecesAtEnd = 0;
  async function* readings() {
    for (let count = 0; count < 140; count++) yield some;
    piecesAtEnd = pieces.length;
  }
  for await (const piece of exportParquet(some.batch.fields(), readings())) pieces.push(piece);
  expect(piecesAtEnd).toBe(1 + 2 * 4);
  const answer = await askDuckDb(Buffer.concat(pieces), "SELECT sum(v) AS v, count(DISTINCT site) AS sites FROM file");
  expect(answer).toEqual([{ v: 140 * 499_500, sites: 3 }]);
});
