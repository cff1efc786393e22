import { DuckDBInstance } from "@duckdb/node-api";
import { expect } from "vitest";

/** An in-memory DuckDB, to ask what a query's answer should be. */
export async function openDuckDb() {
  const instance = await DuckDBInstance.create(":memory:", { threads: "1", autoinstall_known_extensions: "false" });
  const connection = await instance.connect();
  return {
    /** The rows of the last statement, as plain objects with numbers for big integers. */
    async query(sql) {
      return plain((await connection.runAndReadAll(sql)).getRowObjectsJS());
    },
    close() {
      connection.closeSync();
      instance.closeSync();
    },
  };
}

function plain(value) {
  return typeof value === "bigint" ? Number(value) : mapMembers(value, plain);
}

/** Deep equality, but for numbers, which need agree only to nine digits. */
export function expectClose(actual, expected, message?) {
  expect(snap(actual, expected), message).toEqual(expected);
}

/** `actual`, with each number that is close to its counterpart replaced by that counterpart. */
function snap(actual, expected) {
  if (typeof actual === "number" && typeof expected === "number") {
    return Math.abs(actual - expected) <= 1e-9 * Math.max(1, Math.abs(expected)) ? expected : actual;
  }
  return mapMembers(actual, (member, key) => snap(member, expected?.[key]));
}

function mapMembers(value, change) {
  if (Array.isArray(value)) return value.map(change);
  if (value?.constructor !== Object) return value;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, change(member, key)]));
}
