import { invalid, SqlError } from "../../error.ts";
import type { Expression } from "../expression.ts";
import { call, chain } from "../nodes.ts";
import { checkOperandCount, isTime, type WrittenCall } from "./written-call.ts";

/* Functions as other systems spell them. Each becomes one of ours that means the same, or is told what to write. */

export const synonyms = new Map([
  ["APPROX_COUNT_DISTINCT", "COUNT_DISTINCT"],
  ["APPROX_QUANTILE", "PERCENTILE"],
  ["ARGMAX", "ARG_MAX"],
  ["ARGMIN", "ARG_MIN"],
  ["CEILING", "CEIL"],
  ["CHAR_LENGTH", "LENGTH"],
  ["DATEPART", "DATE_PART"],
  ["DATETRUNC", "DATE_TRUNC"],
  ["EVERY", "BOOL_AND"],
  ["IFNULL", "COALESCE"],
  ["LCASE", "LOWER"],
  ["LEN", "LENGTH"],
  ["MAX_BY", "ARG_MAX"],
  ["MIN_BY", "ARG_MIN"],
  ["NVL", "COALESCE"],
  ["PERCENTILE_DISC", "PERCENTILE"],
  ["POW", "POWER"],
  ["QUANTILE", "PERCENTILE"],
  ["QUANTILE_CONT", "PERCENTILE_CONT"],
  ["QUANTILE_DISC", "PERCENTILE"],
  ["STDDEV_SAMP", "STDDEV"],
  ["SUBSTRING", "SUBSTR"],
  ["TOP", "TOP_K"],
  ["TRY_CAST", "CAST"],
  ["UCASE", "UPPER"],
  ["VAR_SAMP", "VARIANCE"],
]);

const perSecond =
  "For a counter, write RATE(x), which is per second, so RATE(x) * 3600 is per hour. For a gauge, SLOPE(x).";
const advice: [names: string[], advice: string][] = [
  [["AVERAGE"], "Write AVG(x), or TIME_AVG(x) to weigh each value by how long it held."],
  [["LOG"], "Databases disagree on its base. Write LN(x), LOG10(x) or LOG2(x)."],
  [["DERIVATIVE", "NON_NEGATIVE_DERIVATIVE", "IRATE"], perSecond],
  [["DIFFERENCE", "NON_NEGATIVE_DIFFERENCE"], "Write DELTA(x), or INCREASE(x) for a counter."],
  [["MOVING_AVERAGE"], "Write AVG(x) with a rolling window, such as WINDOW 1h EVERY 5m."],
  [["TIME_WEIGHT", "TWAP"], "Write TIME_AVG(x) or INTEGRAL(x)."],
  [["STATE_AGG", "DURATION_IN"], "Write DURATION(state = 'on')."],
  [["BOTTOM"], "Write TOP_K(-x, 3), or in /v1/sql ORDER BY x LIMIT 3."],
  [["TO_CHAR", "DATE_FORMAT", "TO_STR"], "Write strftime(time, '%Y-%m-%d %H:%M')."],
  [["DATE_DIFF", "DATEDIFF", "AGE"], "Subtract the times, which gives ms: (b - a) / 60000 is minutes."],
  [["DATE_BIN", "TIMESTAMP_FLOOR"], "Write time_bucket('5 minutes', time), or WINDOW 5m."],
  [["TO_TIMEZONE"], "Write time AT TIME ZONE 'Europe/Oslo'."],
  [["REGEXP_MATCHES", "REGEXP_LIKE"], "Write x LIKE 'north%', or x ~ '^north'."],
  [["STRING_AGG", "LIST"], "Write ARRAY_AGG(DISTINCT x)."],
  [["COUNT_IF", "COUNTIF"], "Write COUNT(*) FILTER (WHERE condition)."],
  [["STDDEV_POP", "VAR_POP"], "Write VARIANCE(x) * (COUNT(x) - 1) / COUNT(x), whose SQRT is the deviation."],
  [["ANY_VALUE", "ARBITRARY"], "Write FIRST(x) or LAST(x)."],
  [["MODE"], "Write GROUP BY x ORDER BY COUNT(*) DESC LIMIT 1."],
  [["REGR_SLOPE"], "Against time, write SLOPE(x), which is per second."],
  [["ROLLUP", "CUBE"], "Ask for each set of keys in a query of its own."],
  [["IF", "IIF"], "Write CASE WHEN condition THEN x ELSE y END."],
  [["LEFT", "RIGHT"], "Write SUBSTR(x, 1, 3) for the first three characters, or SUBSTR(x, -3) for the last."],
  [["STARTS_WITH", "ENDS_WITH", "CONTAINS", "STRPOS"], "Write x LIKE 'north%', or SPLIT_PART(x, '-', 1)."],
  [["DAYNAME", "MONTHNAME"], "Write strftime(time, '%A') for the weekday, or '%B' for the month."],
  [["INTERVAL"], "Write INTERVAL '2 hours', with a constant."],
  [["LEAD"], "Turn it around, and write LAG(column) in a query over a query."],
];

/** What to write for a function that we lack. */
export const adviceOn = (name: string) => advice.find(([names]) => names.includes(name))?.[1];

/** The operands of a call of that name. */
function inside(name: string, operand: Expression | undefined): readonly Expression[] | undefined {
  return operand?.kind === "call" && operand.name === name ? operand.operands : undefined;
}

/** Resolves a call whose arguments are in another system's form. Undefined if they are not. */
export function resolveForeign(
  written: WrittenCall,
  resolve: (ours: WrittenCall) => Expression,
): Expression | undefined {
  const { name, operands, offset, within } = written;
  const [first, second] = operands;
  const as = (ours: string, given: readonly Expression[], more?: Partial<WrittenCall>) =>
    resolve({ ...written, within: undefined, name: ours, operands: [...given], ...more });

  if (within) {
    if (name !== "PERCENTILE" && name !== "PERCENTILE_CONT")
      throw invalid("Only percentile_cont and percentile_disc take WITHIN GROUP.", offset);
    if (within.descending)
      throw new SqlError("sql_unsupported", "Leave out DESC, and give 1 less the share: 0.05 for 0.95.", offset);
    checkOperandCount(written, 1);
    return as(name, [within.expression, first!]);
  }
  switch (name) {
    case "COUNT":
      return first || written.star || written.distinct ? undefined : as(name, [], { star: true });
    case "FIRST":
    case "LAST":
      if (operands.length !== 2) return undefined;
      return isTime(second) ? as(name, [first!]) : as(name === "FIRST" ? "ARG_MIN" : "ARG_MAX", operands);
    case "DELTA":
    case "RATE": {
      const counter = operands.length === 1 && inside("COUNTER_AGG", first);
      return counter ? as(name === "DELTA" ? "INCREASE" : name, [counter[1]!]) : undefined;
    }
    default:
      return undefined;
  }
}

type Resolver = (written: WrittenCall, resolve: (ours: WrittenCall) => Expression) => Expression;

function placeholder(written: WrittenCall, count: number): Expression {
  checkOperandCount(written, count);
  if (written.distinct || written.filter)
    throw invalid(
      `${written.name} takes no DISTINCT or FILTER. Put a FILTER on the aggregate that goes with it.`,
      written.offset,
    );
  return call(written.name, written.operands, written.offset);
}

/** Functions that we have only as other systems' spellings. */
export const foreignCalls = new Map<string, Resolver>([
  ["COUNT_DISTINCT", (written, resolve) => resolve({ ...written, name: "COUNT", distinct: true })],
  [
    "SPREAD",
    (written, resolve) => {
      checkOperandCount(written, 1);
      return chain(["-"], [resolve({ ...written, name: "MAX" }), resolve({ ...written, name: "MIN" })]);
    },
  ],
  [
    "APPROX_PERCENTILE",
    (written, resolve) => {
      checkOperandCount(written, 2);
      const [first, second] = written.operands as [Expression, Expression];
      const [values] = inside("PERCENTILE_AGG", second) ?? [];
      return resolve({ ...written, name: "PERCENTILE", operands: values ? [values, first] : [first, second] });
    },
  ],
  [
    "COUNTER_AGG",
    (written) => {
      if (!isTime(written.operands[0])) throw invalid("counter_agg is written counter_agg(time, x).", written.offset);
      return placeholder(written, 2);
    },
  ],
  ["PERCENTILE_AGG", (written) => placeholder(written, 1)],
  ["LOCF", (written) => placeholder(written, 1)],
  ["INTERPOLATE", (written) => placeholder(written, 1)],
]);
