import { isBytes, jsonOf, kindOf } from "../http/body.ts";
import { callerError } from "../http/request.ts";
import { mayHoldInvalid, stringifyInvalidTimes, type TimeField } from "./invalid-times.ts";

/** The body for what `send` was given. Throws `invalid_reading`. */
export function serializeReadings(readings: unknown, timeField: TimeField): unknown {
  if (typeof readings === "string" || isBytes(readings)) return readings;
  const plain = (readings as { toJSON?(): unknown } | null)?.toJSON?.();
  const list = Array.isArray(plain) ? plain : readings;
  if (!Array.isArray(list)) return serializeReading(readings, timeField);
  // The server rejects a null, a number or an array among them, and counts the others.
  const isPlain = (item: unknown) => Object(item) !== item || Array.isArray(item);
  return `[${Array.from(list, (item) => (isPlain(item) ? "null" : serializeReading(item, timeField))).join()}]`;
}

/** One reading as JSON. Throws `invalid_reading`. */
export function serializeReading(reading: unknown, timeField: TimeField): string {
  try {
    const line = isBytes(reading) || isContainer(reading) ? undefined : jsonOf(reading);
    if (!line?.startsWith("{")) throw new Error(`Expected one reading, as an object, but got ${kindOf(reading)}.`);
    return line.includes("null") && mayHoldInvalid(reading) ? stringifyInvalidTimes(reading, timeField) : line;
  } catch (cause) {
    throw callerError("invalid_reading", cause);
  }
}

/** Whether the value is a promise, a collection or a stream, which holds readings but is not one. */
function isContainer(value: unknown): boolean {
  const object = Object(value);
  const yields = typeof object.then === "function" || Symbol.iterator in object || Symbol.asyncIterator in object;
  return yields && !object.toJSON;
}
