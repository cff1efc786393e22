/** JSON turns an invalid time into null, which the server would stamp on arrival. Sent as text, it is rejected. */
import { isInvalidDate } from "../http/body.ts";
import type { ParseSettings } from "../types/api.ts";

export type TimeField = ParseSettings["timeField"];

/** The server's default time fields, in the order in which it tries them. */
const defaultNames = ["time", "timestamp", "ts", "received_at"];

/** A cheap check, so that a reading whose nulls are all real skips `stringifyInvalidTimes`. */
export function mayHoldInvalid(value: unknown): boolean {
  if (typeof value === "number") return !Number.isFinite(value);
  if (typeof value !== "object" || value === null) return false;
  if (value instanceof Date) return isInvalidDate(value);
  return "toJSON" in value || Object.values(value).some(mayHoldInvalid);
}

/** `reading` as JSON, with a time that is NaN, infinite or an invalid Date spelled out. Other such values are null. */
export function stringifyInvalidTimes(reading: unknown, timeField: TimeField): string {
  const given = new Set<string>();
  stringifyFields(reading, (name, value) => {
    if (value != null && value !== "" && (typeof value !== "object" || isInvalidDate(value))) given.add(name);
    return false;
  });
  const names = timeField === false ? [] : timeField ? [timeField, ...timeField.split("+")] : undefined;
  const times =
    names?.map((name) => normalizeName(name.trim())) ?? defaultNames.filter((name) => given.has(name)).slice(0, 1);
  // The stream may have a `timeField` of its own, which is not known here.
  const mayBeAnyDate = !names && times.length === 0;
  return stringifyFields(reading, (name, value) => {
    if (isInvalidDate(value)) return mayBeAnyDate || times.includes(name);
    const isTelegrafs = timeField !== false && /^metrics\.\d+\.timestamp$/.test(name);
    return typeof value === "number" && !Number.isFinite(value) && (isTelegrafs || times.includes(name));
  });
}

/** `asText` gets each value under its flat name, such as `air.temp`, and says whether it goes as text. */
function stringifyFields(reading: unknown, asText: (name: string, value: unknown) => boolean): string {
  const prefixes = new Map<unknown, string>();
  return JSON.stringify(reading, function (this: Record<string, unknown>, key, value) {
    const prefix = prefixes.get(this);
    const name = normalizeName((prefix ?? "") + key);
    if (typeof value === "object") prefixes.set(value, prefix === undefined ? "" : `${name}.`);
    const original = isInvalidDate(this[key]) ? this[key] : value;
    return asText(name, original) ? String(original) : value;
  });
}

function normalizeName(name: string): string {
  return name.toLowerCase().replaceAll(" ", "_");
}
