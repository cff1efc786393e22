import { limits } from "../../../../core/protocol/limits.ts";
import { randomCase } from "./data.ts";
import { compare, constant, randomCondition } from "./derived-values.ts";
import { both, term } from "./expressions.ts";

/** Well under the limit of a join, so that no result is truncated. */
const tuplesMax = 5000;

/**
 * A FROM of one input or a join, and its WHERE. `columns` are its values, each with the `name` that it has in its
 * input and whether it is a `key` of the join's rows; `starred` are those of `*`, unless their names clash. With
 * `mayLag`, a FROM of one input may also have some LAGs among its `columns`.
 */
export function randomFrom(dice, first, candidates, mayLag) {
  const terms = [first];
  const lags = mayLag && first.partition && dice.chance(0.4);
  const wanted = lags ? 1 : dice.pick([1, 1, 1, 2, 2, 3, 4, limits.joinInputsMax]);
  const columnsOf = (input, index) =>
    input.columns.map((column, position) => ({
      ...column,
      ours: `t${index}.${dice.pick([column.name, randomCase(dice, column.name), `"${column.name}"`])}`,
      theirs: `t${index}.o${position}`,
    }));
  const columns = columnsOf(first, 0);
  const visible = [...columns];
  const conditions = [];
  let from = term(`${first.name} ${dice.pick(["", "AS"])} t0`, `"${first.name}" t0`);
  let rowsMax = first.rowsMax;
  if (lags) {
    const { lagged, table } = randomLags(dice, first, columns);
    from = term(from.ours, `${table} t0`);
    // This makes sure that the query reads a LAG.
    conditions.push(both`(${lagged[0]} IS NULL OR ${randomCondition(dice, lagged)})`);
    columns.push(...lagged, ...lagged);
  }

  for (let tries = 0; terms.length < wanted && tries < 20; tries++) {
    const [input, index] = [dice.pick(candidates), terms.length];
    const own = columnsOf(input, index);
    const right = dice.pick(own.filter(({ key }) => key && dice.chance(0.9)));
    const lefts = visible.filter(({ name }) => name === right?.name);
    const alike = columns.filter(({ domain }) => domain === right?.domain);
    // Unlike columns seldom match, and an empty join leaves nothing to compare in the queries that read it.
    if (right && alike.length === 0 && dice.chance(0.95)) continue;
    const left = dice.pick(alike.length > 0 && dice.chance(0.95) ? alike : columns);
    const growth = right && input.unique === right.name && !left.source && !lefts[0]?.source ? 1 : input.rowsMax;
    if (rowsMax * growth > tuplesMax) continue;
    rowsMax *= growth;

    const table = `${input.name} t${index}`;
    const outer = dice.chance(0.3);
    const using = lefts.length === 1 && !lefts[0].hidden && lefts[0].domain === right.domain && dice.chance(0.7);
    const equated = right && [using ? lefts[0] : left, right];
    for (const column of equated ?? []) column.key = true;
    const equality = equated && compare(equated[0], "=", right);
    // Whether this column is a key depends on what else is selected, so it is only tested.
    if (outer && right) right.hidden = true;
    columns.push(...own.filter(({ hidden }) => !hidden));
    visible.push(...own.filter((column) => !using || column !== right));
    let [ours, theirs] = [`CROSS JOIN ${table}`, "TRUE"];
    if (outer) {
      const tested = [...columns, ...own];
      const parts = [equality, (!equality || dice.chance(0.5)) && !using && strict(dice, tested)].filter(Boolean);
      const on = parts.reduce((all, each) => both`${all} AND ${each}`);
      [ours, theirs] = [`LEFT JOIN ${table} ${using ? `USING (${right.name})` : `ON ${on.ours}`}`, on.theirs];
      if (dice.chance(0.2)) conditions.push(both`${dice.pick(own)} IS NULL`);
    } else if (using) [ours, theirs] = [`JOIN ${table} USING (${right.name})`, equality.theirs];
    else if (equality && dice.chance(0.3)) conditions.push(equality);
    else if (equality) {
      const extra = dice.chance(0.3) && randomCondition(dice, columns);
      const on = extra ? both`${equality} AND ${extra}` : equality;
      [ours, theirs] = [`${dice.pick(["INNER JOIN", "join"])} ${table} ON ${on.ours}`, on.theirs];
    }
    from = both`${from} ${term(ours, `${outer ? "LEFT" : ""} JOIN "${input.name}" t${index} ON t${index}.start = t0.start AND ${theirs}`)}`;
    terms.push(input);
  }

  conditions.push(...dice.several(0, dice.pick([0, 1, 2]), () => randomCondition(dice, columns)));
  const where = conditions.reduce((all, each, index) => both`${all} ${index ? "AND" : "WHERE"} ${each}`, term(""));
  const once = (column) => visible.filter(({ name }) => name === column.name).length === 1;
  for (const column of visible) if (once(column) && dice.chance(0.5)) column.ours = column.name;
  const starred = visible.every((column) => once(column) && !column.hidden) ? visible : undefined;
  return { ...both`${from} ${where}`, terms, columns, starred, rowsMax };
}

/** A condition that many rows fail. */
function strict(dice, columns) {
  const other = dice.chance(0.5) ? dice.pick(columns) : constant(dice.pick([0, 1, 7]));
  return compare(dice.pick(columns), dice.pick(["<", ">", "<>"]), other);
}

/** DuckDB's own LAG, over the windows in which the input had readings. */
function randomLags(dice, input, columns) {
  const calls = dice.several(1, 3, () => ({
    position: dice.integer(0, columns.length - 1),
    n: dice.pick([1, 1, 2, 3]),
  }));
  const partition = input.partition.length > 0 ? `PARTITION BY ${input.partition.map((key) => `o${key}`)}` : "";
  const theirs = calls.map(
    ({ position, n }, index) => `lag(o${position}, ${n}) OVER (${partition} ORDER BY start) AS l${index}`,
  );
  const lagged = calls.map(({ position, n }, index) => {
    const { ours, exact, source } = columns[position];
    return {
      ours: `LAG(${ours}${n === 1 && dice.chance(0.5) ? "" : `, ${n}`})`,
      theirs: `t0.l${index}`,
      exact,
      source,
    };
  });
  return { lagged, table: `(SELECT *, ${theirs} FROM "${input.name}" SEMI JOIN "${input.name} live" USING (start))` };
}
