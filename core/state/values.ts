import type { Batch } from "../batch/batch.ts";
import type { Value } from "../protocol/data/reading.ts";

/** A field's value, and the time of the reading that had it. Every reading also counts as having a field `time`. */
export type TimedValue = [name: string, value: Value, time: number];

export function valuesOfReading(time: number, fields: readonly [name: string, value: Value][]): TimedValue[] {
  return [["time", null, time], ...fields.map(([name, value]): TimedValue => [name, value, time])];
}

/**
 * The newest value of each field among these readings. Only those that have such a value are unpacked, since a sensor
 * that sends what has changed may never send the same fields twice.
 */
export function newestValuesIn(readings: Iterable<{ batch: Batch; row: number; time: number }>): TimedValue[] {
  const values: TimedValue[] = [];
  const found = new Set<string>();
  for (const { batch, row, time } of [...readings].sort((left, right) => left.time - right.time).reverse()) {
    if (found.size > 0 && batch.hasOnly(row, found)) continue;
    for (const value of valuesOfReading(time, batch.entries(row))) {
      if (!found.has(value[0])) values.push(value);
      found.add(value[0]);
    }
  }
  return values;
}

/** The newest of each name. Where two times are equal, the later in the list wins. */
export function newestValues(values: readonly TimedValue[]): TimedValue[] {
  const newest = new Map<string, TimedValue>();
  for (const each of values) if (each[2] >= (newest.get(each[0])?.[2] ?? each[2])) newest.set(each[0], each);
  return [...newest.values()];
}

export const charactersOfValue = (name: string, value: Value) =>
  name.length + (typeof value === "string" ? value.length : 8);

export const charactersOfValues = (values: readonly TimedValue[]) =>
  values.reduce((sum, [name, value]) => sum + charactersOfValue(name, value), 0);

/** The newest of the values, as many as fit, and the time of the newest that does not. */
export function fitted(values: TimedValue[], charactersMax: number): { kept: TimedValue[]; droppedThrough?: number } {
  if (charactersOfValues(values) <= charactersMax) return { kept: values };
  const sorted = values.toSorted((left, right) => right[2] - left[2]);
  let room = charactersMax;
  const end = sorted.findIndex(([name, value]) => {
    room -= charactersOfValue(name, value);
    return room < 0;
  });
  return { kept: sorted.slice(0, end), droppedThrough: sorted[end]![2] };
}
