import type { IToken } from "chevrotain";
import { calendarUnitAdvice, parseDuration } from "../../protocol/time.ts";
import { excerpt, invalid, SqlError } from "../error.ts";
import { FromGrammar } from "./from-grammar.ts";
import { unquote, type Vocabulary } from "./lexer.ts";
import type { Clause, Duration, Ordering, SelectItem, Star, Statement } from "./statement.ts";

/** Takes the clauses after FROM in any order, so that a misplaced one can be named instead of merely unexpected. */
export class QueryGrammar extends FromGrammar {
  constructor(vocabulary: Vocabulary) {
    super(vocabulary);
    this.performSelfAnalysis();
  }

  /** The SELECTs of a UNION ALL, or just one. */
  readonly query = this.RULE("query", (sql: string): Statement[] => {
    const statements = [this.SUBRULE(this.statement, { ARGS: [sql] })];
    this.MANY(() => {
      const unionOffset = this.CONSUME(this.words.UNION).startOffset;
      this.CONSUME(this.words.ALL);
      statements.push({ ...this.SUBRULE1(this.statement, { ARGS: [sql] }), unionOffset });
    });
    this.OPTION(() => this.CONSUME(this.kinds.semicolon));
    return statements;
  });

  private readonly statement = this.RULE("statement", (sql: string): Statement => {
    const items: SelectItem[] = [];
    const stars: Star[] = [];
    const star = () => {
      stars.push({ position: items.length, offset: this.CONSUME(this.kinds.star).startOffset });
    };
    const qualifiedStar = () => {
      const token = this.CONSUME(this.kinds.qualifiedStar);
      stars.push({ qualifier: unquote(token).slice(0, -2), position: items.length, offset: token.startOffset });
    };
    const item = () => {
      items.push(this.SUBRULE(this.selectItem, { ARGS: [sql] }));
    };
    this.CONSUME(this.words.SELECT);
    this.commaList("a value or *", () =>
      this.OR({ DEF: [{ ALT: star }, { ALT: qualifiedStar }, { ALT: item }], ERR_MSG: "a value or *" }),
    );
    this.CONSUME(this.words.FROM);
    const from = this.SUBRULE(this.table);
    const statement: Statement = {
      stars,
      items,
      from,
      joins: [],
      conjuncts: [],
      groupBy: [],
      orderBy: [],
      clauses: [],
    };
    this.MANY(() => statement.joins.push(this.SUBRULE(this.join, { ARGS: [sql] })));
    this.MANY1(() => this.SUBRULE(this.clause, { ARGS: [sql, statement] }));
    return statement;
  });

  private readonly selectItem = this.RULE("selectItem", (sql: string): SelectItem => {
    const first = this.ACTION(() => this.LA(1));
    const expression = this.SUBRULE(this.expression);
    const last = this.ACTION(() => this.LA(0));
    const afterAs = () => {
      this.CONSUME(this.words.AS);
      return this.CONSUME(this.kinds.word);
    };
    const alias = this.OPTION(() => this.OR([{ ALT: afterAs }, { ALT: () => this.CONSUME(this.kinds.plainName) }]));
    return this.ACTION(() => {
      const bare = !alias && first === last && expression.kind === "reference";
      const named = bare ? first : alias;
      const name = named ? unquote(named) : sql.slice(first.startOffset, last.endOffset! + 1);
      return { expression, name, bare, offset: (alias ?? first).startOffset };
    });
  });

  private readonly clause = this.RULE("clause", (sql: string, statement: Statement): void => {
    const keyword = this.ACTION(() => this.LA(1));
    const clause = (name: Clause, parse: () => Partial<Statement>) => ({ ALT: () => ({ name, parts: parse() }) });
    const parsed = this.OR([
      clause("WHERE", () => {
        this.CONSUME(this.words.WHERE);
        const where = this.SUBRULE(this.expression);
        return { where, conjuncts: this.ACTION(() => this.conjunctsOf(where, sql)) };
      }),
      clause("GROUP BY", () => ({ groupBy: this.SUBRULE(this.groupBy) })),
      clause("WINDOW", () => ({ window: this.SUBRULE(this.window) })),
      clause("HAVING", () => {
        this.CONSUME(this.words.HAVING);
        return { having: this.SUBRULE1(this.expression) };
      }),
      clause("ORDER BY", () => ({ orderBy: this.SUBRULE(this.orderBy) })),
      clause("LIMIT", () => {
        this.CONSUME(this.words.LIMIT);
        const count = this.CONSUME(this.kinds.number, { ERR_MSG: "a whole number" });
        return { limit: this.ACTION(() => readLimit(count)) };
      }),
    ]);
    this.ACTION(() => {
      Object.assign(statement, parsed.parts);
      statement.clauses.push({ name: parsed.name, offset: keyword.startOffset });
    });
  });

  private readonly groupBy = this.RULE("groupBy", () => {
    const keys: Statement["groupBy"] = [];
    this.CONSUME(this.words.GROUP);
    this.CONSUME(this.words.BY);
    this.commaList("a value", () => keys.push(this.SUBRULE(this.expression)));
    return keys;
  });

  private readonly window = this.RULE("window", (): Statement["window"] => {
    this.CONSUME(this.words.WINDOW);
    const length = this.CONSUME(this.kinds.duration);
    const every = this.OPTION(() => {
      this.CONSUME(this.words.EVERY);
      return this.CONSUME1(this.kinds.duration);
    });
    return this.ACTION(() => ({ length: readDuration(length), every: readDuration(every ?? length) }));
  });

  private readonly orderBy = this.RULE("orderBy", () => {
    const orderings: Ordering[] = [];
    this.CONSUME(this.words.ORDER);
    this.CONSUME(this.words.BY);
    this.commaList("a value", () => {
      const expression = this.SUBRULE(this.expression);
      const direction = this.OPTION(() =>
        this.OR([{ ALT: () => this.CONSUME(this.words.ASC) }, { ALT: () => this.CONSUME(this.words.DESC) }]),
      );
      const nullsFirst = this.OPTION1(() => {
        this.CONSUME(this.words.NULLS);
        const place = this.CONSUME(this.kinds.plainName, { ERR_MSG: "FIRST or LAST" });
        return this.ACTION(() => readNullsFirst(place));
      });
      orderings.push({
        expression,
        descending: direction?.tokenType === this.words.DESC,
        nullsFirst: nullsFirst === true,
      });
    });
    return orderings;
  });
}

function readDuration({ image, startOffset: offset }: IToken): Duration {
  const ms = parseDuration(image.toLowerCase());
  if (ms) return { ms, unit: "clock", text: image, offset };
  const advice = calendarUnitAdvice(image) ?? "Write one such as 500ms, 30s, 5m, 1h or 1d.";
  throw invalid(`${excerpt(image)} is not a duration of 1ms or more. ${advice}`, offset);
}

function readLimit({ image, startOffset }: IToken): number {
  if (Number.isInteger(Number(image))) return Number(image);
  throw invalid("LIMIT takes a whole number.", startOffset);
}

function readNullsFirst({ image, startOffset }: IToken): boolean {
  if (/^(first|last)$/i.test(image)) return image.toUpperCase() === "FIRST";
  throw new SqlError("sql_syntax", `Expected FIRST or LAST, found ${excerpt(image)}.`, startOffset);
}
