// DuckDB's columns have one type, so each field is stored four times: as a number, as text, as a boolean (each NULL
// where the value is something else), and as a struct that sorts as mixed values should. A fifth column is
// the field where a number is needed, with its numbers in quotes.

export const texts = [
  "",
  "a",
  "ab",
  "Ab",
  "oslo",
  "o'slo",
  "é",
  "a%b",
  "a_b",
  "12",
  "-2.5",
  "07",
  " 1.5",
  "yes",
  "\uff5e",
  "😀b",
];
export const sources = ["7", "12", "s1", "S1", "é", "__proto__"];

const makers = {
  // Quarters add up exactly, so sums do not depend on their order.
  number: (dice) => (dice.chance(0.5) ? dice.integer(-3, 6) : dice.integer(-200, 200) / 4),
  text: (dice) => dice.pick(texts),
  boolean: (dice) => dice.chance(0.5),
};

/** A clean field has one type or is NULL. A dirty one has other types too. */
export const fields = {
  number: { clean: ["count", "gps.lat"], dirty: ["temp", "end"] },
  text: { clean: ["site"], dirty: ["my note"] },
  boolean: { clean: ["window"], dirty: ["ok"] },
};
export const dirtyFields = Object.values(fields).flatMap(({ dirty }) => dirty);
const allFields = Object.values(fields).flatMap(({ clean, dirty }) => [...clean, ...dirty]);

export function randomCase(dice, word) {
  return dice.pick([word, word, word.toLowerCase(), word.toUpperCase()]);
}

export function randomReadings(dice) {
  const originMs = dice.pick([-60_000, -60_000, -86_400_000_000, 1_767_225_600_000]);
  const time = () => originMs + dice.integer(0, 47) * 2500 + dice.pick([0, 0, 0, -1, 0.5]);
  const readings = dice.several(20, 120, () => {
    const reading = { source: dice.pick(sources), time: time() };
    for (const [type, { clean, dirty }] of Object.entries(fields)) {
      for (const name of [...clean, ...dirty]) {
        if (dice.chance(0.1)) continue;
        const make = dirty.includes(name) && dice.chance(0.25) ? dice.pick(Object.values(makers)) : makers[type];
        reading[dice.chance(0.1) ? name.toUpperCase() : name] = dice.chance(0.08) ? null : make(dice);
      }
    }
    return reading;
  });
  return { originMs, readings };
}

export const quote = (text) => `'${text.replaceAll("'", "''")}'`;

export function createTable(readings) {
  const columns = allFields.map((name) => `"${name}:number" DOUBLE, "${name}:text" VARCHAR, "${name}:boolean" BOOLEAN`);
  const cellsOf = (value) => [
    typeof value === "number" ? value : "NULL",
    typeof value === "string" ? quote(value) : "NULL",
    typeof value === "boolean" ? value : "NULL",
  ];
  const rows = readings.map((reading, position) => {
    const cells = allFields.flatMap((name) => cellsOf(reading[name] ?? reading[name.toUpperCase()]));
    return `(${position}, ${quote(reading.source)}, ${reading.time}, ${cells})`;
  });
  return `
    CREATE OR REPLACE TABLE cells (position INTEGER, source VARCHAR, time DOUBLE, ${columns});
    INSERT INTO cells VALUES ${rows};
    ${readingsFromCells}`;
}

/** As `createTable`, from an export of the readings. `names` are that file's columns. */
export function tableFromParquet(path, names) {
  const columns = allFields.map((name) => {
    // Of two spellings, the later has a suffix.
    const spellings = names.filter((column) => [name, `${name}_2`].includes(column.toLowerCase()));
    const json = `coalesce(${[...spellings.map((column) => `to_json("${column}")`), "NULL::JSON"]})`;
    const typed = (types, type, suffix) =>
      `CASE WHEN json_type(${json}) IN (${types.map(quote)}) THEN (${json} ->> '$')::${type} END AS "${name}:${suffix}"`;
    return [
      typed(["DOUBLE", "BIGINT", "UBIGINT"], "DOUBLE", "number"),
      typed(["VARCHAR"], "VARCHAR", "text"),
      typed(["BOOLEAN"], "BOOLEAN", "boolean"),
    ];
  });
  return `
    CREATE OR REPLACE TABLE cells AS
      SELECT file_row_number AS position, source, epoch_us(time) / 1000 AS time, ${columns}
      FROM read_parquet(${quote(path)}, file_row_number = true);
    ${readingsFromCells}`;
}

const boxes = allFields.map((name) => `box("${name}:number", "${name}:text", "${name}:boolean") AS "${name}:any"`);
const numerics = allFields.map((name) => `coalesce("${name}:number", unquote("${name}:text")) AS "${name}:numeric"`);
const readingsFromCells = `CREATE OR REPLACE TABLE readings AS SELECT *, ${boxes}, ${numerics} FROM cells`;

/** `unquote` is the number that a text spells, or NULL. `promote` makes a box of such a text one of that number. */
export const macros = `
  CREATE MACRO unquote(t) AS try_cast(regexp_extract(t, '^ *-?[0-9.]+ *$') AS DOUBLE);
  CREATE MACRO box(n, t, b) AS CASE WHEN n IS NOT NULL OR t IS NOT NULL OR b IS NOT NULL
    THEN {rank: CASE WHEN n IS NOT NULL THEN 0 WHEN t IS NOT NULL THEN 1 ELSE 2 END, n: n, t: t, b: b} END;
  CREATE MACRO numbered(x) AS box(x::DOUBLE, NULL::VARCHAR, NULL::BOOLEAN);
  CREATE MACRO worded(x) AS box(NULL::DOUBLE, x::VARCHAR, NULL::BOOLEAN);
  CREATE MACRO promote(x) AS coalesce(numbered(unquote(x.t)), x);
  CREATE MACRO finite(x) AS nullif(nullif(nullif(x::DOUBLE, 'nan'::DOUBLE), 'inf'::DOUBLE), '-inf'::DOUBLE);
  CREATE MACRO spell(n) AS regexp_replace(n::VARCHAR, '\\.0$', '');
  CREATE MACRO iso(ms) AS strftime(epoch_ms(floor(ms)::BIGINT), '%Y-%m-%dT%H:%M:%S.%gZ');
  CREATE MACRO globe(lat, lon) AS
    [cos(radians(lat)) * cos(radians(lon)), cos(radians(lat)) * sin(radians(lon)), sin(radians(lat))]`;

/** Turns the structs in DuckDB's answer back into the values that they hold. */
export function unbox(value) {
  if (Array.isArray(value)) return value.map(unbox);
  return value?.rank === undefined ? value : (value.n ?? value.t ?? value.b);
}
