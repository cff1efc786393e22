import type { SchemaElement } from "hyparquet";

/** How each kind of column appears to other readers. */
export const elements = {
  milliseconds: { type: "INT64", converted_type: "TIMESTAMP_MILLIS" },
  microseconds: { type: "INT64", converted_type: "TIMESTAMP_MICROS" },
  /** Whole numbers that are near their neighbours. */
  integer: { type: "INT64" },
  /** 32 bits of a hash. */
  word: { type: "INT32" },
  number: { type: "DOUBLE" },
  boolean: { type: "BOOLEAN" },
  text: { type: "BYTE_ARRAY", converted_type: "UTF8" },
  /** How a field spells its reading's time. */
  timeCopy: { type: "BYTE_ARRAY", converted_type: "UTF8" },
  json: { type: "BYTE_ARRAY", converted_type: "JSON" },
} satisfies Record<string, Omit<SchemaElement, "name">>;

export type ColumnKind = keyof typeof elements;

/** A column of a file. Every column may hold NULL. */
export interface FileColumn {
  name: string;
  kind: ColumnKind;
}

/** A column's values in one row group, without its NULLs. A text is its code in a dictionary, and a boolean 0 or 1. */
export interface Cells {
  values: Float64Array;
  /** The row of each value, in rising order. Null if every row has one. */
  rows: Uint16Array | null;
}

/**
 * Renames the columns that an earlier one's name would hide, since SQL engines ignore letter case: a second `temp` or
 * `Temp` gets `_2`, or the next number that is free.
 */
export function distinctlyNamed(columns: readonly FileColumn[]): FileColumn[] {
  const reserved = new Set(columns.map(({ name }) => name.toLowerCase()));
  const given = new Set([""]);
  return columns.map(({ name, kind }) => {
    let free = name;
    for (let number = 2; given.has(free.toLowerCase()) || (free !== name && reserved.has(free.toLowerCase())); number++)
      free = `${name}_${number}`;
    given.add(free.toLowerCase());
    return { name: free, kind };
  });
}
