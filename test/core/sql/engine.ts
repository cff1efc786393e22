import { Fold } from "../../../core/folds/fold.ts";
import { PartialAggregate } from "../../../core/folds/partial-aggregate.ts";
import { joinStep } from "../../../core/planner/execute/left-join.ts";
import { compile, compileDerived } from "../../../core/sql/compile.ts";
import { batchOf } from "../../support/batches.ts";

/** Compiles SQL over a stream or, given `shapes`, over those queries. */
export function planOf(sql, shapes?) {
  const compiled = shapes ? compileDerived(sql, shapes) : compile(sql);
  if (!compiled.ok) throw new Error(`${compiled.line}:${compiled.column} ${compiled.message}\n${sql}`);
  return compiled.value;
}

export function allRows(batch) {
  return Uint16Array.from(batch.times, (_, row) => row);
}

/** Pane start → partial. */
export function panesOf(plans, readings, groupsMax = 10_000) {
  const fold = new Fold(plans, groupsMax);
  for (let from = 0; from < readings.length; from += 5000) {
    const batch = batchOf(readings.slice(from, from + 5000));
    fold.add(batch, allRows(batch));
  }
  return fold.take();
}

/** The partial of readings that all fall in one pane. */
export function partialOf(plan, readings, groupsMax = 10_000) {
  const [partial = PartialAggregate.empty(plan, groupsMax), second] = panesOf([plan], readings, groupsMax).values();
  if (second) throw new Error("These readings span several panes.");
  return partial;
}

export function shipped(partial) {
  return PartialAggregate.decode(partial.encode());
}

export function merged(plan, partials, groupsMax = 10_000) {
  const whole = PartialAggregate.empty(plan, groupsMax);
  for (const partial of partials) whole.merge(partial);
  return whole;
}

/** Merges as a cell tree of any shape might, sending some partials over the wire on the way. */
export function mergedAtRandom(dice, plan, partials, groupsMax = 10_000) {
  const pool = [...partials];
  while (pool.length > 1) {
    const pair = merged(plan, [dice.draw(pool), dice.draw(pool)], groupsMax);
    pool.push(dice.chance(0.5) ? shipped(pair) : pair);
  }
  return merged(plan, pool, groupsMax);
}

/** The rows of a query: the matching readings, or those of the one window that the readings fall in. */
export function run(sql, readings) {
  const plan = planOf(sql);
  if (plan.kind === "aggregate") return plan.finish(partialOf(plan, readings)).rows;
  const batch = batchOf(readings);
  return plan.select(batch, allRows(batch));
}

/** One input window of a query over queries, joined from the left. `filtered`: each term's filter is applied first. */
export function spanOf(plan, start, rowsOf, filtered = false) {
  const branches = plan.branches.map((branch) => {
    const relations = branch.terms.map(({ input, filter }, term) => ({
      terms: [term],
      tuples: rowsOf(input).flatMap((row) => (filtered && filter && !filter.passes(row) ? [] : [[row]])),
    }));
    return relations.reduce((left, right) => {
      const terms = [...left.terms, ...right.terms];
      return { terms, tuples: joinStep(branch, [left, right], terms, start).tuples };
    }).tuples;
  });
  return { start, branches };
}

export function evaluate(expression, reading = {}) {
  return run(`SELECT ${expression} AS result FROM s`, [reading])[0].result;
}

/** The aggregate over readings whose field `x` has these values, a second apart. */
export function aggregateOf(call, values) {
  const readings = values.map((x, index) => ({ x, time: index * 1000 }));
  return run(`SELECT ${call} AS result FROM s WINDOW 366d`, readings)[0].result;
}
