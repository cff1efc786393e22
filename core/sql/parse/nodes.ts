import { isBuiltIn, type Value } from "../../protocol/data/reading.ts";
import { excerpt, invalid } from "../error.ts";
import { casts } from "../evaluate/operations/casts.ts";
import { functions } from "../evaluate/operations/functions.ts";
import type { Operation } from "../evaluate/operations/operation.ts";
import { operators } from "../evaluate/operations/operators.ts";
import { placeholders } from "../evaluate/operations/placeholders.ts";
import { timeOperations } from "../evaluate/operations/time/time-operations.ts";
import { type ChainOperator, type Expression, isTimeType, type Literal, type Type } from "./expression.ts";

// Constructors for expressions. They work out each node's type, and normalise equal expressions to one shape.

/** The operation behind a `Call`. */
export function operationOf(name: string): Operation {
  return (operators.get(name) ??
    functions.get(name) ??
    casts.get(name) ??
    timeOperations.get(name) ??
    placeholders.get(name))!;
}

export function literal(value: Value, offset: number): Literal {
  const type = value === null ? "null" : typeof value === "string" ? "text" : (typeof value as "number" | "boolean");
  return { kind: "literal", value, type, offset };
}

export function numeral(text: string, offset: number): Literal {
  const value = Number(text);
  if (!Number.isFinite(value)) throw invalid(`${excerpt(text)} is too large a number.`, offset);
  const tooLong = /^-?\d+$/.test(text) && !Number.isSafeInteger(value);
  return tooLong ? { ...literal(value, offset), type: "any", digits: text } : literal(value + 0, offset);
}

export function reference(name: string, offset: number): Expression {
  if (!isBuiltIn(name)) return { kind: "reference", name, type: "any", offset };
  const builtIn = name.toLowerCase() as "source" | "time";
  return { kind: "reference", name: builtIn, type: builtIn, offset };
}

export function call(name: string, operands: readonly Expression[], offset: number): Expression {
  return { kind: "call", name, operands, type: operationOf(name).gives(operands), offset };
}

/** A sign before a number is part of the constant. */
export function signed(sign: string, operand: Expression, offset: number): Expression {
  if (operand.kind !== "literal" || typeof operand.value !== "number") return call(sign, [operand], offset);
  if (sign === "+") return operand;
  if (operand.digits === undefined) return literal(0 - operand.value, offset);
  return numeral(operand.value < 0 ? operand.digits.slice(1) : `-${operand.digits}`, offset);
}

const precedences = { OR: 0, AND: 1, "+": 2, "-": 2, "*": 3, "/": 3, "%": 3 } as const;

export function chain(operators: readonly ChainOperator[], operands: readonly Expression[]): Expression {
  const head = operands[0]!;
  if (operators.length === 0) return head;
  if (head.kind === "chain" && precedences[head.operators[0]!] === precedences[operators[0]!]) {
    return chain([...head.operators, ...operators], [...head.operands, ...operands.slice(1)]);
  }
  return { kind: "chain", operators, operands, type: chainType(operators[0]!, operands), offset: head.offset };
}

function chainType(operator: ChainOperator, operands: readonly Expression[]): Type {
  if (operator === "AND" || operator === "OR") return "boolean";
  const shiftsTime = (operator === "+" || operator === "-") && operands.findLastIndex(isTimeType) === 0;
  return shiftsTime ? "time" : "number";
}

/** Rebuilds an expression from the top down, swapping each part for which `replace` returns a replacement. */
export function substitute(expression: Expression, replace: (part: Expression) => Expression | undefined): Expression {
  const replacement = replace(expression);
  if (replacement) return replacement;
  if (expression.kind !== "chain" && expression.kind !== "call") return expression;
  const operands = expression.operands.map((operand) => substitute(operand, replace));
  return expression.kind === "chain"
    ? chain(expression.operators, operands)
    : call(expression.name, operands, expression.offset);
}
