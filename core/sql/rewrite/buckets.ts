import { parseIsoTime } from "../../formats/time/iso.ts";
import { formatDuration } from "../../protocol/time.ts";
import { calendarOf } from "../../windows/calendar.ts";
import { invalid, SqlError } from "../error.ts";
import { offsetOf } from "../evaluate/operations/time/clock.ts";
import type { BucketConstants } from "../evaluate/operations/time/time-operations.ts";
import { isNow, onTime } from "../parse/calls/time-calls.ts";
import { isTime, textOf } from "../parse/calls/written-call.ts";
import { canonical } from "../parse/canonical.ts";
import { type Call, type Expression, find, indexOfName, type Literal } from "../parse/expression.ts";
import { call, reference, substitute } from "../parse/nodes.ts";
import type { Fill, Sampling, SelectItem, Statement } from "../parse/statement.ts";
import { resolveKey } from "../plan/grouping.ts";
import { conjunctionOf } from "../plan/measure.ts";
import { unaggregated } from "./group-keys.ts";
import { type Locale, localize } from "./localize.ts";

/* Turns other systems' ways of grouping by time into a WINDOW. */

const bucketNames = ["TIME_BUCKET", "TIME_BUCKET_GAPFILL", "TIME"];

/** `time` itself, whatever it has been cast to. */
function isReadingTime(part: Expression): boolean {
  const keepsTime = part.kind === "call" && (part.name === "AT TIME ZONE" || part.name === "CAST AS TIMESTAMP");
  return keepsTime ? isReadingTime(part.operands[0]!) : isTime(part);
}

const isBucket = (part: Expression): part is Call =>
  part.kind === "call" && bucketNames.includes(part.name) && isReadingTime(part.operands[0]!);

/** The bucket of `time` that a statement with no WINDOW groups by. */
export function bucketOf({ window, groupBy, items }: Statement): Call | undefined {
  if (window || ![...groupBy, ...items.map(({ expression }) => expression)].some(isBucket)) return undefined;
  return groupBy.map((key) => resolveKey(key, items)).find(isBucket);
}

export function bucketAsWindow(statement: Statement, bucket: Call): Statement {
  const [zone, ms, unit, originMs] = bucket.operands.slice(1).map((operand) => (operand as Literal).value) as [
    string,
    ...BucketConstants,
  ];
  const length = { ms, unit, text: formatDuration(ms), offset: bucket.offset };
  const spelling = canonical(bucket);
  const isThis = (part: Expression) => isBucket(part) && canonical(part) === spelling;
  const groupBy = statement.groupBy.filter((key) => !isThis(resolveKey(key, statement.items)));
  const window = { length, every: length, zone, originMs };
  const windowed = withWindowStart(
    { ...statement, groupBy, window },
    (part) => isThis(part) || (bucket.name === "TIME" && isTime(part)),
  );
  return bucket.name === "TIME_BUCKET_GAPFILL" ? withGapsFilled(windowed, bucket.offset) : windowed;
}

/** SAMPLE BY groups by every column that is not an aggregate, and its `time` is the window's start. */
export function samplingAsWindow(statement: Statement, { length, from, to }: Sampling, locale: Locale): Statement {
  if (statement.window) throw invalid("SAMPLE BY is a WINDOW. Write only one of them.", length.offset);
  const [start, end] = [from, to].map((bound) => bound && constantTime(bound, locale));
  const zone = statement.alignedTo?.name ?? locale.zone;
  const startMs = parseIsoTime(textOf(start) ?? "");
  // Windows are counted from FROM, except for months, which start on the first.
  const originMs = startMs === undefined || length.unit === "month" ? undefined : originAt(startMs, zone, length.ms);
  const window = { length, every: length, zone, originMs };
  const windowed = withWindowStart({ ...statement, window }, isTime);
  const groupBy = statement.groupBy.filter((key) => !isTime(resolveKey(key, statement.items)));

  const bounds = [start && bounded(">=", start), end && bounded("<", end)].filter((bound) => !!bound);
  const conditions = [statement.where, ...bounds.map(({ expression }) => expression)].filter((each) => !!each);
  return {
    ...windowed,
    groupBy: statement.groupBy.length > 0 ? groupBy : unaggregated(windowed),
    where: conjunctionOf(conditions),
    conjuncts: [...statement.conjuncts, ...bounds],
  };
}

/** The origin with which a window starts at `startMs`. Short windows go by one fixed offset of their zone's. */
function originAt(startMs: number, zone: string, everyMs: number): number {
  const usual = calendarOf(zone, "clock", { everyMs });
  return startMs + (usual?.zone ? offsetOf(zone, startMs) : -(usual?.originMs ?? 0));
}

/** A bound that reads `now()` is not constant until the text says what that is. Till then the compiler refuses it. */
function constantTime(bound: Expression, locale: Locale): Expression {
  const time = localize(onTime("CAST AS TIMESTAMP", bound), locale);
  if (textOf(time) || find(time, isNow)) return time;
  throw invalid("FROM and TO take constant times, such as '2026-01-31'.", bound.offset);
}

function bounded(operator: string, bound: Expression) {
  const expression = call(operator, [reference("time", bound.offset), bound], bound.offset);
  return { expression, text: `time ${operator} '${textOf(bound)}'` };
}

/**
 * Puts the window's start wherever the bucket is read. Other systems give one table, so ORDER BY and LIMIT go across
 * windows. Aggregates still see each reading's own time.
 */
function withWindowStart(statement: Statement, isStart: (part: Expression) => boolean): Statement {
  const names = statement.items.map(({ name }) => name);
  const replace = (expression: Expression, aliases: readonly string[]) =>
    substitute(expression, (part) => {
      const isAlias = part.kind === "reference" && indexOfName(aliases, part.name) >= 0;
      return isStart(part) && !isAlias ? call("WINDOW START", [], part.offset) : undefined;
    });
  const items = statement.items.map((item) => ({ ...item, expression: replace(item.expression, []) }));
  const orderBy = statement.orderBy.map((each) => ({ ...each, expression: replace(each.expression, names) }));
  const having = statement.having && replace(statement.having, names);
  return { ...statement, items, having, orderBy, limit: undefined, across: { limit: statement.limit } };
}

const fillsByName: Record<string, Fill> = { LOCF: "previous", INTERPOLATE: "linear" };

/** `time_bucket_gapfill` makes aggregates NULL, except in a column that `locf` or `interpolate` goes around. */
function withGapsFilled(statement: Statement, offset: number): Statement {
  if (statement.fill)
    throw new SqlError("sql_invalid", "time_bucket_gapfill fills already. Leave out FILL.", statement.fill.offset);
  const items = statement.items.map((item): SelectItem => {
    const { expression } = item;
    const fill = expression.kind === "call" && fillsByName[expression.name];
    return fill ? { ...item, expression: call(`FILL ${fill}`, expression.operands, expression.offset) } : item;
  });
  return { ...statement, items, fill: { with: "computed", offset } };
}
