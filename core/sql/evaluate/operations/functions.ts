import { extremeOf } from "../../../aggregates/order.ts";
import type { Value } from "../../../protocol/data/reading.ts";
import { limits } from "../../../protocol/limits.ts";
import { roundHalfAway, toText } from "./casts.ts";
import { nullIf } from "./comparison.ts";
import { lag } from "./lag.ts";
import { commonType, type Operation, operation, strict } from "./operation.ts";

/** The Earth's mean radius. */
const earthRadiusKm = 6371.0088;

function round(value: number, digits = 0): number {
  const scale = Number(`1e${Math.min(Math.abs(Math.trunc(digits)), 999)}`);
  const rounded = digits < 0 ? roundHalfAway(value / scale) * scale : roundHalfAway(value * scale) / scale;
  if (Number.isFinite(rounded)) return rounded;
  return digits < 0 ? 0 : value;
}

/** Along a sphere, by the haversine formula. */
function distanceKm(fromLatitude: number, fromLongitude: number, toLatitude: number, toLongitude: number): number {
  const radians = (degrees: number) => (degrees * Math.PI) / 180;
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

/** Converts character by character and one for one: "ß" does not become "SS", nor a last "Σ" "ς". */
function changeCase(convert: (text: string) => string): Operation {
  const convertPiece = (piece: string) => {
    const converted = convert(piece);
    return converted.length === piece.length ? converted : piece;
  };
  return strict(["text"], "text", (text) => text.replace(/[ -~]+|./gsu, convertPiece));
}

function extreme(direction: -1 | 1): Operation {
  return operation([1, Infinity], "any", commonType, (evaluators) => (frame) => {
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

/** The scalar functions, except CAST, which has its own syntax. */
export const functions = new Map<string, Operation>([
  ["ABS", strict(["number"], "number", Math.abs)],
  ["ROUND", strict(["number", "number"], "number", round, 1)],
  ["FLOOR", strict(["number"], "number", Math.floor)],
  ["CEIL", strict(["number"], "number", Math.ceil)],
  ["SQRT", strict(["number"], "number", Math.sqrt)],
  ["POWER", strict(["number", "number"], "number", Math.pow)],
  ["LN", strict(["number"], "number", Math.log)],
  ["EXP", strict(["number"], "number", Math.exp)],
  ["DISTANCE_KM", strict(["number", "number", "number", "number"], "number", distanceKm)],
  ["LEAST", { ...extreme(-1), prefersNumbers: true }],
  ["GREATEST", { ...extreme(1), prefersNumbers: true }],
  ["COALESCE", coalesce],
  ["NULLIF", nullIf],
  ["LOWER", changeCase((text) => text.toLowerCase())],
  ["UPPER", changeCase((text) => text.toUpperCase())],
  ["LENGTH", strict(["text"], "number", (text) => charactersOf(text).length)],
  ["SUBSTR", strict(["text", "number", "number"], "text", substring, 2)],
  ["CONCAT", concatenate],
  ["LAG", lag],
]);
