import { isBytes, jsonOf, kindOf } from "./body.ts";
import { mistakeOf } from "./request.ts";
import { mayHoldInvalid, type TimeField, withTimeSpelled } from "./times.ts";

/** The body for what `send` was given. Throws `invalid_reading`. */
export function readingsOf(readings: unknown, timeField: TimeField): unknown {
  if (typeof readings === "string" || isBytes(readings)) return readings;
  const plain = (readings as { toJSON?(): unknown } | null)?.toJSON?.();
  const list = Array.isArray(plain) ? plain : readings;
  if (!Array.isArray(list)) return lineOf(readings, timeField);
  // The server rejects a null, a number or an array among them, and counts the others.
  const isPlain = (item: unknown) => Object(item) !== item || Array.isArray(item);
  return `[${Array.from(list, (item) => (isPlain(item) ? "null" : lineOf(item, timeField))).join()}]`;
}

/** One reading as JSON. Throws `invalid_reading`. */
export function lineOf(reading: unknown, timeField: TimeField): string {
  try {
    const line = isBytes(reading) || isSource(reading) ? undefined : jsonOf(reading);
    if (!line?.startsWith("{")) throw new Error(`Expected one reading, as an object, but got ${kindOf(reading)}.`);
    return line.includes("null") && mayHoldInvalid(reading) ? withTimeSpelled(reading, timeField) : line;
  } catch (cause) {
    throw mistakeOf("invalid_reading", cause);
  }
}

/** Whether it yields data and is none itself, as a promise, a collection or a stream does. */
function isSource(value: unknown): boolean {
  const object = Object(value);
  const yields = typeof object.then === "function" || Symbol.iterator in object || Symbol.asyncIterator in object;
  return yields && !object.toJSON;
}
