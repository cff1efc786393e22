import type { Json } from "../../../../aggregates/aggregate.ts";
import { formatTime } from "../../../../protocol/time.ts";
import { floorOn } from "../../../../windows/calendar.ts";
import { excerpt, invalid } from "../../../error.ts";
import { type Expression, isTimeType, type Literal, type Type } from "../../../parse/expression.ts";
import type { Duration } from "../../../parse/statement.ts";
import type { Operation } from "../operation.ts";
import { calendarFrom, shifted, timeIn, timestampIn, timestampOf, wallOf } from "./clock.ts";
import { partReader } from "./parts.ts";
import { formatter } from "./strftime.ts";

/**
 * An operation on a time. Its operands are that time, a zone, and then constants. The parser leaves the zone NULL
 * unless the call names one, and `localize` fills it in. So the zone is part of every key that is made of the call.
 */
function onTime<Constants extends Json[]>(
  gives: Type,
  prepare: (zone: string, constants: Constants, offset: number) => (timeMs: number) => Json,
): Operation {
  return {
    operandsMin: 2,
    operandsMax: Number.POSITIVE_INFINITY,
    takes: (index) => (index === 0 ? "time" : "any"),
    gives: () => gives,
    build([subject], [written, ...rest]) {
      const [zone, ...constants] = rest.map((operand) => (operand as Literal).value) as [string, ...Constants];
      if (
        written!.kind === "literal" &&
        typeof written!.value === "string" &&
        timeIn(zone, written!.value) === undefined
      )
        throw notATime(written!.value, written!.offset);
      const apply = prepare(zone, constants, rest.at(-1)!.offset);
      return (frame) => {
        const timeMs = timeIn(zone, subject!(frame));
        return timeMs === undefined ? null : apply(timeMs);
      };
    },
  };
}

export function notATime(text: string, offset: number) {
  return invalid(
    `'${excerpt(text)}' is not a time. Write ISO 8601, such as '2026-01-31T12:00:00Z', or Unix ms.`,
    offset,
  );
}

/** The constants of a bucket: its nominal length, its unit, and the wall time from which buckets are counted. */
export type BucketConstants = [stepMs: number, unit: Duration["unit"], originMs: number];

const bucket = onTime("timestamp", (zone, [stepMs, unit, originMs]: BucketConstants) => {
  const calendar = calendarFrom(zone, unit, stepMs, originMs);
  return (timeMs) => timestampOf(floorOn(calendar, stepMs, timeMs));
});

const extractPart = onTime("number", (zone, [part]: [string]) => partReader(part, zone));

/** Elsewhere the difference of two times is an interval. Here it is ms, whose parts would be those of a date in 1970. */
const extract: Operation = {
  ...extractPart,
  build(evaluators, operands, fenced) {
    const [subject, , part] = operands as [Expression, Literal, Literal];
    const isDifference =
      subject.kind === "chain" && subject.operators.join() === "-" && subject.operands.every(isTimeType);
    if (!isDifference || part.value === "epoch") return extractPart.build(evaluators, operands, fenced);
    const message =
      "The difference of two times is in ms, and has no parts but epoch, which is its seconds. " +
      "For whole hours, write FLOOR((b - a) / 3600000).";
    throw invalid(message, subject.offset);
  },
};

/** Their names are part of stored keys. */
export const timeOperations = new Map<string, Operation>([
  ["CAST AS TIMESTAMP", onTime("timestamp", () => timestampOf)],
  ["CAST AS DATE", onTime("text", (zone) => (timeMs) => formatTime(wallOf(zone, timeMs).getTime()).slice(0, -14))],
  ["AT TIME ZONE", onTime("timestamp", (zone) => (timeMs) => timestampIn(zone, timeMs))],
  ["TIME_BUCKET", bucket],
  ["EXTRACT", extract],
  ["EPOCH_MS", onTime("number", () => Math.floor)],
  ["STRFTIME", onTime("text", (zone, [format]: [string], offset) => formatter(format, zone, offset))],
  [
    "+ INTERVAL",
    onTime("timestamp", (zone, by: [months: number, days: number, ms: number]) => {
      return (timeMs) => timestampOf(shifted(zone, timeMs, ...by));
    }),
  ],
]);

/** The start of the window whose row is being made. It stands for the bucket that a query is grouped by. */
export const windowStart: Operation = {
  operandsMin: 0,
  operandsMax: 0,
  takes: () => "any",
  gives: () => "timestamp",
  build: () => (frame) => (frame.start === undefined ? null : timestampOf(frame.start)),
};

export const isWindowStart = (part: Expression) => part.kind === "call" && part.name === "WINDOW START";
