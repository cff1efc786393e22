import type { Value } from "../../../core/protocol/data/reading.ts";
import { dayMs, floorTo, formatTime } from "../../../core/protocol/time.ts";

/*
 * A reading keeps the field that its time was read from, such as `timestamp`, which as text would be half of a file.
 * So a file stores only how that field spells the time, which is the same in nearly every row. These are stored:
 *
 *   %s, %Q        a number: Unix seconds, or milliseconds
 *   %FT%T.%LZ     a text: the UTC date, any one character, the time of day, maybe milliseconds, and then any text
 *   =JSON         any other value
 */
const twoDigits = Array.from({ length: 60 }, (_, number) => String(number).padStart(2, "0"));
const lastDay = { startMs: Number.NaN, text: "" };

/** How `value` spells the time. `spell` gives the value back exactly. */
export function formatOf(value: Value, wholeMs: number): string {
  const format = guess(value, wholeMs);
  return format !== undefined && spell(format, wholeMs) === value ? format : `=${JSON.stringify(value)}`;
}

export const isTimeCopy = (value: Value, wholeMs: number) => !formatOf(value, wholeMs).startsWith("=");

export function spell(format: string, wholeMs: number): Value {
  if (format.startsWith("=")) return JSON.parse(format.slice(1));
  if (format === "%s") return wholeMs / 1000;
  if (format === "%Q") return wholeMs;
  const startMs = floorTo(wholeMs, dayMs);
  if (startMs !== lastDay.startMs) Object.assign(lastDay, { startMs, text: formatTime(startMs).slice(0, 10) });
  const ms = wholeMs - startMs;
  const part = (unitMs: number) => twoDigits[Math.floor(ms / unitMs) % 60];
  const rest = format.startsWith(".%L", 5)
    ? `.${String(ms % 1000).padStart(3, "0")}${format.slice(8)}`
    : format.slice(5);
  return `${lastDay.text}${format[2]}${part(3_600_000)}:${part(60_000)}:${part(1000)}${rest}`;
}

function guess(value: Value, wholeMs: number): string | undefined {
  // A small number that equals its time is more likely a measurement.
  if (typeof value === "number" && value >= 1e8) return value === wholeMs ? "%Q" : "%s";
  if (typeof value !== "string" || value[13] !== ":") return undefined;
  return `%F${value[10]}%T${value.slice(19).replace(/^\.\d{3}/, ".%L")}`;
}
