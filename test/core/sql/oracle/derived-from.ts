import { limits } from "../../../../core/protocol/limits.ts";
import { randomCase } from "./data.ts";
import { compare, randomCondition } from "./derived-values.ts";
import { both, term } from "./expressions.ts";

/** Well under the limit of a join, so that no result is truncated. */
const tuplesMax = 5000;

/**
 * A FROM of one input or a join, and its WHERE. `columns` are its values, each with the `name` that it has in its
 * input and whether it is a `key` of the join's rows; `starred` are those of `*`, unless their names clash.
 */
export function randomFrom(dice, first, candidates) {
  const terms = [first];
  const wanted = dice.pick([1, 1, 1, 2, 2, 3, 4, limits.joinInputsMax]);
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
    const using = lefts.length === 1 && lefts[0].domain === right.domain && dice.chance(0.7);
    const equated = right && [using ? lefts[0] : left, right];
    for (const column of equated ?? []) column.key = true;
    const equality = equated && compare(equated[0], "=", right);
    columns.push(...own);
    visible.push(...own.filter((column) => !using || column !== right));
    let [ours, theirs] = [`CROSS JOIN ${table}`, "TRUE"];
    if (using) [ours, theirs] = [`JOIN ${table} USING (${right.name})`, equality.theirs];
    else if (equality && dice.chance(0.3)) conditions.push(equality);
    else if (equality) {
      const extra = dice.chance(0.3) && randomCondition(dice, columns);
      const on = extra ? both`${equality} AND ${extra}` : equality;
      [ours, theirs] = [`${dice.pick(["INNER JOIN", "join"])} ${table} ON ${on.ours}`, on.theirs];
    }
    from = both`${from} ${term(ours, `JOIN "${input.name}" t${index} ON t${index}.start = t0.start AND ${theirs}`)}`;
    terms.push(input);
  }

  conditions.push(...dice.several(0, dice.pick([0, 1, 2]), () => randomCondition(dice, columns)));
  const where = conditions.reduce((all, each, index) => both`${all} ${index ? "AND" : "WHERE"} ${each}`, term(""));
  const once = (column) => visible.filter(({ name }) => name === column.name).length === 1;
  for (const column of visible) if (once(column) && dice.chance(0.5)) column.ours = column.name;
  return { ...both`${from} ${where}`, terms, columns, starred: visible.every(once) ? visible : undefined, rowsMax };
}
