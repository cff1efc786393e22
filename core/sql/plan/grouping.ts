import { isBuiltIn } from "../../protocol/data/reading.ts";
import { limits } from "../../protocol/limits.ts";
import { checkCount, excerpt, invalid, type SqlError } from "../error.ts";
import { canonical, canonicalInAnyCase } from "../parse/canonical.ts";
import {
  type AggregateCall,
  type Chain,
  type Expression,
  find,
  findAggregate,
  indexOfName,
  subexpressionsOf,
} from "../parse/expression.ts";
import { chain, substitute } from "../parse/nodes.ts";
import { refuseAggregates } from "../parse/resolve-call.ts";
import { defaultMaxGapMs, type Ordering, type SelectItem, type Statement } from "../parse/statement.ts";
import { suggest } from "../suggest.ts";
import { distinctMeasures, type Measure, measureOf } from "./measure.ts";
import { Slots } from "./slots.ts";

/**
 * A windowed query with its names bound. Everything after the grouping reads one frame per group, whose slots are the
 * keys, then the results of `calls`, then the outputs.
 */
export interface Grouping {
  readonly keys: readonly Expression[];
  readonly calls: readonly AggregateCall[];
  /** The summaries that `calls` read, each once. */
  readonly measures: readonly Measure[];
  /** Each may read the outputs before it. */
  readonly outputs: readonly Expression[];
  readonly having: Expression | undefined;
  readonly orderBy: readonly Ordering[];
}

/** Whether a SELECT makes a row of each group, and not of each reading or input row. */
export function isGrouped({ window, groupBy, having, items, orderBy }: Statement): boolean {
  return (
    window !== undefined ||
    groupBy.length > 0 ||
    having !== undefined ||
    [...items, ...orderBy].some(({ expression }) => findAggregate(expression))
  );
}

export function bindGrouping(statement: Statement): Grouping {
  const { items, having } = statement;
  const keys = distinct(statement.groupBy.map((written) => resolveKey(written, items)));
  const orderings = statement.orderBy.map(({ expression }) => expression);
  const calls = callsIn([...items.map(({ expression }) => expression), ...(having ? [having] : []), ...orderings]).map(
    (call) => (call.aggregate.summary.holds ? { ...call, parameter: statement.maxGap?.ms ?? defaultMaxGapMs } : call),
  );

  const slots = new Slots();
  for (const known of [...keys, ...calls]) slots.add(known.type, known);
  const keyChains = keys
    .filter((key) => key.kind === "chain")
    .map((key) => ({ key, spelling: canonicalInAnyCase(key) }));
  const names: string[] = [];
  const outputAt = (index: number, offset: number) => slots.at(keys.length + calls.length + index, offset);

  const bind = (expression: Expression): Expression =>
    substitute(expression, (part) => {
      const slot = slots.find(part);
      if (slot) return slot;
      if (part.kind === "chain") return bindLeadingKey(part);
      if (part.kind !== "reference" && part.kind !== "slot") return undefined;
      const index = indexOfName(names, part.name!);
      if (index < 0) throw notGrouped(part.name!, part.offset, names);
      return outputAt(index, part.offset);
    });

  /** `a + b + 1` holds the key `a + b`, though not as one node. */
  const bindLeadingKey = (part: Chain): Expression | undefined => {
    const spelling = canonicalInAnyCase(part);
    const leading = keyChains.filter((candidate) => spelling.startsWith(`${candidate.spelling.slice(0, -1)} `));
    if (leading.length === 0) return undefined;
    const steps = Math.max(...leading.map(({ key }) => key.operators.length));
    const head = chain(part.operators.slice(0, steps), part.operands.slice(0, steps + 1));
    return chain(part.operators.slice(steps), [head, ...part.operands.slice(steps + 1)].map(bind));
  };

  const outputs = items.map(({ name, expression }) => {
    const output = bind(expression);
    slots.add(output.type);
    names.push(name);
    return output;
  });

  const orderBy = bindOrderBy(statement.orderBy, items, bind, outputAt);
  const measures = distinctMeasures(calls.map(measureOf));
  return { keys, calls, measures, outputs, having: having && bind(having), orderBy };
}

/** A bare name or a position means an output column, and anything else goes to `bind`. */
export function bindOrderBy(
  orderBy: readonly Ordering[],
  items: readonly SelectItem[],
  bind: (written: Expression) => Expression,
  outputAt: (index: number, offset: number) => Expression,
): Ordering[] {
  return orderBy.map((ordering) => {
    const written = ordering.expression;
    const index = selectedIndex(written, items, "ORDER BY");
    const expression = index < 0 ? bind(written) : outputAt(index, written.offset);
    if (expression.type === "list") throw invalid("Rows cannot be ordered by a list.", written.offset);
    return { ...ordering, expression };
  });
}

/** For each key, the positions of the outputs that are that key and nothing more. */
export function keyPositions({ keys, calls, outputs }: Grouping): number[][] {
  const positions = keys.map((): number[] => []);
  const origins: number[] = [];
  for (const [position, output] of outputs.entries()) {
    const slot = output.kind === "slot" ? output.index : -1;
    const origin = origins[slot - keys.length - calls.length] ?? slot;
    origins.push(origin);
    positions[origin]?.push(position);
  }
  // A constant is never given a slot, though it may be a key.
  for (const [index, key] of keys.entries()) {
    if (key.kind !== "literal") continue;
    for (const [position, output] of outputs.entries()) if (output === key) positions[index]!.push(position);
  }
  return positions;
}

/** The output column that a bare name or position means; -1 for anything else. */
export function selectedIndex(written: Expression, items: readonly SelectItem[], clause: string): number {
  const names = items.map(({ name }) => name);
  if (written.kind === "reference") return indexOfName(names, written.name);
  if (written.kind !== "literal") return -1;
  if (typeof written.value === "number" && items[written.value - 1]) return written.value - 1;
  const message = `A constant in ${clause} is the position of an output column, from 1 to ${items.length}.`;
  throw invalid(message, written.offset);
}

/**
 * In GROUP BY, SQL prefers a field to an alias. Streams have no schema, so a name counts as a field only if the query
 * shows that it is one: it is built in, or the column with that alias is an aggregate or reads a field of that name.
 */
export function resolveKey(written: Expression, items: readonly SelectItem[]): Expression {
  const selected = items[selectedIndex(written, items, "GROUP BY")]?.expression;
  const key = selected && !(written.kind === "reference" && namesField(written.name, selected)) ? selected : written;
  refuseAggregates(key, "in GROUP BY");
  return key;
}

function namesField(name: string, selected: Expression): boolean {
  const mentions = (part: Expression) => part.kind === "reference" && part.name.toLowerCase() === name.toLowerCase();
  return isBuiltIn(name) || Boolean(findAggregate(selected) ?? find(selected, mentions));
}

function callsIn(expressions: readonly Expression[]): AggregateCall[] {
  const calls = distinct(expressions.flatMap(subexpressionsOf).filter((part) => part.kind === "aggregate"));
  checkCount(calls, limits.columnsPerQueryMax, `A query has at most ${limits.columnsPerQueryMax} aggregates.`);
  return calls;
}

function distinct<Part extends Expression>(parts: readonly Part[]): Part[] {
  return [...new Map(parts.map((part) => [canonical(part), part])).values()];
}

function notGrouped(name: string, offset: number, outputNames: readonly string[]): SqlError {
  const shown = excerpt(name);
  const advice = `Add it to GROUP BY, or put it in an aggregate such as LAST(${shown}).`;
  return invalid(`"${shown}" has no one value in a group. ${advice}${suggest(name, outputNames)}`, offset);
}
