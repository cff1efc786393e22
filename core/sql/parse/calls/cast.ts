import { excerpt, invalid } from "../../error.ts";
import { castTypes } from "../../evaluate/operations/casts.ts";
import type { Expression } from "../expression.ts";
import { intervalNode, readInterval } from "../intervals.ts";
import { call, literal } from "../nodes.ts";
import { onTime } from "./time-calls.ts";
import { requireText, type WrittenType } from "./written-call.ts";

/** `CAST(operand AS type)`, `operand::type` and `type 'text'`. */
export function castOf(operand: Expression, type: WrittenType, offset: number): Expression {
  const name = type.name.toUpperCase();
  const plain = castTypes.get(name);
  if (plain) {
    const cast = call(`CAST AS ${plain}`, [operand], offset);
    const rounds = type.scale !== undefined && (name === "NUMERIC" || name === "DECIMAL");
    return rounds ? call("ROUND", [cast, literal(type.scale!, offset)], offset) : cast;
  }
  if (/^(TIMESTAMP|TIMESTAMPTZ|DATETIME)$/.test(name)) return onTime("CAST AS TIMESTAMP", operand);
  if (name === "DATE") return onTime("CAST AS DATE", operand);
  if (name === "INTERVAL")
    return intervalNode(readInterval(requireText(operand, "a constant, such as '5 minutes'"), operand.offset), offset);
  // InfluxQL says with these which of two columns of one name is meant.
  if (name === "FIELD" || name === "TAG") return operand;
  const advice =
    name === "TIME"
      ? "For the time of day, write strftime(time, '%H:%M') or hour(time)."
      : "Use DOUBLE, INTEGER, TEXT, BOOLEAN, TIMESTAMP or DATE.";
  throw invalid(`There is no type ${excerpt(type.name)}. ${advice}`, type.offset);
}
