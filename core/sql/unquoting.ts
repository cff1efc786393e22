import { type Call, type Chain, type Expression, find, mayBeQuoted } from "./expression.ts";
import { operationOf } from "./nodes.ts";

/* Where an expression reads a number in quotes as a number, as far as that can be told before any reading is seen. */

/**
 * For each operand, whether its numbers in quotes are to be turned into numbers before the operation sees them. A
 * comparison of operands whose types are not known does that itself, once it has both values.
 */
export function unquotedOperands(expression: Call | Chain): boolean[] {
  const { operands } = expression;
  if (expression.kind === "chain")
    return operands.map((operand) => expression.type !== "boolean" && mayBeQuoted(operand));
  const { takes, prefersNumbers } = operationOf(expression.name);
  const compared = comparedOperands(expression);
  const meetsOnlyNumbers = compared.length > 0 && compared.every(({ type }) => type === "number");
  return operands.map((operand, index) => {
    if (!mayBeQuoted(operand)) return false;
    const wanted = takes(index, operands.length);
    if (prefersNumbers || wanted === "number") return true;
    return index === 0 ? meetsOnlyNumbers : wanted === "comparable" && operands[0]!.type === "number";
  });
}

/** Whether some reading could give it another value inside a token's `where`, which reads no text as a number. */
export function readsQuotedNumbers(expression: Expression): boolean {
  const mayBeNumber = ({ type }: Expression) => type === "number" || type === "time" || type === "any";
  const reads = (part: Expression) => {
    if (part.kind !== "call" && part.kind !== "chain") return false;
    if (unquotedOperands(part).includes(true)) return true;
    if (part.kind === "chain") return false;
    const [first, ...rest] = part.operands as [Expression, ...Expression[]];
    return (part.name === "NULLIF" ? rest : comparedOperands(part)).some(
      (other) => (mayBeQuoted(first) && mayBeNumber(other)) || (mayBeNumber(first) && mayBeQuoted(other)),
    );
  };
  return find(expression, reads) !== undefined;
}

/** Those that are compared with the first, in an operation that has no other use for it. */
function comparedOperands({ name, operands }: Call): Expression[] {
  const { takes } = operationOf(name);
  return operands.filter((_, index) => index > 0 && takes(index, operands.length) === "comparable");
}
