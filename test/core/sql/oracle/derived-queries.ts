import { randomFrom } from "./derived-from.ts";
import { compare, constant, randomAggregate, randomCondition, randomValue } from "./derived-values.ts";
import { term } from "./expressions.ts";

// In DuckDB a query is a table of `start`, `position` and the boxes `o0`, `o1`…, with rows for empty windows too.
// Its SQL reads two tables that the caller makes: `grid`, the starts of its windows, and `feeds`, which pairs those
// with the moments that each takes in.

/** A query with more rows gets a LIMIT, so that joins of it stay small. */
const rowsMax = 60;

const field = (name) => ({ ours: name, theirs: `t0."${name}:any"`, exact: true });
const streamKeys = [
  { ours: "source", theirs: "worded(t0.source)", exact: true, source: true, domain: "source", rowsMax: 6 },
  { ours: "count + 6", theirs: 'numbered(t0."count:number" + 6)', exact: true, domain: "source", rowsMax },
  { ...field("ok"), domain: "ok", rowsMax },
  { ...field("window"), domain: "ok", rowsMax: 3 },
  { ...field("site"), domain: "site", rowsMax: 17 },
];
const streamColumns = [...["temp", "temp", "count", "gps.lat", "site"].map(field), streamKeys[0]];

const spellWindow = ({ lengthMs, everyMs }) =>
  `WINDOW ${lengthMs / 1000}s${everyMs === lengthMs ? "" : ` EVERY ${everyMs / 1000}s`}`;

export function randomStreamQuery(dice, name, stream, window) {
  const where = dice.chance(0.3) ? randomCondition(dice, streamColumns) : undefined;
  const from = {
    ...term(`${stream} ${where ? `WHERE ${where.ours}` : ""}`, `"${stream}" t0 WHERE ${where?.theirs ?? true}`),
    columns: streamColumns,
    origin: "t0.source",
  };
  const keys = [...new Set(dice.several(1, dice.pick([1, 1, 2]), () => dice.pick(streamKeys)))];
  if (dice.chance(0.2)) keys.length = 0;
  const select = grouped(dice, from, keys, keys.length + dice.integer(1, 3), window);
  select.rowsMax = keys.reduce((product, key) => product * key.rowsMax, 1);
  return { ...assemble(dice, name, [select]), stream, inputs: [], window };
}

/** A query over some of `earlier`, most often the last of them, so that chains grow long. */
export function randomDerivedQuery(dice, name, earlier, originMs) {
  const first = dice.chance(0.4) ? earlier.at(-1) : dice.pick(earlier);
  const { lengthMs, everyMs } = first.window;
  const candidates = earlier.filter(({ window }) => window.lengthMs === lengthMs && window.everyMs === everyMs);
  const longer = [
    { lengthMs: 50_000, everyMs: 50_000 },
    { lengthMs: 60_000, everyMs: 60_000 },
    { lengthMs: 60_000, everyMs: 60_000 },
    { lengthMs: 90_000, everyMs: 30_000 },
    { lengthMs: 120_000, everyMs: 120_000 },
  ].filter((window) => window.lengthMs >= lengthMs);
  const rollUp = everyMs === lengthMs && dice.chance(0.25) ? dice.pick(longer) : undefined;
  // In seconds, since a time that is only shifted is still a time, and may not be compared with just any text.
  const seconds = (column) => `(${column} / 1000 - ${originMs / 1000})`;
  const time = { ours: seconds("time"), theirs: `numbered${seconds("t0.start")}`, exact: true };

  const count = dice.pick([1, 1, 1, 2, 3]);
  const width = dice.integer(2, 4);
  const inputs = [];
  const selects = dice.several(count, count, (index) => {
    const joined = randomFrom(dice, index === 0 ? first : dice.pick(candidates), candidates, count === 1);
    inputs.push(...joined.terms.map((input) => input.name));
    const source = joined.columns.find((column) => column.name === "source");
    const columns = dice.chance(0.3) ? [...joined.columns, time] : joined.columns;
    const from = { ...joined, columns, origin: source ? `coalesce(${source.theirs}.t, '')` : "''" };
    if (!rollUp && dice.chance(0.6)) return mapped(dice, from, width, count === 1, index);
    const keys = dice.several(0, 2, () => (dice.chance(0.6) ? keyOf(dice, from) : randomValue(dice, columns)));
    const select = grouped(dice, from, dice.chance(0.7) ? keys.slice(0, 1) : distinct(keys), width, rollUp);
    return { ...select, rowsMax: keys.length === 0 ? 1 : joined.rowsMax * (rollUp ? 12 : 1) };
  });
  return { ...assemble(dice, name, selects), inputs, rollsUp: Boolean(rollUp), window: rollUp ?? first.window };
}

const distinct = (values) => [...new Map(values.map((value) => [value.theirs, value])).values()];
const keyOf = (dice, { columns }) => dice.pick(columns.filter(({ key }) => key)) ?? dice.pick(columns);
const momentsOf = (from, more) => `SELECT t0.start AS moment, ${more} FROM ${from.theirs}`;

function mapped(dice, from, width, alone, index) {
  const starred = alone && dice.chance(0.4) && from.starred;
  const label = () => ({ ...constant(`branch ${index}`), constant: true });
  const value = (position) => {
    if (position === 0 && dice.chance(0.8)) return keyOf(dice, from);
    return position === 1 && !alone && dice.chance(0.6) ? label() : randomValue(dice, from.columns);
  };
  const outputs = starred || dice.several(width, width, value);
  const boxes = outputs.map(({ theirs }, position) => `${theirs} AS o${position}`);
  return {
    outputs,
    starred,
    from,
    rest: () => "",
    theirs: `SELECT t0.start, t0.position AS place, ${boxes} FROM ${from.theirs}`,
    ties: from.terms.length === 1 ? { unordered: ["place"] } : {},
    rowsMax: from.rowsMax,
  };
}

function grouped(dice, from, keys, width, window) {
  const shown = keys.filter(() => dice.chance(0.9)).slice(0, width - 1);
  const size = width - shown.length;
  const aggregates = dice.several(size, size, (index) => randomAggregate(dice, from.columns, `x${index}`));
  const keyColumns = keys.map((_, index) => `k${index}`);
  const outputs = [...shown.map((key) => ({ ...key, theirs: `k${keys.indexOf(key)}`, key: true })), ...aggregates];
  const having = dice.chance(0.2) && compare(dice.pick(aggregates), dice.pick([">", "<>"]), constant(1));
  const fed = [...keys.map((key, index) => `${key.theirs} AS k${index}`), ...aggregates.map((each) => each.fed)];
  const boxes = outputs.map(({ theirs }, position) => `${theirs} AS o${position}`);
  const written = (names) =>
    keys.map((key) => {
      const position = shown.indexOf(key);
      // An alias that is also a column's name would mean that column.
      const alias = names[position]?.includes("_") ? names[position] : key.ours;
      return position < 0 ? key.ours : dice.pick([key.ours, position + 1, alias]);
    });
  return {
    outputs,
    from,
    rest: (names) =>
      `${keys.length > 0 ? `GROUP BY ${written(names)}` : ""} ${window ? spellWindow(window) : ""}` +
      (having ? ` HAVING ${having.ours}` : ""),
    theirs: `SELECT ${["start", ...keyColumns, ...boxes]}
      FROM grid ${keys.length > 0 ? "" : "LEFT"} JOIN (
        SELECT * FROM feeds JOIN (${momentsOf(from, [`${from.origin} AS origin`, ...fed])}) USING (moment)
      ) USING (start)
      GROUP BY ${["start", ...keyColumns]} HAVING ${having ? having.theirs : true}`,
    ties: { ordered: keyColumns, unordered: keyColumns },
    unique: keys.length === 1 && shown.length === 1,
    partition: shown.length === keys.length ? [...shown.keys()] : undefined,
  };
}

/** Names the columns, and adds UNION ALL, ORDER BY and LIMIT. */
function assemble(dice, name, selects) {
  const [first, second] = selects;
  const columns = first.outputs.map((output, position) => {
    const all = (test) => selects.every(({ outputs }) => test(outputs[position]));
    const [key, source] = [all((each) => each.key || each.constant), all((each) => each.source)];
    const shared = position === 0 && key && (source && dice.chance(0.5) ? "source" : "k");
    const own = first.starred ? output.name : shared || `${name.replace(/\W/, "")}_${position}`;
    return { name: own, key, source, exact: all((each) => each.exact), domain: output.domain };
  });
  const names = columns.map((column) => column.name);
  const boxes = columns.map((_, position) => `o${position}`);
  const ours = selects.map(({ outputs, starred, from, rest }) => {
    const list = starred ? "*" : outputs.map((output, position) => `${output.ours} AS ${names[position]}`).join(", ");
    return `SELECT ${list} FROM ${from.ours} ${rest(names)}`;
  });

  const orderBy = dice.several(0, dice.pick([0, 1, 2]), () => {
    const position = dice.integer(0, columns.length - 1);
    const [direction, nulls] = [dice.pick(["", "DESC"]), dice.pick(["", "", "NULLS FIRST"])];
    const written = dice.pick([names[position], position + 1]);
    return term(`${written} ${direction} ${nulls}`, `o${position} ${direction} ${nulls || "NULLS LAST"}`);
  });
  const most = selects.reduce((sum, select) => sum + select.rowsMax, 0);
  const limit = dice.chance(0.2) ? dice.integer(1, 6) : most > rowsMax ? rowsMax : undefined;
  const byColumns = [...boxes.filter((_, position) => columns[position].key), ...boxes];
  const ties = (!second && first.ties[orderBy.length > 0 ? "ordered" : "unordered"]) || byColumns;
  const order = ["start", ...orderBy.map(({ theirs }) => theirs), ...ties.map((tie) => `${tie} NULLS LAST`)];
  const rows = selects.map(({ theirs }) => `SELECT ${second ? ["start", ...boxes] : "*"} FROM (${theirs})`);

  return {
    name,
    sql:
      ours.join("\nUNION ALL ") +
      (orderBy.length > 0 ? ` ORDER BY ${orderBy.map((each) => each.ours)}` : "") +
      (limit ? ` LIMIT ${limit}` : ""),
    columns,
    rowsMax: Math.min(most, limit ?? most),
    unique: !second && first.unique && names[0],
    /** The positions of the columns that tell its rows apart, if that is known. */
    partition: second ? undefined : first.partition,
    theirs: `SELECT start, ${boxes}, row_number() OVER (PARTITION BY start ORDER BY ${order}) AS position
      FROM (${rows.join(" UNION ALL ")}) QUALIFY position <= ${limit ?? "position"}`,
    /** One row for each tuple or reading that passes WHERE. */
    moments: selects.map(({ from }) => momentsOf(from, "1")).join(" UNION ALL "),
  };
}
