import type { Batch, Column } from "../../batch/batch.ts";
import { getOrCreate } from "../../lists.ts";
import { unquoted } from "../../protocol/data/quoted-numbers.ts";
import type { Value } from "../../protocol/data/reading.ts";

const converted = new WeakMap<Column, Column>();

/** A field's column with its numbers in quotes as numbers. It is cached, and each distinct text is parsed once. */
export function unquotedColumn(batch: Batch, name: string): Column {
  const column = batch.column(name);
  if (column.kind === "numbers") return column;
  return getOrCreate(converted, column, () => convert(batch, column));
}

function convert(batch: Batch, column: Exclude<Column, { kind: "numbers" }>): Column {
  const values = column.kind === "texts" ? fromCodes(batch, column.codes) : fromValues(column.values);
  const numbers = new Float64Array(values.length);
  for (let row = 0; row < values.length; row++) {
    const value = values[row] ?? Number.NaN;
    if (typeof value !== "number") return { kind: "values", values };
    numbers[row] = value;
  }
  return { kind: "numbers", numbers };
}

function fromCodes(batch: Batch, codes: Uint16Array): Value[] {
  const byCode = new Array<Value | undefined>(batch.textCount + 1);
  const values = new Array<Value>(codes.length);
  for (let row = 0; row < codes.length; row++) {
    const code = codes[row]!;
    if (code !== 0) byCode[code] ??= unquoted(batch.text(code));
    values[row] = byCode[code] ?? null;
  }
  return values;
}

function fromValues(values: readonly Value[]): Value[] {
  const byText = new Map<string, Value>();
  return values.map((value) => {
    if (typeof value !== "string") return value;
    if (!byText.has(value)) byText.set(value, unquoted(value));
    return byText.get(value)!;
  });
}
