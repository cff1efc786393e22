import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "vitest";
import { readParquet } from "../../../../cluster/archive/files/parquet.ts";
import { Batch } from "../../../../core/batch/batch.ts";
import { nanosecondsOf } from "../../../../core/batch/times.ts";
import { decodeReadings } from "../../../../core/formats/decode.ts";
import { earliestMs, latestMs } from "../../../../core/protocol/time.ts";
import { identitiesOf } from "../../../support/batches.ts";
import { openDuckDb } from "../../../support/duckdb.ts";

export const always = { from: earliestMs, to: latestMs };

export const whole = (batch) => ({ batch, rows: Uint16Array.from(batch.times.keys()) });

/** Decodes a request: a body, or readings to be sent as NDJSON. */
export function decoded(body, options = {}) {
  const bytes = Buffer.from(Array.isArray(body) ? body.map((reading) => JSON.stringify(reading)).join("\n") : body);
  const result = decodeReadings(bytes, { nowMs: 0, requestKey: "", dedupe: true, ...options });
  if (!result.ok) throw new Error(result.message);
  expect(result.problems).toEqual([]);
  return result.parts.map((part) => whole(new Batch(part.bytes)));
}

/** All that is known of each reading. */
export function described(readings) {
  return readings.flatMap(({ batch, rows }) => {
    const identities = identitiesOf(batch);
    return Array.from(rows, (row: number) => ({
      source: batch.source(row),
      time: batch.times[row],
      nanoseconds: nanosecondsOf(batch.sections, row),
      stamped: batch.stamped[row],
      identity: identities[row],
      fields: batch.entries(row).sort(([left], [right]) => (left < right ? -1 : 1)),
    }));
  });
}

/** Reads a written file, or `stored` in its place. `reads` gets the length of each range. */
export async function readBack(file, options = {}, { stored = file.bytes, reads = [] as number[] } = {}) {
  const segment = { ...file, key: "key", form: "parquet", bytes: file.bytes.length };
  const read = async (offset, length) => {
    reads.push(length);
    return stored.slice(offset, offset + length);
  };
  return collect(readParquet(segment, read, { span: always, ...options }));
}

export async function collect(items) {
  const all = [] as ReturnType<typeof JSON.parse>[];
  for await (const item of items) all.push(item);
  return all;
}

/** Runs SQL in DuckDB, with the file as the table `file`. */
export async function askDuckDb(bytes, sql) {
  const folder = mkdtempSync(join(tmpdir(), "bridgenet-parquet-"));
  const duckDb = await openDuckDb();
  try {
    writeFileSync(join(folder, "file.parquet"), bytes);
    return await duckDb.query(`CREATE VIEW file AS FROM '${join(folder, "file.parquet")}'; ${sql}`);
  } finally {
    duckDb.close();
    rmSync(folder, { recursive: true });
  }
}
