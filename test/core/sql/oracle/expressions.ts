import { dirtyFields, fields, quote, randomCase, sources, texts } from "./data.ts";

/** One expression in both dialects. A plain string is the same in both. */
export const term = (ours, theirs = ours) => ({ ours, theirs });

/** A template that is the same in both dialects, around terms and lists of terms that may not be. */
export function both(strings, ...parts) {
  const side = (name) =>
    String.raw(
      strings,
      ...parts.map((part) =>
        [part]
          .flat()
          .map((each) => each[name] ?? each)
          .join(", "),
      ),
    );
  return term(side("ours"), side("theirs"));
}

/** Changes only DuckDB's side. */
export const inDuckDb = ({ ours, theirs }, change) => term(ours, change(theirs));
const finite = (inner) => inDuckDb(inner, (sql) => `finite(${sql})`);
const unquoted = (text) => inDuckDb(text, (sql) => `unquote(${sql})`);
const duckTypes = { number: "DOUBLE", text: "VARCHAR", boolean: "BOOLEAN" };
const curves = ["LOG10", "LOG2", "SIN", "COS", "TAN", "ASIN", "ACOS", "ATAN", "RADIANS", "DEGREES"];
const comparisons = ["=", "!=", "<>", "<", "<=", ">", ">="];

/**
 * Writes random expressions. Those of `number`, `text` and `boolean` have that type or are NULL, and both engines must
 * agree on them to the last bit, since one bit can turn a comparison.
 */
export class Expressions {
  constructor(dice, originMs) {
    this.dice = dice;
    this.originMs = originMs;
  }

  field(name, type) {
    const written = randomCase(this.dice, name);
    return term(
      name.includes(" ") || this.dice.chance(0.1) ? `"${written}"` : written,
      `"${name}:${type === "number" ? "numeric" : type}"`,
    );
  }

  mixed() {
    return this.field(this.dice.pick(dirtyFields), "any");
  }

  constant(type) {
    const { dice } = this;
    if (dice.chance(0.04)) return term(dice.pick(["NULL", "never_seen"]), `NULL::${duckTypes[type]}`);
    if (type === "text") return term(quote(dice.pick(texts)));
    if (type === "boolean") return term(dice.pick(["TRUE", "false"]));
    return inDuckDb(term(String(dice.pick([0, 1, 2, 3, -1, 0.5, -2.25, 10, 0.1]))), (sql) => `(${sql})::DOUBLE`);
  }

  /** For an operator that needs this type: it may well have another, which DuckDB sees as NULL. */
  operand(type, depth) {
    const { dice } = this;
    if (dice.chance(0.35)) return this.field(dice.pick(fields[type].dirty), type);
    if (dice.chance(0.97)) return this[type](depth);
    if (type === "number") return unquoted(this.text(0));
    return term(this[type === "text" ? "number" : "text"](0).ours, `NULL::${duckTypes[type]}`);
  }

  /** `write` compares an operand with `others`, which have this type. An operand that is a number unquotes texts. */
  compared(type, depth, others, write) {
    if (type !== "text") return write(this.operand(type, depth), others);
    if (this.dice.chance(0.6)) return write(this.text(depth), others);
    const { ours, theirs: box } = this.mixed();
    const [asText, asNumber] = [
      write(term(ours, `${box}.t`), others),
      write(term(ours, `${box}.n`), others.map(unquoted)),
    ];
    return term(asText.ours, `(CASE WHEN ${box}.n IS NULL THEN ${asText.theirs} ELSE ${asNumber.theirs} END)`);
  }

  /** LEAST or GREATEST of mixed types, which looks only at the first type that is present. */
  extreme() {
    const name = this.dice.pick(["LEAST", "GREATEST"]);
    const operands = this.dice.several(1, 3, () => this.field(this.dice.pick([...dirtyFields, "site"]), "any"));
    const of = (part) => `${name}(${operands.map(({ theirs }) => `promote(${theirs}).${part}`)})`;
    const theirs = `coalesce(numbered(${of("n")}), worded(${of("t")}), box(NULL::DOUBLE, NULL::VARCHAR, ${of("b")}))`;
    return term(both`${name}(${operands})`.ours, theirs);
  }

  /** A leaf, or one of the forms that every type has, or one of `forms`. */
  ofType(type, depth, ...forms) {
    const { dice } = this;
    if (depth <= 0) return dice.chance(0.6) ? this.field(dice.pick(fields[type].clean), type) : this.constant(type);
    if (dice.chance(0.75)) return dice.either(...forms);
    const same = () => this[type](depth - 1);
    const otherwise = () => (dice.chance(0.7) ? both`ELSE ${same()}` : "");
    const condition = () => this.operand("boolean", depth - 1);
    const [subject, candidate] = [this.operand("number", depth - 1), () => this.constant("number")];
    return dice.either(
      () =>
        both`${dice.pick(type === "text" ? ["COALESCE"] : ["COALESCE", "LEAST", "greatest"])}(${dice.several(1, 3, same)})`,
      () => {
        const kept = same();
        if (type !== "text") return both`NULLIF(${kept}, ${this.operand(type, depth - 1)})`;
        const { ours, theirs: box } = this.mixed();
        const equal = `coalesce(${kept.theirs} = ${box}.t, unquote(${kept.theirs}) = ${box}.n, false)`;
        return term(`NULLIF(${kept.ours}, ${ours})`, `CASE WHEN NOT ${equal} THEN ${kept.theirs} END`);
      },
      () => both`CASE WHEN ${condition()} THEN ${same()} WHEN ${condition()} THEN ${same()} ${otherwise()} END`,
      () =>
        both`CASE ${subject} WHEN ${candidate()} THEN ${same()} WHEN ${candidate()} THEN ${same()} ${otherwise()} END`,
    );
  }

  number(depth) {
    const { dice } = this;
    const x = () => this.operand("number", depth - 1);
    const operator = () => dice.pick(["+", "-", "*", "/", "%"]);
    return this.ofType(
      "number",
      depth,
      () => finite(both`(${x()} ${operator()} ${x()})`),
      () => finite(both`(${x()} ${dice.pick(["+", "-", "*"])} ${x()} ${operator()} ${x()})`),
      () => both`(- ${x()})`,
      () => both`${dice.pick(["ABS", "floor", "CEIL", "Round"])}(${x()})`,
      () => inDuckDb(both`${dice.pick(["SIGN", "trunc", "ceiling"])}(${x()})`, (sql) => `${sql}::DOUBLE`),
      () => finite(both`MOD(${x()}, ${x()})`),
      () => both`ROUND(${x()}, ${dice.integer(-1, 2)})`,
      () => inDuckDb(both`SQRT(${x()})`, (sql) => `finite(try(${sql}))`),
      () => inDuckDb(both`LENGTH(${this.operand("text", depth - 1)})`, (sql) => `${sql}::DOUBLE`),
      () => this.cast("DOUBLE", (column) => `try_cast(${column} AS DOUBLE)`),
      () => this.cast("INTEGER", (column) => `try_cast(${column} AS BIGINT)::DOUBLE`),
      () => term(`(time - ${this.originMs})`),
    );
  }

  /** Libraries round these differently, so they are compared only as they are, with a tolerance. */
  approximate(depth) {
    const x = () => this.operand("number", depth);
    const degrees = () => this.field(this.dice.pick(["temp", "gps.lat", "end"]), "number");
    return this.dice.either(
      () => inDuckDb(both`LN(${x()})`, (sql) => `finite(try(${sql}))`),
      () => inDuckDb(both`${this.#inTurn(curves)}(${x()})`, (sql) => `finite(try(${sql}))`),
      () => inDuckDb(both`${this.#inTurn(curves)}(${degrees()} / 40)`, (sql) => `finite(try(${sql}))`),
      () => inDuckDb(both`${this.#inTurn(curves)}(${degrees()} / 40)`, (sql) => `finite(try(${sql}))`),
      () => both`(ATAN2(${degrees()}, ${degrees()}) / PI())`,
      () => finite(both`EXP(${x()} % 5)`),
      () => finite(both`POWER(${degrees()}, ${this.constant("number")})`),
      () => {
        // By the chord between two unit vectors, which is not how the engine does it.
        const [from, to] = [both`${degrees()}, ${degrees()}`, both`${degrees()}, ${degrees()}`];
        const squares = [1, 2, 3].map((axis) => `(globe(${from.theirs})[${axis}] - globe(${to.theirs})[${axis}]) ** 2`);
        return term(`DISTANCE_KM(${from.ours}, ${to.ours})`, `2 * 6371.0088 * asin(sqrt(${squares.join(" + ")}) / 2)`);
      },
    );
  }

  /** Chance alone would leave some of a long list untried. */
  #inTurn(names) {
    this.turn = (this.turn ?? this.dice.integer(0, names.length)) + 1;
    return names[this.turn % names.length];
  }

  text(depth) {
    const { dice } = this;
    const x = () => this.operand("text", depth - 1);
    const spelled = () => inDuckDb(this.field("count", "number"), (column) => `spell(${column})`);
    return this.ofType(
      "text",
      depth,
      () => both`${dice.pick(["LOWER", "upper"])}(${x()})`,
      () => both`${dice.pick(["TRIM", "ltrim", "RTRIM"])}(${dice.several(1, 2, x)})`,
      () => both`REPLACE(${x()}, ${dice.pick(["'a'", "'o'", x()])}, ${x()})`,
      () => both`SPLIT_PART(${x()}, ${dice.pick(["'o'", "'b'", "''", x()])}, ${dice.integer(-2, 3)})`,
      () => both`(${this.text(depth - 1)} || ${dice.either(spelled, () => this.text(depth - 1))})`,
      () => both`SUBSTR(${x()}, ${dice.several(1, 2, () => dice.integer(-3, 4))})`,
      () =>
        both`CONCAT(${dice.several(1, 3, () =>
          dice.either(
            spelled,
            () => this.text(depth - 1),
            () => term("source"),
          ),
        )})`,
      () => this.cast("TEXT", (column, type) => (type === "number" ? `spell(${column})` : `${column}::VARCHAR`)),
    );
  }

  boolean(depth) {
    const { dice } = this;
    const x = () => this.operand("boolean", depth - 1);
    const type = dice.pick(["number", "number", "text", "boolean"]);
    const other = () => this[type](depth - 1);
    const compared = (others, write) => this.compared(type, depth - 1, others, write);
    const not = dice.pick(["", "NOT"]);
    const compare = dice.pick(comparisons);
    const pattern = () =>
      term(quote(dice.several(0, 4, () => dice.pick(["%", "%", "_", "a", "b", "o", "!%", "!_", "."])).join("")));
    return this.ofType(
      "boolean",
      depth,
      () => compared([other()], (left, [right]) => both`(${left} ${compare} ${right})`),
      () => compared([other()], (right, [left]) => both`(${left} ${compare} ${right})`),
      () => both`(${not} ${x()} ${dice.pick(["AND", "or"])} ${x()} ${dice.pick(["and", "OR"])} ${x()})`,
      () => both`(NOT ${this.operand("number", depth - 1)} ${compare} ${this.number(0)} OR ${x()})`,
      () =>
        compared([other(), other()], (subject, [low, high]) => both`(${subject} ${not} BETWEEN ${low} AND ${high})`),
      () =>
        compared(
          dice.several(1, 4, dice.pick([other, () => this.constant(type)])),
          (subject, members) => both`(${subject} ${not} IN (${members}))`,
        ),
      () => both`(${dice.either(other, () => this.mixed())} IS ${not} NULL)`,
      () => both`(${this.operand("text", depth - 1)} ${not} LIKE ${pattern()} ${dice.pick(["", "ESCAPE '!'"])})`,
      () => both`(${this.operand("text", depth - 1)} LIKE ${this.operand("text", 0)})`,
      () => both`(${this.operand("text", depth - 1)} ${not} ILIKE ${dice.pick(["'A%'", "'%B'", "'É'", pattern()])})`,
      () => both`(${x()} IS ${not} ${dice.pick(["TRUE", "FALSE"])})`,
      () => both`(${other()} IS ${not} DISTINCT FROM ${other()})`,
      () => {
        const pieces = dice.several(0, 3, () => dice.pick(["a", "b", "o", ".", ".*", ".+", "%", "_", "\\."]));
        const [site, regex] = [this.field("site", "text"), `${dice.pick(["", "^"])}${pieces.join("")}`];
        const source = quote(regex + dice.pick(["", "$", "|lo$", ...(regex ? ["(b|s)"] : [])]));
        return term(`(${site.ours} ~ ${source})`, `regexp_matches(${site.theirs}, ${source})`);
      },
      () => this.cast("BOOLEAN", (column) => `try_cast(${column} AS BOOLEAN)`),
      () => this.builtInComparison(compare),
      () => {
        const [left, right] = [dice.pick(dirtyFields), dice.pick(dirtyFields)];
        const byType = Object.keys(duckTypes).map((each) => `"${left}:${each}" ${compare} "${right}:${each}"`);
        const asNumbers = `"${left}:numeric" ${compare} "${right}:numeric"`;
        return term(`("${left}" ${compare} "${right}")`, `coalesce(${byType}, ${asNumbers})`);
      },
    );
  }

  builtInComparison(compare) {
    const timeMs = this.originMs + this.dice.integer(0, 47) * 2500;
    return this.dice.either(
      () => term(`(Time ${compare} '${new Date(timeMs).toISOString()}')`, `(time ${compare} ${timeMs})`),
      () => term(`(SOURCE ${compare} 7)`, `(source ${compare} '7')`),
      () => term("(source IN (12, 's1'))", "(source IN ('12', 's1'))"),
      () => term(`(source ${compare} ${quote(this.dice.pick(sources))})`),
    );
  }

  cast(typeName, convert) {
    const name = this.dice.pick(dirtyFields);
    const byType = Object.keys(duckTypes).map((type) => convert(`"${name}:${type}"`, type));
    const ours = this.dice.pick([`CAST("${name}" AS ${typeName})`, `"${name}"::${typeName}`]);
    return term(ours, `coalesce(${byType})`);
  }

  /** Of any type, or of mixed types. */
  anything(depth) {
    const type = this.dice.pick(["number", "number", "text", "boolean", "mixed"]);
    return { ...(type === "mixed" && this.dice.chance(0.3) ? this.extreme() : this[type](depth)), type };
  }
}
