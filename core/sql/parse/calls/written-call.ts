import { invalid } from "../../error.ts";
import type { Expression } from "../expression.ts";
import type { Name, Ordering } from "../statement.ts";

/** A type as written after AS or `::`. `scale` is the 2 of `NUMERIC(10, 2)`. */
export interface WrittenType extends Name {
  scale?: number | undefined;
}

/** Anything of the form `name(…)`, as written. */
export interface WrittenCall {
  name: string;
  offset: number;
  operands: Expression[];
  distinct?: boolean;
  star?: boolean;
  castTo?: WrittenType;
  /** The ordering of WITHIN GROUP. */
  within?: Ordering;
  filter?: Expression;
}

export function checkOperandCount({ name, operands, offset }: WrittenCall, min: number, max = min): void {
  if (operands.length >= min && operands.length <= max) return;
  const range = min === max ? `${min}` : Number.isFinite(max) ? `${min} or ${max}` : `${min} or more`;
  const message = `${name.toUpperCase()} takes ${range} argument${max === 1 ? "" : "s"}, not ${operands.length}.`;
  throw invalid(message, offset);
}

export function textOf(operand: Expression | undefined): string | undefined {
  return operand?.kind === "literal" && typeof operand.value === "string" ? operand.value : undefined;
}

/** `expected` completes "Expected …". */
export function requireText(operand: Expression, expected: string): string {
  const text = textOf(operand);
  if (text === undefined) throw invalid(`Expected ${expected}.`, operand.offset);
  return text;
}

export const isTime = (operand: Expression | undefined) => operand?.kind === "reference" && operand.name === "time";
