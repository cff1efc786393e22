import type { Value } from "../../../protocol/data/reading.ts";
import { dayMs } from "../../../protocol/time.ts";
import { calendarUnitsMs } from "../../../windows/calendar.ts";
import { excerpt, invalid, SqlError } from "../../error.ts";
import { partNames } from "../../evaluate/operations/time/parts.ts";
import type { BucketConstants } from "../../evaluate/operations/time/time-operations.ts";
import { nearest } from "../../suggest.ts";
import { fullUnitName } from "../durations.ts";
import type { Expression } from "../expression.ts";
import { type Interval, intervalOf, readInterval, requireUnit, times } from "../intervals.ts";
import { call, chain, literal, reference } from "../nodes.ts";
import { readZone } from "../zone-name.ts";
import { checkOperandCount, requireText, textOf, type WrittenCall } from "./written-call.ts";

/* Turns the many spellings of time functions into the few operations of `timeOperations`. */

/** With no `zone`, the operation takes the query's. */
export function onTime(
  name: string,
  subject: Expression,
  constants: readonly Value[] = [],
  zone?: Expression,
): Expression {
  const { offset } = subject;
  const named = zone ? zoneNamedBy(zone) : null;
  return call(name, [subject, ...[named, ...constants].map((value) => literal(value, offset))], offset);
}

function zoneNamedBy(operand: Expression): string {
  const name = readZone(requireText(operand, "a zone in quotes, such as 'Europe/Oslo'"), operand.offset);
  if (!/^[+-]/.test(name)) return name;
  throw invalid(
    "Databases disagree on the sign of an offset here. Name a zone, such as 'Europe/Oslo'.",
    operand.offset,
  );
}

export const now = (offset: number) => call("NOW", [literal(null, offset)], offset);

export const isNow = (part: Expression) => part.kind === "call" && part.name === "NOW";

export const startOfDay = (subject: Expression) => onTime("TIME_BUCKET", subject, [dayMs, "clock", 0]);

/** Timescale and DuckDB count buckets from Monday 2000-01-03, and months from 2000-01. */
const timescaleOriginMs = Date.UTC(2000, 0, 3);
const timescaleOriginMonths = 360;

function bucketConstants([months, days, ms]: Interval, originMs: number, offset: number): BucketConstants {
  const stepMs = days * dayMs + ms;
  if (months > 0 && stepMs === 0) return [months * calendarUnitsMs.mo, "month", 0];
  if (months !== 0 || stepMs <= 0)
    throw invalid("A bucket is 1ms or longer, and is in months or in days and hours, but not in both.", offset);
  return [stepMs, "clock", ((originMs % stepMs) + stepMs) % stepMs];
}

function requireInterval(operand: Expression): Interval {
  return intervalOf(operand) ?? readInterval(requireText(operand, "an interval, such as '5 minutes'"), operand.offset);
}

function timeBucket(written: WrittenCall): Expression {
  checkOperandCount(written, 2, 3);
  const [length, subject, third] = written.operands as [Expression, Expression, Expression?];
  const interval = requireInterval(length);
  if (interval[0] > 0 && timescaleOriginMonths % interval[0] !== 0) {
    const message = `time_bucket counts months from 2000, and windows from 1970. Write WINDOW ${interval[0]}mo, if that will do.`;
    throw new SqlError("sql_unsupported", message, length.offset);
  }
  const shift = third && intervalOf(third);
  if (third && !shift && !/^\D/.test(textOf(third) ?? "")) {
    const message = "The third argument of time_bucket is a zone, or an offset such as INTERVAL '6 hours'.";
    throw new SqlError("sql_unsupported", message, third.offset);
  }
  const constants = bucketConstants(interval, timescaleOriginMs + offsetMsOf(shift, interval, length), length.offset);
  return onTime(written.name.toUpperCase(), subject, constants, shift ? undefined : third);
}

function offsetMsOf(shift: Interval | undefined, [months]: Interval, { offset }: Expression): number {
  if (!shift) return 0;
  if (months === 0 && shift[0] === 0) return shift[1] * dayMs + shift[2];
  throw new SqlError("sql_unsupported", "Months take no offset. Leave it out, or use days.", offset);
}

/** InfluxQL's `time(5m)` and `time(1d, 6h)`, which count from 1970. */
function influxBucket(written: WrittenCall): Expression {
  checkOperandCount(written, 1, 2);
  const [interval, shift] = written.operands.map(requireInterval) as [Interval, Interval?];
  const constants = bucketConstants(interval, offsetMsOf(shift, interval, written.operands[0]!), written.offset);
  return onTime("TIME", reference("time", written.offset), constants);
}

function dateTrunc(written: WrittenCall): Expression {
  checkOperandCount(written, 2, 3);
  const [unit, subject, zone] = written.operands as [Expression, Expression, Expression?];
  const interval = requireUnit(requireText(unit, "a unit in quotes, such as 'hour'"), unit.offset);
  return onTime("TIME_BUCKET", subject, bucketConstants(interval, timescaleOriginMs, unit.offset), zone);
}

/** Functions that are short for EXTRACT, with their parts. */
const partFunctions = new Map([
  ...partNames.filter((name) => name !== "dow" && name !== "doy").map((name) => [name, name] as const),
  ["dayofweek", "dow"],
  ["dayofmonth", "day"],
  ["dayofyear", "doy"],
  ["weekofyear", "week"],
]);

function extract(written: WrittenCall): Expression {
  checkOperandCount(written, 2);
  const [part, subject] = written.operands as [Expression, Expression];
  const word = requireText(part, "a part in quotes, such as 'hour'");
  const singular = word.toLowerCase().replace(/s$/, "");
  const name = partFunctions.get(singular) ?? fullUnitName(word) ?? singular;
  if (partNames.includes(name)) return onTime("EXTRACT", subject, [name]);
  throw invalid(`A time has no part "${excerpt(word)}". Did you mean ${nearest(word, partNames)}?`, part.offset);
}

/** DuckDB takes the two arguments in either order. */
function strftime(written: WrittenCall): Expression {
  checkOperandCount(written, 2);
  const { operands } = written;
  const swapped = textOf(operands[0])?.includes("%");
  const [subject, format] = (swapped ? operands.toReversed() : operands) as [Expression, Expression];
  return onTime("STRFTIME", subject, [requireText(format, "a format in quotes, such as '%Y-%m-%d'")]);
}

/** QuestDB's units, in which letter case matters. */
const questUnits: Record<string, string> = { T: "ms", M: "mo" };
export const fromQuestUnits = (text: string) => text.replace(/(?<![a-z])[TM]$/, (unit) => questUnits[unit]!);

function dateAdd(written: WrittenCall): Expression {
  checkOperandCount(written, 3);
  const [unit, count, subject] = written.operands as [Expression, Expression, Expression];
  const word = fromQuestUnits(requireText(unit, "a unit in quotes, such as 'h'"));
  if (count.kind !== "literal" || typeof count.value !== "number")
    throw invalid("dateadd takes a constant number. Times are Unix ms, so write time + n * 1000.", count.offset);
  return onTime("+ INTERVAL", subject, times(requireUnit(word, unit.offset), count.value, count.offset));
}

type Resolver = (written: WrittenCall) => Expression;

function taking(count: number, build: (operands: Expression[], offset: number) => Expression): Resolver {
  return (written) => {
    checkOperandCount(written, count);
    return build(written.operands, written.offset);
  };
}

export const timeCalls = new Map<string, Resolver>([
  ["NOW", taking(0, (_, offset) => now(offset))],
  ["TODAY", taking(0, (_, offset) => onTime("CAST AS DATE", now(offset)))],
  ["TIME_BUCKET", timeBucket],
  ["TIME_BUCKET_GAPFILL", timeBucket],
  ["TIME", influxBucket],
  ["DATE_TRUNC", dateTrunc],
  ["EXTRACT", extract],
  ["DATE_PART", extract],
  ["STRFTIME", strftime],
  ["DATEADD", dateAdd],
  ["DATE", taking(1, ([subject]) => onTime("CAST AS DATE", subject!))],
  ["EPOCH_MS", taking(1, ([subject]) => onTime("EPOCH_MS", subject!))],
  ["TIMEZONE", taking(2, ([zone, subject]) => onTime("AT TIME ZONE", subject!, [], zone))],
  [
    "TO_TIMESTAMP",
    taking(1, ([seconds], offset) => onTime("CAST AS TIMESTAMP", chain(["*"], [seconds!, literal(1000, offset)]))),
  ],
  ...Array.from(partFunctions, ([name, part]): [string, Resolver] => [
    name.toUpperCase(),
    taking(1, ([subject]) => onTime("EXTRACT", subject!, [part])),
  ]),
]);
