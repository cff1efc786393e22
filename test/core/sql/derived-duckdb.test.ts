import { afterAll, expect, test } from "vitest";
import { limits } from "../../../core/protocol/limits.ts";
import { compileDerived } from "../../../core/sql/compile.ts";
import { shapeOf } from "../../../core/sql/plan/derived/shape.ts";
import { startsHolding } from "../../../core/windows/bounds.ts";
import { expectClose } from "../../support/duckdb.ts";
import { Dice } from "./dice.ts";
import { merged, panesOf, planOf, spanOf } from "./engine.ts";
import { openOracle, randomNetwork } from "./oracle/derived.ts";

/** A seed makes four to six queries over queries. SQL_SEEDS=500 tries more; SQL_SEED=17 replays one. */
const { SQL_SEED, SQL_SEEDS = 20 } = process.env;
const seeds = SQL_SEED ? [Number(SQL_SEED)] : Array.from({ length: Number(SQL_SEEDS) }, (_, seed) => seed);

const tried = [];
const oracle = await openOracle();
afterAll(() => oracle.close());

test.each(seeds)("random chains, unions and joins equal DuckDB's answers (SQL_SEED=%i)", async (seed) => {
  const network = randomNetwork(seed, seed % 3 === 0 ? -60_000 : undefined);
  const expected = await oracle.histories(network);
  const dice = new Dice(seed);
  const shapes = new Map();
  const made = new Map();
  for (const { name, sql, stream } of network.queries) {
    const plan = planOf(sql, stream ? undefined : shapes);
    const shape = JSON.parse(JSON.stringify(shapeOf(plan)));
    const { starts, finish } = stream ? overStream(plan, network.streams[stream]) : overQueries(dice, plan, made);
    const history = starts.map((start) => ({ start, end: start + shape.window.lengthMs, ...finish(start) }));
    expectClose(history, expected[name], `${name}: ${sql}`);
    shapes.set(name, shape);
    made.set(name, { starts, finish: remembered(finish) });
    if (!stream) tried.push({ sql, plan, hasRows: history.some(({ rows }) => rows.length > 0) });
  }
});

test.skipIf(SQL_SEED)("the random queries take every form, and most have rows", () => {
  const withRows = tried.filter(({ hasRows }) => hasRows);
  const text = withRows.map(({ sql }) => sql).join(" ");
  const forms = ["SELECT *", "USING", " ON ", "CROSS JOIN", "UNION ALL", "GROUP BY", "HAVING", "WINDOW", "EVERY", "t3"];
  forms.push("LEFT JOIN", "LAG(");
  expect(forms.filter((form) => !text.includes(form))).toEqual([]);
  const branches = withRows.flatMap(({ plan }) => plan.branches);
  expect(branches.some(({ equalities }) => equalities.some(({ asText }) => asText))).toBe(true);
  expect(branches.some(({ terms }) => terms.length > 1 && terms.some(({ filter }) => filter))).toBe(true);
  expect(branches.some(({ terms }) => terms.length === limits.joinInputsMax)).toBe(true);
  expect(withRows.length / tried.length).toBeGreaterThan(0.7);
});

test("any text gives a refusal, or a plan that runs on rows of any kind", () => {
  const junk = [".", '"', "*", ",", "(", ")", " JOIN ", " ON ", " AS ", " UNION ALL ", " time ", " COUNT(*) ", " t1."];
  let plans = 0;
  for (let seed = 0; seed < 20; seed++) {
    const dice = new Dice(seed);
    const shapes = new Map();
    const cell = () => dice.pick([null, 1, "1", true, [1]]);
    const rowOf = (name) => Object.fromEntries(shapes.get(name).columns.map((column) => [column.name, cell()]));
    for (const { name, sql, stream } of randomNetwork(seed).queries) {
      for (let round = 0; round < 20 && !stream; round++) {
        const pieces = sql.split(/\b/);
        pieces.splice(dice.integer(0, pieces.length), dice.integer(0, 2), dice.pick(dice.pick([junk, pieces])));
        const { ok, value: plan, message } = compileDerived(pieces.join(""), shapes);
        expect(message ?? "", pieces.join("")).not.toMatch(/undefined|something else/);
        if (!ok) continue;
        plans++;
        const { rows } = plan.finish([spanOf(plan, 0, (input) => [rowOf(input), {}])], 1);
        expect(JSON.parse(JSON.stringify(rows)), pieces.join("")).toEqual(rows);
      }
      shapes.set(name, shapeOf(planOf(sql, stream ? undefined : shapes)));
    }
  }
  expect(plans).toBeGreaterThan(50);
});

const ascending = (starts) => [...new Set(starts)].sort((left, right) => left - right);
const holding = (window, moments) => ascending(moments.flatMap((moment) => [...startsHolding(window, moment)]));
const within = ({ lengthMs }, start, moments) => moments.filter((each) => each >= start && each < start + lengthMs);

function remembered(finish) {
  const results = new Map();
  return (start) => results.get(start) ?? results.set(start, finish(start)).get(start);
}

function overStream(plan, readings) {
  const panes = panesOf([plan], readings);
  const moments = [...panes.keys()];
  const partialsAt = (start) => within(plan.window, start, moments).map((moment) => panes.get(moment));
  return { starts: holding(plan.window, moments), finish: (start) => plan.finish(merged(plan, partialsAt(start))) };
}

/** Filters are applied early or not, and tuples are shuffled wherever their order must not matter. */
function overQueries(dice, plan, made) {
  const { window } = plan.shape;
  const moments = ascending([...plan.uses.keys()].flatMap((input) => made.get(input).starts));
  const shuffled = (items) => {
    const rest = [...items];
    return items.map(() => dice.draw(rest));
  };
  const inOrder = !plan.rollsUp && plan.branches.length === 1 && plan.branches[0].terms.length === 1;
  const rowsAt = (input, start) => made.get(input).finish(start).rows;
  const withLags = (input, start) =>
    (moments.includes(start) ? rowsAt(input, start) : []).map((given) => {
      const { lag } = plan;
      const row = { ...given };
      const earlier = moments
        .filter((moment) => moment < start)
        .flatMap((moment) =>
          rowsAt(input, moment)
            .filter((each) => lag.groupOf(each) === lag.groupOf(row))
            .map((each) => [moment, lag.valuesOf(each)]),
        );
      for (const [index, [moment, values]] of earlier.toReversed().entries()) lag.give(row, index + 1, moment, values);
      return row;
    });
  const spanAt = (start) => {
    const { branches } = spanOf(plan, start, (input) => (plan.lag ? withLags : rowsAt)(input, start), dice.chance(0.5));
    return { start, branches: inOrder ? branches : branches.map(shuffled) };
  };
  return {
    starts: plan.rollsUp ? holding(window, moments) : moments,
    finish: (start) => plan.finish(shuffled(plan.rollsUp ? within(window, start, moments) : [start]).map(spanAt), 1e5),
  };
}
