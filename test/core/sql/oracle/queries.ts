import { both, inDuckDb, term } from "./expressions.ts";

const windows = [
  [60, 60],
  [30, 30],
  [3600, 3600],
  [60, 20],
  [45, 30],
  [70, 21],
];

function randomWhere(write) {
  return write.dice.chance(0.5) ? both`WHERE ${write.operand("boolean", write.dice.integer(1, 3))}` : term("");
}

export function randomFilterQuery(write) {
  const { dice } = write;
  const value = () => (dice.chance(0.15) ? write.approximate(1) : write.anything(dice.integer(1, 3)));
  const items = dice.several(1, 5, (index) => both`${value()} AS c${index}`);
  const rest = both`${items} FROM readings ${randomWhere(write)}`;
  return term(`SELECT ${rest.ours}`, `SELECT source, iso(time) AS time, ${rest.theirs} ORDER BY position`);
}

/** `sortable`: both engines agree on it to the last bit. `numeric`: it is a number too. */
function randomAggregate(write) {
  const { dice } = write;
  const filter = dice.chance(0.25) ? write.operand("boolean", 2) : undefined;
  const any = write.anything(dice.integer(0, 2));
  // To MIN and MAX, even text is of mixed types.
  const boxed = any.type === "mixed" || any.type === "text";
  const ranked = boxed ? inDuckDb(any, (x) => `promote(${any.type === "text" ? `worded(${x})` : x})`) : any;
  const number = write.operand("number", dice.integer(0, 2));
  const inexact = dice.chance(0.3) ? write.approximate(1) : number;
  const quarters = write.field(dice.pick(["temp", "count"]), "number");
  const exact = { sortable: true, numeric: true };

  /** `theirs` gets the argument and a FILTER clause that also skips its NULLs. */
  const form = (ours, argument, theirs, traits = {}) => ({
    ours: ours.replace("?", () => argument.ours) + (filter ? ` FILTER (WHERE ${filter.ours})` : ""),
    theirs: theirs(argument.theirs, `FILTER (WHERE (${argument.theirs}) IS NOT NULL AND ${filter?.theirs ?? true})`),
    ...traits,
  });
  const alike = (name, argument, traits) => form(`${name}(?)`, argument, (x, only) => `${name}(${x}) ${only}`, traits);
  const end = (name, x, only) => `${name}(${x} ORDER BY time, source, ${x}) ${only}`;
  const share = dice.pick([0, 0.1, 0.25, 0.7, 0.95, 1]);
  const size = dice.integer(1, 4);

  return dice.either(
    () => form("COUNT(*)", term("1"), (_, only) => `count(*) ${only}`, exact),
    () => alike("count", any, exact),
    () => form("COUNT(DISTINCT ?)", any, (x, only) => `count(DISTINCT ${x}) ${only}`, exact),
    () => alike(dice.pick(["SUM", "AVG", "MEAN"]), quarters, exact),
    () => alike(dice.pick(["sum", "avg", "STDDEV", "VARIANCE"]), inexact),
    () => alike("MIN", ranked, { sortable: true }),
    () => {
      const greatestOfFirstType = (x, only) => `first(${x} ORDER BY ${x}.rank, ${x} DESC) ${only}`;
      return boxed ? form("MAX(?)", ranked, greatestOfFirstType) : alike("MAX", any, { sortable: true });
    },
    () => form("FIRST(?)", any, (x, only) => end("first", x, only), { sortable: true }),
    () => form("LAST(?)", any, (x, only) => end("last", x, only), { sortable: true }),
    () => form("MEDIAN(?)", number, (x, only) => `quantile_disc(${x}, 0.5) ${only}`, exact),
    () => form(`PERCENTILE(?, ${share})`, number, (x, only) => `quantile_disc(${x}, ${share}) ${only}`, exact),
    () => form(`PERCENTILE_CONT(?, ${share})`, number, (x, only) => `quantile_cont(${x}, ${share}) ${only}`),
    () => alike(dice.pick(["BOOL_OR", "bool_and"]), write.operand("boolean", 1), { sortable: true }),
    () =>
      form("SLOPE(?)", quarters, (x, only) => `finite(regr_slope(${x}, (time - ${write.originMs}) / 1000) ${only})`),
    () => {
      const { ours, theirs } = write.field("end", "number");
      return form(`CORR(?, ${ours})`, quarters, (x, only) => `finite(corr(${x}, ${theirs}) ${only})`);
    },
    () => {
      const [name, direction] = dice.pick([
        ["ARG_MIN", "ASC"],
        ["ARG_MAX", "DESC"],
      ]);
      const { ours, theirs } = write.field("count", "number");
      const ranked = (only) => only.replace("WHERE", `WHERE ${theirs} IS NOT NULL AND`);
      return form(
        `${name}(?, ${ours})`,
        any,
        (x, only) => `first(${x} ORDER BY ${theirs} ${direction}, time, ${x}) ${ranked(only)}`,
      );
    },
    () => form("ARRAY_AGG(DISTINCT ?)", any, (x, only) => `list_sort(array_agg(DISTINCT ${x}) ${only})`),
    () =>
      form(`TOP_K(?, ${size})`, number, (x, only) => {
        const entry = `{value: ${x}, source: source, time: iso(time)}`;
        return `(list(${entry} ORDER BY ${x} DESC, time, source) ${only})[1:${size}]`;
      }),
  );
}

/** DuckDB's side gives every window at once, with the groups past `groupsMax` as one `spilled` row, and no LIMIT. */
export function randomAggregateQuery(write, groupsMax) {
  const { dice } = write;
  const key = () => (dice.chance(0.3) ? term("source") : write.anything(dice.integer(0, 1)));
  // A bare constant in GROUP BY would be a position.
  const keys = dice.several(0, 3, key).filter(({ ours }) => !/^([-\d']|\(- |(NULL|TRUE|false)$)/.test(ours));
  const aggregates = dice.several(1, 4, () => randomAggregate(write));
  const numerics = [term("COUNT(*)"), ...aggregates.filter(({ numeric }) => numeric)];
  const derived = dice.several(0, 1, () => both`${dice.pick(numerics)} * 2 - ${dice.pick(numerics)}`);
  const outputs = [...keys.map(({ ours }, index) => term(ours, `k${index}`)), ...aggregates, ...derived];
  const named = (output) => term(`c${outputs.indexOf(output)}`, output.theirs);
  const mention = (output) => (outputs.includes(output) && dice.chance(0.5) ? named(output) : output);

  const groupBy = keys.map(({ ours }, index) => dice.pick([ours, `c${index}`, index + 1]));
  const having = dice.chance(0.3) ? both`${mention(dice.pick(numerics))} ${dice.pick([">", "<>", "<="])} 1` : undefined;
  const sortables = [...numerics, ...outputs.filter((output, index) => index < keys.length || output.sortable)];
  const orderBy = dice.several(0, 2, () => {
    const ordering = both`${mention(dice.pick(sortables))} ${dice.pick(["", "ASC", "DESC"])}`;
    return dice.chance(0.2) ? both`${ordering} NULLS FIRST` : inDuckDb(ordering, (sql) => `${sql} NULLS LAST`);
  });
  const limit = dice.chance(0.3) ? dice.integer(1, 4) : undefined;
  const [length, every] = dice.pick(windows);
  const where = randomWhere(write);
  const select = both`${outputs.map((output, index) => both`${output} AS c${index}`)}`;

  const grouped = `FROM readings ${where.ours} ${keys.length > 0 ? `GROUP BY ${groupBy}` : ""}`;
  const window = `WINDOW ${length}s ${every === length ? "" : `EVERY ${every * 1000}ms`}`;
  const tail = [
    having ? `HAVING ${having.ours}` : "",
    orderBy.length > 0 ? `ORDER BY ${both`${orderBy}`.ours}` : "",
    limit ? `LIMIT ${limit}` : "",
  ];
  tail.splice(dice.integer(0, 3), 0, window);

  const keyColumns = keys.map((_, index) => `k${index}`);
  const theirs = `
    WITH placed AS (
      SELECT *, (floor(time / ${every * 1000}) - hop) * ${every * 1000} AS start
        ${keys.map(({ theirs }, index) => `, ${theirs} AS key${index}`).join("")}
      FROM readings, range(4) AS hops(hop) ${where.theirs}
    ), ranked AS (
      SELECT *, dense_rank() OVER (PARTITION BY start ORDER BY ${["start", ...keys.map((_, index) => `key${index} NULLS LAST`)]})
        > ${groupsMax} AS spilled
      FROM placed WHERE time < start + ${length * 1000}
    ), keyed AS (
      SELECT * ${keys.map((_, index) => `, CASE WHEN NOT spilled THEN key${index} END AS k${index}`).join("")} FROM ranked
    )
    SELECT start, spilled, count(*) AS readingCount, ${having?.theirs ?? true} AS kept, ${select.theirs}
    FROM keyed GROUP BY ${["start", "spilled", ...keyColumns]}
    ORDER BY ${["start", ...orderBy.map(({ theirs }) => theirs), ...keyColumns.map((column) => `${column} NULLS LAST`)]}`;

  return {
    ours: `SELECT ${select.ours} ${grouped}\n${tail.join(" ")}`,
    theirs,
    limit,
    lengthMs: length * 1000,
    everyMs: every * 1000,
    /** Another query that shares the same fold. */
    sibling: `SELECT ${both`${[...keys, randomAggregate(write)].map((each, index) => both`${each} AS c${index}`)}`.ours} ${grouped} ${window}`,
  };
}

/** Window start → result, from DuckDB's flat table. */
export function windowsOf(table, limit = Number.POSITIVE_INFINITY) {
  const windows = {};
  for (const { start, spilled, kept, readingCount, ...row } of table) {
    windows[start] ??= { rows: [], readingCount: 0 };
    const window = windows[start];
    window.readingCount += readingCount;
    if (spilled) window.other = row;
    else if (kept && window.rows.length < limit) window.rows.push(row);
  }
  return windows;
}
