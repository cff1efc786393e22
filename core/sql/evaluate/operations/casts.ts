import type { Json } from "../../../aggregates/aggregate.ts";
import type { FieldType } from "../../../batch/batch.ts";
import { finite, type Operation, operation } from "./operation.ts";

/** The type names that CAST accepts, each with the one that it stands for. */
export const castTypes = new Map([
  ["DOUBLE", "DOUBLE"],
  ["FLOAT", "DOUBLE"],
  ["REAL", "DOUBLE"],
  ["FLOAT4", "DOUBLE"],
  ["FLOAT8", "DOUBLE"],
  ["NUMERIC", "DOUBLE"],
  ["DECIMAL", "DOUBLE"],
  ["INTEGER", "INTEGER"],
  ["INT", "INTEGER"],
  ["INT4", "INTEGER"],
  ["INT8", "INTEGER"],
  ["BIGINT", "INTEGER"],
  ["SMALLINT", "INTEGER"],
  ["LONG", "INTEGER"],
  ["TEXT", "TEXT"],
  ["VARCHAR", "TEXT"],
  ["STRING", "TEXT"],
  ["BOOLEAN", "BOOLEAN"],
  ["BOOL", "BOOLEAN"],
]);

export function toText(value: Json): string | null {
  return typeof value === "object" ? null : String(value);
}

export function roundHalfAway(value: number): number {
  return Math.sign(value) * Math.round(Math.abs(value));
}

function toNumber(value: Json): number | null {
  if (typeof value !== "string") return typeof value === "object" ? null : Number(value);
  return /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(value.trim()) ? Number(value) : null;
}

/** As in DuckDB, a half goes to the even neighbour from a number, and away from zero from text. */
function toInteger(value: Json): number | null {
  const number = toNumber(value);
  if (number === null) return null;
  return typeof value === "number" && Math.abs(number % 1) === 0.5 ? 2 * Math.round(number / 2) : roundHalfAway(number);
}

function toBoolean(value: Json): boolean | null {
  if (typeof value !== "string") return typeof value === "object" ? null : Boolean(value);
  if (/^(true|t|yes|y|1)$/i.test(value)) return true;
  return /^(false|f|no|n|0)$/i.test(value) ? false : null;
}

function cast(gives: FieldType, convert: (value: Json) => Json): Operation {
  return operation([1, 1], "any", gives, (operands) => (frame) => finite(convert(operands[0]!(frame))));
}

export const casts = new Map([
  ["CAST AS DOUBLE", cast("number", toNumber)],
  ["CAST AS INTEGER", cast("number", toInteger)],
  ["CAST AS TEXT", cast("text", toText)],
  ["CAST AS BOOLEAN", cast("boolean", toBoolean)],
]);
