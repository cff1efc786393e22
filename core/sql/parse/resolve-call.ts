import type { Aggregate } from "../../aggregates/aggregate.ts";
import { nearestRank, percentile } from "../../aggregates/built-in/quantiles.ts";
import { clashesAmong } from "../../aggregates/clashes.ts";
import { everyAggregate } from "../../aggregates/registry.ts";
import { excerpt, invalid, SqlError } from "../error.ts";
import { functions } from "../evaluate/operations/functions.ts";
import { checkLag } from "../evaluate/operations/lag.ts";
import { suggest } from "../suggest.ts";
import { castOf } from "./calls/cast.ts";
import { adviceOn, foreignCalls, resolveForeign, synonyms } from "./calls/foreign-calls.ts";
import { timeCalls } from "./calls/time-calls.ts";
import { checkOperandCount, type WrittenCall } from "./calls/written-call.ts";
import { type Expression, findAggregate } from "./expression.ts";
import { call, reference } from "./nodes.ts";

const scalarNames = [...functions.keys(), "CAST"];

// Checked at load, so that a Worker with a clash never starts, and stores nothing under the wrong name.
const clashes = clashesAmong(everyAggregate, scalarNames);
if (clashes.length > 0) throw new Error(`In core/aggregates/custom.ts: ${clashes.join(" ")}`);

/** Decides which function a call means, and checks that it is called as that function must be. */
export function resolveCall(given: WrittenCall): Expression {
  const upper = given.name.toUpperCase();
  // A deployment's own aggregate comes before another system's spelling.
  const name = everyAggregate.some((aggregate) => aggregate.name === upper) ? upper : (synonyms.get(upper) ?? upper);
  const written = { ...given, name };
  const { operands, offset, castTo } = written;
  const refuse = (problem: string) => invalid(`${name} ${problem}.`, offset);

  const forms = everyAggregate.filter((aggregate) => aggregate.name === name);
  const [scalar, timeCall, foreignCall] = [functions.get(name), timeCalls.get(name), foreignCalls.get(name)];
  if (forms.length === 0 && !scalar && !timeCall && !foreignCall && name !== "CAST") throw unknownFunction(given);
  if (castTo && name !== "CAST") throw refuse("takes no AS inside its brackets");
  if (written.star && (name !== "COUNT" || written.distinct)) throw refuse("needs a value here: only COUNT(*) takes *");
  const foreign = resolveForeign(written, resolveCall);
  if (foreign) return foreign;

  if (forms.length > 0) {
    const aggregate = forms.find((form) => Boolean(form.distinct) === Boolean(written.distinct));
    if (!aggregate) throw refuse(written.distinct ? "does not take DISTINCT" : `is written ${name}(DISTINCT x)`);
    // Every reading has a time, so counting times counts readings.
    return aggregateCall(aggregate, written.star ? { ...written, operands: [reference("time", offset)] } : written);
  }
  if (foreignCall) return foreignCall(written, resolveCall);
  if (written.distinct || written.filter) throw refuse("is not an aggregate, so it takes neither DISTINCT nor FILTER");
  if (timeCall) return timeCall(written);
  if (scalar) {
    checkOperandCount(written, scalar.operandsMin, scalar.operandsMax);
    if (name === "LAG") checkLag(operands);
    return call(name, operands, offset);
  }
  if (!castTo || operands.length !== 1) throw refuse("is written CAST(x AS type)");
  return castOf(operands[0]!, castTo, offset);
}

/** `place` completes "… cannot be used …". */
export function refuseAggregates(expression: Expression | undefined, place: string): void {
  const found = expression && findAggregate(expression);
  if (found) throw invalid(`The aggregate ${found.aggregate.name} cannot be used ${place}.`, found.offset);
}

function aggregateCall(named: Aggregate, written: WrittenCall): Expression {
  const { takesSecond } = named.summary;
  checkOperandCount(written, 1 + Number(takesSecond ?? 0) + Number(named.parameter !== undefined));
  const { filter, offset, operands } = written;
  const [argument, second] = [operands[0]!, takesSecond && operands[1]];
  const constant = named.parameter && operands.at(-1);
  for (const operand of [argument, second]) refuseAggregates(operand, "inside another aggregate");
  refuseAggregates(filter, "inside FILTER");

  const parameter = constant ? constant.kind === "literal" && constant.value : 0;
  // InfluxQL's percentiles are out of 100. Whether the SQL is InfluxQL is checked once it has all been read.
  const aggregate = named === percentile && Number(parameter) > 1 && Number(parameter) <= 100 ? nearestRank : named;
  if (typeof parameter !== "number" || aggregate.parameter?.accepts(parameter) === false) {
    const message = `The second argument of ${named.name} must be ${named.parameter!.expected}.`;
    throw invalid(message, constant!.offset);
  }
  const type = aggregate.gives === "argument" ? argument.type : aggregate.gives;
  const [star, parameterOffset] = [written.star === true, constant?.offset];
  return { kind: "aggregate", aggregate, argument, second, parameter, parameterOffset, filter, star, type, offset };
}

function unknownFunction({ name, offset }: WrittenCall): SqlError {
  const known = [...everyAggregate.map((aggregate) => aggregate.name), ...scalarNames, ...timeCalls.keys()];
  const advice = adviceOn(name.toUpperCase());
  const hint = advice ? ` ${advice}` : suggest(name, known);
  return new SqlError("sql_unknown_function", `There is no function ${excerpt(name)}.${hint}`, offset);
}
