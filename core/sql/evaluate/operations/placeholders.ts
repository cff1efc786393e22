import { SqlError } from "../../error.ts";
import type { Type } from "../../parse/expression.ts";
import { type Operation, operation } from "./operation.ts";

/** Parses anywhere, but has a meaning only where a rewrite replaces it. Anywhere else it is refused with `advice`. */
function placeholder(gives: Type, advice: string, takes: "time" | "any" = "any"): Operation {
  return {
    ...operation([0, Infinity], "any", gives, (_, operands) => {
      throw new SqlError("sql_unsupported", advice, operands.at(-1)!.offset);
    }),
    takes: (index) => (index === 0 ? takes : "any"),
  };
}

const filling = (name: string, fill: string) =>
  `${name} goes around a whole column of SQL that is grouped by time_bucket_gapfill. Or write WINDOW 1h FILL ${fill}.`;

/** Each has at least one operand, and the last is where a refusal points. */
export const placeholders = new Map<string, Operation>([
  [
    "NOW",
    placeholder(
      "timestamp",
      "now() works only in SQL that is asked once, through /v1/sql, and never in a token's where. For the last hour, " +
        "live, write WINDOW 1h EVERY 1m. For recent readings or results, give from=-1h.",
    ),
  ],
  [
    "INTERVAL",
    placeholder(
      "number",
      "An interval can be added to a time, taken from one or, if it has no months, compared with the difference of two. " +
        "Elsewhere write a number: times are Unix ms, and DURATION gives seconds.",
    ),
  ],
  [
    "TIME",
    placeholder("timestamp", "time(5m) goes in GROUP BY, in place of WINDOW 5m. Write only one of them.", "time"),
  ],
  [
    "TIME_BUCKET_GAPFILL",
    placeholder(
      "timestamp",
      "Group by time_bucket_gapfill(length, time) and leave out WINDOW, or write WINDOW 1h FILL NULL.",
      "time",
    ),
  ],
  ["LOCF", placeholder("any", filling("locf", "PREVIOUS"))],
  ["INTERPOLATE", placeholder("any", filling("interpolate", "LINEAR"))],
  ["COUNTER_AGG", placeholder("any", "counter_agg works only in delta(…) and rate(…). Write INCREASE(x) or RATE(x).")],
  [
    "PERCENTILE_AGG",
    placeholder("any", "percentile_agg works only in approx_percentile(share, …). Write PERCENTILE(x, 0.95)."),
  ],
]);
