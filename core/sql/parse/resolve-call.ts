import type { Aggregate } from "../../aggregates/aggregate.ts";
import { clashesAmong } from "../../aggregates/clashes.ts";
import { everyAggregate } from "../../aggregates/registry.ts";
import { excerpt, invalid, SqlError } from "../error.ts";
import { castTypes } from "../evaluate/operations/casts.ts";
import { functions } from "../evaluate/operations/functions.ts";
import { checkLag } from "../evaluate/operations/lag.ts";
import { suggest } from "../suggest.ts";
import { type Expression, findAggregate } from "./expression.ts";
import { call, reference } from "./nodes.ts";

/** Anything of the form `name(…)`, as written. */
export interface WrittenCall {
  name: string;
  offset: number;
  operands: Expression[];
  distinct?: boolean;
  star?: boolean;
  castTo?: { name: string; offset: number };
  filter?: Expression;
}

/** What other dialects call our functions, where the names differ too much for `suggest` to find. */
const foreignNames = new Map([
  ["AVERAGE", "AVG"],
  ["CEILING", "CEIL"],
  ["IFNULL", "COALESCE"],
  ["LEN", "LENGTH"],
  ["LOG", "LN"],
  ["PERCENTILE_DISC", "PERCENTILE"],
  ["POW", "POWER"],
  ["QUANTILE", "PERCENTILE"],
  ["STDDEV_SAMP", "STDDEV"],
  ["SUBSTRING", "SUBSTR"],
  ["VAR_SAMP", "VARIANCE"],
]);

const scalarNames = [...functions.keys(), "CAST"];

// Checked at load, so that a Worker with a clash never starts, and stores nothing under the wrong name.
const clashes = clashesAmong(everyAggregate, scalarNames);
if (clashes.length > 0) throw new Error(`In core/aggregates/custom.ts: ${clashes.join(" ")}`);

/** Decides which function a call means, and checks that it is called as that function must be. */
export function resolveCall(written: WrittenCall): Expression {
  const name = written.name.toUpperCase();
  const { operands, offset, castTo } = written;
  const refuse = (problem: string) => invalid(`${name} ${problem}.`, offset);

  const forms = everyAggregate.filter((aggregate) => aggregate.name === name);
  const scalar = functions.get(name);
  if (forms.length === 0 && !scalar && name !== "CAST") throw unknownFunction(written);
  if (castTo && name !== "CAST") throw refuse("takes no AS inside its brackets");
  if (written.star && (name !== "COUNT" || written.distinct)) throw refuse("needs a value here: only COUNT(*) takes *");

  if (forms.length > 0) {
    const aggregate = forms.find((form) => Boolean(form.distinct) === Boolean(written.distinct));
    if (!aggregate) throw refuse(written.distinct ? "does not take DISTINCT" : `is written ${name}(DISTINCT x)`);
    // Every reading has a time, so counting times counts readings.
    return aggregateCall(aggregate, written.star ? { ...written, operands: [reference("time", offset)] } : written);
  }
  if (written.distinct || written.filter) throw refuse("is not an aggregate, so it takes neither DISTINCT nor FILTER");
  if (scalar) {
    checkOperandCount(name, written, scalar.operandsMin, scalar.operandsMax);
    if (name === "LAG") checkLag(operands);
    return call(name, operands, offset);
  }
  if (!castTo || operands.length !== 1) throw refuse("is written CAST(x AS type)");
  const type = castTypes.get(castTo.name.toUpperCase());
  if (type) return call(`CAST AS ${type}`, operands, offset);
  throw invalid(`There is no type ${excerpt(castTo.name)}. Use DOUBLE, INTEGER, TEXT or BOOLEAN.`, castTo.offset);
}

/** `place` completes "… cannot be used …". */
export function refuseAggregates(expression: Expression | undefined, place: string): void {
  const found = expression && findAggregate(expression);
  if (found) throw invalid(`The aggregate ${found.aggregate.name} cannot be used ${place}.`, found.offset);
}

function aggregateCall(aggregate: Aggregate, written: WrittenCall): Expression {
  const operandCount = aggregate.parameter ? 2 : 1;
  checkOperandCount(aggregate.name, written, operandCount, operandCount);
  const { filter, offset } = written;
  const [argument, constant] = written.operands as [Expression, Expression?];
  refuseAggregates(argument, "inside another aggregate");
  refuseAggregates(filter, "inside FILTER");

  const parameter = constant ? constant.kind === "literal" && constant.value : 0;
  if (typeof parameter !== "number" || aggregate.parameter?.accepts(parameter) === false) {
    const message = `The second argument of ${aggregate.name} must be ${aggregate.parameter!.expected}.`;
    throw invalid(message, constant!.offset);
  }
  const type = aggregate.gives === "argument" ? argument.type : aggregate.gives;
  return { kind: "aggregate", aggregate, argument, parameter, filter, star: written.star === true, type, offset };
}

function checkOperandCount(name: string, { operands, offset }: WrittenCall, min: number, max: number): void {
  if (operands.length >= min && operands.length <= max) return;
  const range = min === max ? `${min}` : Number.isFinite(max) ? `${min} or ${max}` : `${min} or more`;
  throw invalid(`${name} takes ${range} argument${max === 1 ? "" : "s"}, not ${operands.length}.`, offset);
}

function unknownFunction({ name, offset }: WrittenCall): SqlError {
  const known = [...everyAggregate.map((aggregate) => aggregate.name), ...scalarNames];
  const hint = suggest(foreignNames.get(name.toUpperCase()) ?? name, known);
  return new SqlError("sql_unknown_function", `There is no function ${excerpt(name)}.${hint}`, offset);
}
