import { extremeOf } from "../../../aggregates/order.ts";
import type { Value } from "../../../protocol/data/reading.ts";
import { limits } from "../../../protocol/limits.ts";
import type { Expression, Type } from "../../parse/expression.ts";
import { roundHalfAway, toText } from "./casts.ts";
import { nullIf } from "./comparison.ts";
import { lag } from "./lag.ts";
import { commonType, type Operation, operation, strict } from "./operation.ts";
import { lowerCase, replace, splitPart, trim, upperCase } from "./text.ts";

/** The Earth's mean radius. */
const earthRadiusKm = 6371.0088;

function round(value: number, digits = 0): number {
  const scale = Number(`1e${Math.min(Math.abs(Math.trunc(digits)), 999)}`);
  const rounded = digits < 0 ? roundHalfAway(value / scale) * scale : roundHalfAway(value * scale) / scale;
  if (Number.isFinite(rounded)) return rounded;
  return digits < 0 ? 0 : value;
}

const radians = (degrees: number) => (degrees * Math.PI) / 180;

/** Along a sphere, by the haversine formula. */
function distanceKm(fromLatitude: number, fromLongitude: number, toLatitude: number, toLongitude: number): number {
  const haversine = (degrees: number) => Math.sin(radians(degrees) / 2) ** 2;
  const narrowing = Math.cos(radians(fromLatitude)) * Math.cos(radians(toLatitude));
  const arc = haversine(toLatitude - fromLatitude) + narrowing * haversine(toLongitude - fromLongitude);
  return 2 * earthRadiusKm * Math.asin(Math.sqrt(Math.min(Math.max(arc, 0), 1)));
}

/** Indexable by code point. */
function charactersOf(text: string): string | string[] {
  return /[\ud800-\udfff]/.test(text) ? [...text] : text;
}

/** Position 1 is the first character and -1 the last. A negative length takes the characters before the position. */
function substring(text: string, position: number, length = Number.POSITIVE_INFINITY): string {
  const characters = charactersOf(text);
  const from = Math.trunc(position) + (position <= -1 ? characters.length : -1);
  const to = from + Math.trunc(length);
  const part = characters.slice(Math.max(Math.min(from, to), 0), Math.max(from, to, 0));
  return typeof part === "string" ? part : part.join("");
}

/** Timestamps reach LEAST and GREATEST as Unix ms. */
function extremeType(operands: readonly Expression[]): Type {
  return commonType(operands.map((operand) => (operand.type === "timestamp" ? { ...operand, type: "time" } : operand)));
}

function extreme(direction: -1 | 1): Operation {
  return operation([1, Infinity], "any", extremeType, (evaluators) => (frame) => {
    let best: Value = null;
    for (const evaluate of evaluators) {
      const value = evaluate(frame);
      if (typeof value !== "object") best = extremeOf(best, value, direction);
    }
    return best;
  });
}

const coalesce = operation([1, Infinity], "any", commonType, (evaluators) => (frame) => {
  for (const evaluate of evaluators) {
    const value = evaluate(frame);
    if (value !== null) return value;
  }
  return null;
});

const concatenate = operation([1, Infinity], "any", "text", (evaluators) => (frame) => {
  let text = "";
  for (const evaluate of evaluators) {
    text += toText(evaluate(frame)) ?? "";
    if (text.length > limits.textBytesMax) return null;
  }
  return text;
});

/** The scalar functions, except CAST and those of time, which have their own syntax. */
export const functions = new Map<string, Operation>([
  ["ABS", strict(["number"], "number", Math.abs)],
  ["ROUND", strict(["number", "number"], "number", round, 1)],
  ["FLOOR", strict(["number"], "number", Math.floor)],
  ["CEIL", strict(["number"], "number", Math.ceil)],
  ["SQRT", strict(["number"], "number", Math.sqrt)],
  ["POWER", strict(["number", "number"], "number", Math.pow)],
  ["LN", strict(["number"], "number", Math.log)],
  ["EXP", strict(["number"], "number", Math.exp)],
  ["LOG10", strict(["number"], "number", Math.log10)],
  ["LOG2", strict(["number"], "number", Math.log2)],
  ["SIGN", strict(["number"], "number", Math.sign)],
  ["TRUNC", strict(["number"], "number", Math.trunc)],
  ["MOD", strict(["number", "number"], "number", (left, right) => left % right)],
  ["SIN", strict(["number"], "number", Math.sin)],
  ["COS", strict(["number"], "number", Math.cos)],
  ["TAN", strict(["number"], "number", Math.tan)],
  ["ASIN", strict(["number"], "number", Math.asin)],
  ["ACOS", strict(["number"], "number", Math.acos)],
  ["ATAN", strict(["number"], "number", Math.atan)],
  // Adding 0 turns -0, which arithmetic can give, into the 0 that it is shown as.
  ["ATAN2", strict(["number", "number"], "number", (y, x) => Math.atan2(y + 0, x + 0))],
  ["RADIANS", strict(["number"], "number", radians)],
  ["DEGREES", strict(["number"], "number", (angle) => (angle * 180) / Math.PI)],
  ["PI", strict([], "number", () => Math.PI)],
  ["DISTANCE_KM", strict(["number", "number", "number", "number"], "number", distanceKm)],
  ["LEAST", { ...extreme(-1), prefersNumbers: true }],
  ["GREATEST", { ...extreme(1), prefersNumbers: true }],
  ["COALESCE", coalesce],
  ["NULLIF", nullIf],
  ["LOWER", strict(["text"], "text", lowerCase)],
  ["UPPER", strict(["text"], "text", upperCase)],
  ["LENGTH", strict(["text"], "number", (text) => charactersOf(text).length)],
  ["SUBSTR", strict(["text", "number", "number"], "text", substring, 2)],
  ["CONCAT", concatenate],
  ["TRIM", trim("both")],
  ["LTRIM", trim("left")],
  ["RTRIM", trim("right")],
  ["REPLACE", replace],
  ["SPLIT_PART", splitPart],
  ["LAG", lag],
]);
