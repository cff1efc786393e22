import { unquoted } from "../../protocol/data/quoted-numbers.ts";
import type { Chain, ChainOperator, Expression } from "../parse/expression.ts";
import { operationOf } from "../parse/nodes.ts";
import { fencedCondition } from "./fence-mark.ts";
import type { Evaluate } from "./operations/operation.ts";
import { msOfTimestamp } from "./operations/time/clock.ts";
import { takesTimestampsAsMs, unquotedOperands } from "./unquoting.ts";

/** The slot of a field in the frame. With `unquotes`, that slot holds its numbers in quotes as numbers. */
type SlotOf = (name: string, unquotes?: boolean) => number;

/**
 * Compiles an expression to a closure. Its aggregates must already have been replaced by slots, and so must its
 * references unless `slotOf` is given. A `fenced` expression never reads text as a number.
 */
export function evaluator(expression: Expression, slotOf?: SlotOf, fenced = false): Evaluate {
  switch (expression.kind) {
    case "literal": {
      const { value } = expression;
      return () => value;
    }
    case "reference":
    case "slot":
      return reader(expression.kind === "slot" ? expression.index : slotOf!(expression.name));
    case "chain":
    case "call": {
      const { operands } = expression;
      const inFence = fenced || fencedCondition(expression) !== undefined;
      const unquotes = inFence ? [] : unquotedOperands(expression);
      const evaluators = operands.map((operand, index): Evaluate => {
        if (unquotes[index]) return unquoter(operand, slotOf);
        const evaluate = evaluator(operand, slotOf, inFence);
        const asMs = operand.type === "timestamp" && takesTimestampsAsMs(expression);
        return asMs ? (frame) => msOfTimestamp(evaluate(frame)) : evaluate;
      });
      if (expression.kind === "call") return operationOf(expression.name).build(evaluators, operands, inFence);
      if (expression.type === "boolean") return connective(expression.operators[0] === "OR", evaluators);
      return arithmetic(expression, evaluators);
    }
    case "aggregate":
      throw new Error(`${expression.aggregate.name} was left in a scalar expression.`);
  }
}

function reader(slot: number): Evaluate {
  return (frame) => frame.at(slot) ?? null;
}

/** As `evaluator`, but a number in quotes comes out as a number. */
function unquoter(expression: Expression, slotOf: SlotOf | undefined): Evaluate {
  if (expression.kind === "reference") return reader(slotOf!(expression.name, true));
  if (expression.kind === "literal") return evaluator({ ...expression, value: unquoted(expression.value) });
  const evaluate = evaluator(expression, slotOf);
  return (frame) => unquoted(evaluate(frame));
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
    // The operands are finite, so a result that stops being finite stays so, and one check at the end is enough.
    return Number.isFinite(result) ? result : null;
  };
}

function calculate(left: number, operator: ChainOperator, right: number): number {
  if (operator === "+") return left + right;
  if (operator === "-") return left - right;
  if (operator === "*") return left * right;
  return operator === "/" ? left / right : left % right;
}
