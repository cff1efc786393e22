import { NULL, NUMBER, TEXT } from "../../batch/layout.ts";
import type { Cell } from "../../batch/row.ts";
import { limits } from "../../protocol/limits.ts";
import { OPEN_BRACE, OPEN_BRACKET } from "../ascii.ts";
import { FieldRoles, UNRANKED } from "../assemble/fields.ts";
import { readCell, readMembers } from "../json/members.ts";
import { JsonScanner } from "../json/scanner.ts";
import type { DecodeOptions } from "../types.ts";

/** A record as written, by label. An object or an array, which no label of RFC 8428 may hold, is `null`. */
export type RawRecord = Map<string, Cell | null>;

/** A time below this counts from now, and not from 1970. */
export const relativeSecondsMax = 2 ** 28;
export const valueLabels = ["v", "vs", "vb", "vd"];
const labels = new Set(["bn", "bt", "bu", "bv", "bs", "bver", "n", "u", "s", "t", "ut", ...valueLabels]);

/**
 * Whether a JSON body is SenML, by its first record. The labels are so short that ordinary readings use them too, so
 * `[{"t": 21.5, "v": 3.3}]` is SenML only if the content type says so.
 */
export function isSenml(bytes: Uint8Array, options: DecodeOptions): boolean {
  const scanner = new JsonScanner(bytes);
  if (!scanner.take(OPEN_BRACKET)) return false;
  const roles = new FieldRoles(options);
  const first: RawRecord = new Map();
  let onlyLabels = true;
  const fits = readMembers(scanner, (key) => {
    if (roles.givesTime(key) || roles.sourceRank(key) !== UNRANKED) return false;
    onlyLabels &&= labels.has(key);
    return readMember(scanner, key, first);
  });
  if (!fits) return false;
  if (first.get("bn")?.type === TEXT || /sens?ml/i.test(options.contentType ?? "")) return true;
  if (!onlyLabels) return false;
  const hasValue = first.has("s") || valueLabels.some((label) => first.has(label));
  if (first.get("n")?.type === TEXT && hasValue) return true;
  const baseTime = first.get("bt");
  const isAbsolute = baseTime?.type === NUMBER && baseTime.number >= relativeSecondsMax;
  return first.has("bver") || first.get("bu")?.type === TEXT || isAbsolute;
}

/** Takes the record that opens next. Undefined if its syntax is broken. */
export function readRecord(scanner: JsonScanner): RawRecord | undefined {
  const record: RawRecord = new Map();
  return readMembers(scanner, (key) => readMember(scanner, key, record)) ? record : undefined;
}

/** Takes any value: a scalar's cell, `null` for an object or an array, and undefined for broken syntax. */
export function readValue(scanner: JsonScanner): Cell | null | undefined {
  const byte = scanner.peek();
  if (byte !== OPEN_BRACE && byte !== OPEN_BRACKET) return readCell(scanner);
  return scanner.skipContainer() ? null : undefined;
}

/** Drops extension labels unless they end in `_` (must-understand). Drops `null`, unless it is a value or a sum. */
function readMember(scanner: JsonScanner, key: string, record: RawRecord): boolean {
  const value = readValue(scanner);
  if (value === undefined) return false;
  const isKept = labels.has(key) || (key.endsWith("_") && record.size < limits.fieldsPerReadingMax);
  if (isKept && (value?.type !== NULL || key === "s" || valueLabels.includes(key))) record.set(key, value);
  return true;
}
