import type { Chain, ChainOperator, Expression } from "./expression.ts";
import { operationOf } from "./nodes.ts";
import type { Evaluate } from "./operation.ts";

/**
 * Turns an expression into a closure. Its aggregates must already have given way to slots, and so must its
 * references, unless `slotOf` says where the frame holds each.
 */
export function evaluator(expression: Expression, slotOf?: (name: string) => number): Evaluate {
  switch (expression.kind) {
    case "literal": {
      const { value } = expression;
      return () => value;
    }
    case "reference":
    case "slot": {
      const slot = expression.kind === "slot" ? expression.index : slotOf!(expression.name);
      return (frame) => frame.at(slot) ?? null;
    }
    case "chain":
    case "call": {
      const evaluators = expression.operands.map((operand) => evaluator(operand, slotOf));
      if (expression.kind === "call") return operationOf(expression.name).build(evaluators, expression.operands);
      if (expression.type === "boolean") return connective(expression.operators[0] === "OR", evaluators);
      return arithmetic(expression, evaluators);
    }
    case "aggregate":
      throw new Error(`${expression.aggregate.name} was left in a scalar expression.`);
  }
}

/** OR is settled by one TRUE and AND by one FALSE. Failing that, one operand that is not a boolean makes it NULL. */
function connective(decisive: boolean, evaluators: readonly Evaluate[]): Evaluate {
  return (frame) => {
    let result: boolean | null = !decisive;
    for (const evaluate of evaluators) {
      const value = evaluate(frame);
      if (value === decisive) return decisive;
      if (typeof value !== "boolean") result = null;
    }
    return result;
  };
}

function arithmetic({ operators }: Chain, evaluators: readonly Evaluate[]): Evaluate {
  return (frame) => {
    const head = evaluators[0]!(frame);
    if (typeof head !== "number") return null;
    let result = head;
    for (let index = 0; index < operators.length; index++) {
      const operand = evaluators[index + 1]!(frame);
      if (typeof operand !== "number") return null;
      result = calculate(result, operators[index]!, operand);
    }
    // With finite operands, no later step brings an infinity or NaN back.
    return Number.isFinite(result) ? result : null;
  };
}

function calculate(left: number, operator: ChainOperator, right: number): number {
  if (operator === "+") return left + right;
  if (operator === "-") return left - right;
  if (operator === "*") return left * right;
  return operator === "/" ? left / right : left % right;
}
