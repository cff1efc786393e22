import { quote, texts } from "./data.ts";
import { both, term } from "./expressions.ts";

// A value is `{ours, theirs, exact, source}`. On DuckDB's side each is a box (see data.ts), whatever its type.
// `exact`: its numbers are small quarters, so their sum does not depend on its order. `source`: it compares as text.

export const derivedMacros = `CREATE MACRO astext(x) AS coalesce(x.t, spell(x.n))`;

/** With a number in quotes as a number. */
const promoted = (value) => (value.source ? value : term(value.ours, `promote(${value.theirs})`));
export const numberOf = ({ ours, theirs, source }) =>
  term(ours, source ? `(${theirs}).n` : `coalesce((${theirs}).n, unquote((${theirs}).t))`);
const number = ({ ours, theirs }, exact) => ({ ours, theirs: `numbered(${theirs})`, exact });
export const constant = (value) =>
  typeof value === "number"
    ? number(term(String(value)), true)
    : { ours: quote(value), theirs: `worded(${quote(value)})`, exact: true };

export function compare(left, operator, right) {
  const byType = ["n", "t", "b"].map((type) => `(${left.theirs}).${type} ${operator} (${right.theirs}).${type}`);
  byType.push(`${numberOf(left).theirs} ${operator} ${numberOf(right).theirs}`);
  const asText = `astext(${left.theirs}) ${operator} astext(${right.theirs})`;
  return term(`${left.ours} ${operator} ${right.ours}`, left.source || right.source ? asText : `coalesce(${byType})`);
}

/** A condition that most rows pass. */
export function randomCondition(dice, columns) {
  const column = () => dice.pick(columns);
  const mild = () =>
    dice.either(
      () => both`${column()} IS NOT NULL`,
      () => compare(column(), dice.pick([">", ">=", "<>"]), constant(dice.pick([-20, 0, 1, 7]))),
      () => compare(column(), dice.pick(["<=", ">=", "<>"]), column()),
      () => compare(column(), "<>", constant(dice.pick(texts))),
    );
  // Alone, a comparison of unlike types passes nothing.
  if (dice.chance(0.15)) return mild();
  return dice.either(
    () => both`(${mild()} OR ${mild()})`,
    () => both`(${mild()} OR ${column()} IS NOT NULL)`,
  );
}

/** Never a constant alone, which GROUP BY would take for a position. */
export function randomValue(dice, columns) {
  const [left, right] = [dice.pick(columns), dice.pick(columns)];
  if (dice.chance(0.65)) return left;
  const exact = left.exact && right.exact;
  return dice.either(
    () => number(both`(${numberOf(left)} ${dice.pick(["+", "-"])} ${numberOf(right)})`, exact),
    () => number(both`FLOOR(${numberOf(left)} / 2)`, true),
    () => ({ ...both`COALESCE(${left}, ${constant(0)})`, exact }),
    () => ({
      ...both`CASE WHEN ${randomCondition(dice, columns)} THEN ${left} ELSE ${constant("no")} END`,
      exact,
    }),
  );
}

/**
 * DuckDB works out `fed` for each tuple as the column `x`, and `theirs` reads that beside `moment` and `origin`, which
 * are the tuple's time and source.
 */
export function randomAggregate(dice, columns, x) {
  const argument = randomValue(dice, columns);
  const filter = dice.chance(0.2) ? randomCondition(dice, columns) : undefined;
  const form = (ours, { theirs, ...traits }, fed = argument) => ({
    ...traits,
    ours: ours.replace("?", () => argument.ours) + (filter ? ` FILTER (WHERE ${filter.ours})` : ""),
    theirs,
    fed: `CASE WHEN ${filter?.theirs ?? true} THEN ${fed.theirs} END AS ${x}`,
  });
  const counted = (theirs, exact = true) => number(term("", theirs), exact);
  const first = (order) => ({
    theirs: `first(${x} ORDER BY ${order}) FILTER (WHERE ${x} IS NOT NULL)`,
    exact: argument.exact,
    source: argument.source,
  });
  const numeric = (ours, theirs) => form(ours, theirs, promoted(argument));
  const sum = () => numeric("SUM(?)", counted(`sum(${x}.n)`));
  return dice.either(
    () => form("COUNT(*)", counted(`count(${x})`), constant(1)),
    () => form("COUNT(?)", counted(`count(${x})`)),
    () => form("COUNT(DISTINCT ?)", counted(`count(DISTINCT ${x})`)),
    () => numeric("MIN(?)", first(x)),
    () => numeric("MAX(?)", first(`${x}.rank, ${x} DESC`)),
    () => form("FIRST(?)", first(`moment, origin, ${x}`)),
    () => form("LAST(?)", first(`moment DESC, origin DESC, ${x} DESC`)),
    () => numeric("MEDIAN(?)", counted(`quantile_disc(${x}.n, 0.5)`, argument.exact)),
    ...(argument.exact ? [sum, sum, () => numeric("AVG(?)", counted(`sum(${x}.n) / count(${x}.n)`, false))] : []),
  );
}
