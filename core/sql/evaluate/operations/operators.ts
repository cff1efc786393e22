import type { Expression, Type } from "../../parse/expression.ts";
import { between, comparer, comparison, inList, isDistinct } from "./comparison.ts";
import { lag } from "./lag.ts";
import { like, likeInAnyCase } from "./like.ts";
import { commonType, type Operation, operation, strict } from "./operation.ts";
import { join } from "./text.ts";
import { windowStart } from "./time/time-operations.ts";

const isNull = operation([1, 1], "any", "boolean", (operands) => (frame) => operands[0]!(frame) === null);

const is = (truth: boolean) =>
  operation([1, 1], "boolean", "boolean", (operands) => (frame) => operands[0]!(frame) === truth);

/** Changes nothing, but marks a column as one that is filled in its own way. */
const ownFill = operation([1, 1], "any", commonType, ([operand]) => operand!);

/** Cannot be written in SQL. The planner wraps it around the argument of a numeric aggregate. */
const unquote: Operation = { ...isNull, prefersNumbers: true, gives: () => "any", build: ([operand]) => operand! };

/** Operands: pairs of condition and result, then the ELSE result. */
const searchedCase: Operation = {
  operandsMin: 3,
  operandsMax: Number.POSITIVE_INFINITY,
  takes: (index, count) => (index % 2 === 0 && index < count - 1 ? "boolean" : "any"),
  gives: caseType,
  build: (evaluators) => (frame) => {
    const last = evaluators.length - 1;
    for (let index = 0; index < last; index += 2) {
      if (evaluators[index]!(frame) === true) return evaluators[index + 1]!(frame);
    }
    return evaluators[last]!(frame);
  },
};

/** Operands: the subject, pairs of candidate and result, then the ELSE result. */
const simpleCase: Operation = {
  operandsMin: 4,
  operandsMax: Number.POSITIVE_INFINITY,
  takes: (index, count) => (index % 2 === 1 && index < count - 1 ? "comparable" : "any"),
  gives: (operands) => caseType(operands.slice(1)),
  build(evaluators, operands, fenced) {
    const last = evaluators.length - 1;
    const branches = Array.from({ length: (last - 1) / 2 }, (_, branch) => ({
      compare: comparer(operands[0]!, operands[2 * branch + 1]!, fenced),
      candidate: evaluators[2 * branch + 1]!,
      result: evaluators[2 * branch + 2]!,
    }));
    return (frame) => {
      const value = evaluators[0]!(frame);
      for (const { compare, candidate, result } of branches) {
        if (compare(value, candidate(frame)) === 0) return result(frame);
      }
      return evaluators[last]!(frame);
    };
  },
};

function caseType(branches: readonly Expression[]): Type {
  return commonType(branches.filter((_, index) => index % 2 === 1 || index === branches.length - 1));
}

/** The operators that do not chain. Their names are part of stored keys. */
export const operators = new Map<string, Operation>([
  ["=", comparison((order) => order === 0)],
  ["<>", comparison((order) => order !== 0)],
  ["<", comparison((order) => order < 0)],
  ["<=", comparison((order) => order <= 0)],
  [">", comparison((order) => order > 0)],
  [">=", comparison((order) => order >= 0)],
  ["BETWEEN", between],
  ["IN", inList],
  ["LIKE", like],
  ["ILIKE", likeInAnyCase],
  ["||", join],
  ["IS NULL", isNull],
  ["IS TRUE", is(true)],
  ["IS FALSE", is(false)],
  ["IS DISTINCT FROM", isDistinct],
  ["NOT", strict(["boolean"], "boolean", (value) => !value)],
  ["-", strict(["number"], "number", (value) => -value)],
  ["+", strict(["number"], "number", (value) => value)],
  ["CASE WHEN", searchedCase],
  ["CASE", simpleCase],
  ["UNQUOTE", unquote],
  ["LAG OVER", { ...lag, operandsMax: Number.POSITIVE_INFINITY }],
  ["WINDOW START", windowStart],
  ["FILL previous", ownFill],
  ["FILL linear", ownFill],
]);
