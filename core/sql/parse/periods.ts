import { parseIsoTime } from "../../formats/time/iso.ts";
import { SqlError } from "../error.ts";
import { now, onTime, startOfDay } from "./calls/time-calls.ts";
import type { Expression } from "./expression.ts";
import { type Interval, unitNamed } from "./intervals.ts";
import { call, chain, literal } from "./nodes.ts";

const daysFromToday = new Map([
  ["$yesterday", -1],
  ["$today", 0],
  ["$tomorrow", 1],
]);

/** A period's unit, by the length of its text. */
const unitsByLength: Record<number, string> = { 4: "y", 7: "mo", 10: "d", 13: "h", 16: "m", 19: "s" };

/** QuestDB's `time IN '2026-01'`: whether a time lies in the year, month, day, hour, minute or second that is named. */
export function inPeriod(subject: Expression, text: string, offset: number): Expression {
  const period = subject.kind === "reference" ? periodOf(text, offset) : undefined;
  if (!period) {
    const message =
      "IN takes a list in brackets, or after a time's name a period such as '2026-01', '2026-01-31T12' or '$today'. " +
      "For any other range, write time >= '2026-01-01' AND time < '2026-01-08'.";
    throw new SqlError("sql_unsupported", message, offset);
  }
  const compared = (operator: string, bound: Expression) => call(operator, [subject, bound], subject.offset);
  const end = onTime("+ INTERVAL", period.start, period.length);
  // An AND would be taken apart into conditions that have no text of their own.
  return call("NOT", [chain(["OR"], [compared("<", period.start), compared(">=", end)])], subject.offset);
}

function periodOf(text: string, offset: number): { start: Expression; length: Interval } | undefined {
  const days = daysFromToday.get(text.toLowerCase());
  if (days !== undefined)
    return { start: startOfDay(onTime("+ INTERVAL", now(offset), [0, days, 0])), length: [0, 1, 0] };
  const length = unitNamed(unitsByLength[text.length] ?? "");
  const start =
    text.length <= 10 ? text + "0000-01-01".slice(text.length) : text + "0000-01-01T00:00:00".slice(text.length);
  const isPlain = /^[\d-]+([T ][\d:]+)?$/.test(text) && parseIsoTime(start) !== undefined;
  return length && isPlain ? { start: onTime("CAST AS TIMESTAMP", literal(start, offset)), length } : undefined;
}
