import { type Call, type Chain, type Expression, find, mayBeQuoted } from "../parse/expression.ts";
import { operationOf } from "../parse/nodes.ts";

/* Works out, before any reading is seen, where an expression may read a number in quotes as a number. */

/**
 * For each operand, whether its numbers in quotes are to be turned into numbers before the operation sees them. A
 * comparison of operands whose types are not known does that itself, once it has both values.
 */
export function unquotedOperands(expression: Call | Chain): boolean[] {
  const { operands } = expression;
  if (expression.kind === "chain")
    return operands.map((operand) => expression.type !== "boolean" && mayBeQuoted(operand));
  const { takes, prefersNumbers } = operationOf(expression.name);
  const compared = comparedPositions(expression);
  const meetsOnlyNumbers = compared.length > 0 && compared.every((index) => operands[index]!.type === "number");
  return operands.map((operand, index) => {
    if (!mayBeQuoted(operand)) return false;
    const wanted = takes(index, operands.length);
    if (prefersNumbers || wanted === "number" || wanted === "time") return true;
    return index === 0 ? meetsOnlyNumbers : wanted === "comparable" && operands[0]!.type === "number";
  });
}

/**
 * For each comparison in which text may meet a number, the positions of the operands that may hold that text. It reads
 * at most one of them as a number.
 */
export function textsBesideNumbers(expression: Call | Chain): number[][] {
  if (expression.kind === "chain") return [];
  const { name, operands } = expression;
  const mayBeNumber = ({ type }: Expression) => ["number", "time", "timestamp", "any"].includes(type);
  const meets = (text: number, number: number) =>
    mayBeQuoted(operands[text]!) && mayBeNumber(operands[number]!) ? [text] : [];
  return (name === "NULLIF" || name === "IS DISTINCT FROM" ? [1] : comparedPositions(expression))
    .map((other) => [...meets(0, other), ...meets(other, 0)])
    .filter((texts) => texts.length > 0);
}

/** Whether the timestamps among its operands are to be turned into Unix ms before it sees them. */
export function takesTimestampsAsMs(expression: Call | Chain): boolean {
  return expression.kind === "chain"
    ? expression.type !== "boolean"
    : expression.name === "LEAST" || expression.name === "GREATEST";
}

/** Whether the expression could evaluate differently inside a token's `where`, which reads no text as a number. */
export function readsQuotedNumbers(expression: Expression): boolean {
  const reads = (part: Expression) =>
    (part.kind === "call" || part.kind === "chain") &&
    (unquotedOperands(part).includes(true) || textsBesideNumbers(part).length > 0);
  return find(expression, reads) !== undefined;
}

/** The positions of the operands that are compared with the first, if the first is used for nothing else. */
function comparedPositions({ name, operands }: Call): number[] {
  const { takes } = operationOf(name);
  return [...operands.keys()].filter((index) => index > 0 && takes(index, operands.length) === "comparable");
}
