import type { Value } from "../protocol/data/reading.ts";
import type { Cursor, Formula } from "../sql/evaluate/cursor.ts";

/**
 * Gives each row a small integer, equal exactly where the rows' keys are equal, so that a group is looked up once for
 * each batch and not for each row. Only the entries of `rows` are set. Undefined if there are no keys, or just one row.
 */
export function labelRows(cursor: Cursor, keys: readonly Formula[], rows: Uint16Array): Uint16Array | undefined {
  if (rows.length === 1) return undefined;
  let labels: Uint16Array | undefined;
  for (const key of keys) {
    const column = cursor.column(key);
    const codes = column?.kind === "texts" ? column.codes : number(cursor, rows, (row) => cursor.value(key, row));
    const outer = labels;
    labels = outer ? number(cursor, rows, (row) => (outer[row]! << 16) | codes[row]!) : codes;
  }
  return labels;
}

/** Numbers the distinct values in order of appearance. */
function number(cursor: Cursor, rows: Uint16Array, valueAt: (row: number) => Value): Uint16Array {
  const labels = new Uint16Array(cursor.batch.count);
  const seen = new Map<Value, number>();
  for (let index = 0; index < rows.length; index++) {
    const row = rows[index]!;
    const value = valueAt(row);
    let label = seen.get(value);
    if (label === undefined) {
      label = seen.size;
      seen.set(value, label);
    }
    labels[row] = label;
  }
  return labels;
}
