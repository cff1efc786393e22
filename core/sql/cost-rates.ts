import type { Expression } from "./parse/expression.ts";
import { operationOf } from "./parse/nodes.ts";

/* What each operation costs, in the steps of cost.ts. */

/** Steps for a call, and for each character of its operands. `rates` lists the exceptions. */
export const usualRate = { call: 3, character: 0.25 };
export const rates: Record<string, typeof usualRate> = {
  UPPER: { call: 20, character: 2 },
  LOWER: { call: 20, character: 2 },
  LENGTH: { call: 6, character: 1 },
  SUBSTR: { call: 20, character: 2 },
  CONCAT: { call: 10, character: 0.25 },
  ROUND: { call: 25, character: 0.25 },
  POWER: { call: 12, character: 0.25 },
  DISTANCE_KM: { call: 30, character: 0.25 },
  "CAST AS DOUBLE": { call: 15, character: 0.5 },
  "CAST AS INTEGER": { call: 15, character: 0.5 },
  "CAST AS BOOLEAN": { call: 10, character: 0 },
  "CAST AS TEXT": { call: 15, character: 0 },
  "||": { call: 10, character: 0.25 },
  TRIM: { call: 30, character: 4 },
  LTRIM: { call: 30, character: 4 },
  RTRIM: { call: 30, character: 4 },
  REPLACE: { call: 30, character: 3 },
  SPLIT_PART: { call: 30, character: 3 },
  ...Object.fromEntries(
    ["SIN", "COS", "TAN", "ASIN", "ACOS", "ATAN", "ATAN2", "LOG10", "LOG2", "MOD"].map((name) => [
      name,
      { call: 12, character: 0.25 },
    ]),
  ),
  EXTRACT: { call: 40, character: 0.25 },
  STRFTIME: { call: 40, character: 10 },
  "CAST AS DATE": { call: 120, character: 0.25 },
  "AT TIME ZONE": { call: 150, character: 0.25 },
  "IS NULL": { call: 2, character: 0 },
  COALESCE: { call: 2, character: 0 },
  "CASE WHEN": { call: 2, character: 0 },
};
/** Reading or writing a time as text. */
export const isoTimeSteps = 100;
/** Finding a zone's offset on a day that is not cached. */
export const zoneLookupSteps = 5000;
/** Reading text as a number. */
export const unquotingRate = { call: 20, character: 1 };
/** Text in the SQL costs extra, since its author could choose slow characters, such as letters beyond ASCII. */
export const ownTextFactor = 3;

/**
 * Whether a time is one that a reading has, or lies a fixed way from one. `scattered` has the slots whose values the SQL
 * has computed in any other way.
 */
export function followsReadings(time: Expression, scattered: ReadonlySet<number>): boolean {
  const follows = (part: Expression) => followsReadings(part, scattered);
  switch (time.kind) {
    case "slot":
      return !scattered.has(time.index);
    case "aggregate":
      return time.aggregate.gives === "argument" && follows(time.argument);
    case "chain": {
      const [head, shift, ...rest] = time.operands;
      return time.type === "time" && shift!.kind === "literal" && rest.length === 0 && follows(head!);
    }
    case "call": {
      const { name, type, operands } = time;
      if (operands.length === 0) return true;
      const keepsTime = type === "timestamp" || name === "CAST AS DATE";
      return keepsTime && operationOf(name).takes(0, operands.length) === "time" && follows(operands[0]!);
    }
    default:
      return true;
  }
}

/** These need their zone only to read text. */
export const zonelessOnNumbers = new Set(["CAST AS TIMESTAMP", "EPOCH_MS"]);
