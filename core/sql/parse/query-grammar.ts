import type { IToken } from "chevrotain";
import { parseIsoTime } from "../../formats/time/iso.ts";
import { excerpt, invalid, SqlError } from "../error.ts";
import { readDuration } from "./durations.ts";
import { FromGrammar } from "./from-grammar.ts";
import { unquote, type Vocabulary } from "./lexer.ts";
import { numeral } from "./nodes.ts";
import type { Clause, Duration, Fill, Ordering, SelectItem, Star, Statement } from "./statement.ts";
import { readZone } from "./zone-name.ts";

const fills = "NULL, PREVIOUS, LINEAR or a number";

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
      clause("FILL", () => ({ fill: this.SUBRULE(this.fill) })),
      clause("TIME ZONE", () => {
        this.CONSUME(this.words.TIME);
        this.CONSUME(this.words.ZONE);
        const zone = this.CONSUME(this.kinds.text, { ERR_MSG: "a zone in quotes, such as 'Europe/Oslo'" });
        const offset = zone.startOffset;
        return { timeZone: this.ACTION(() => ({ name: readZone(unquote(zone), offset), offset })) };
      }),
      clause("MAX GAP", () => {
        this.CONSUME(this.words.MAX);
        this.CONSUME(this.words.GAP);
        const gap = this.CONSUME(this.kinds.duration);
        return { maxGap: this.ACTION(() => readMaxGap(gap)) };
      }),
      clause("NOW", () => {
        this.CONSUME(this.words.NOW);
        const time = this.CONSUME1(this.kinds.text);
        return { now: this.ACTION(() => readNow(time)) };
      }),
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
    return this.ACTION(() => ({ length: durationOf(length), every: durationOf(every ?? length) }));
  });

  private readonly fill = this.RULE("fill", (): Statement["fill"] => {
    const offset = this.CONSUME(this.words.FILL).startOffset;
    const named = () => {
      const word = this.CONSUME(this.kinds.word);
      return this.ACTION(() => readFill(word));
    };
    const number = () => {
      const sign = this.OPTION(() => this.CONSUME(this.kinds.sign));
      const { image, startOffset } = this.CONSUME(this.kinds.number);
      return this.ACTION(() => numeral((sign?.image ?? "") + image, startOffset).value as number);
    };
    return { with: this.OR<Fill>({ DEF: [{ ALT: named }, { ALT: number }], ERR_MSG: fills }), offset };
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

const durationOf = ({ image, startOffset }: IToken) => readDuration(image, startOffset);

function readMaxGap(token: IToken): Duration {
  const gap = durationOf(token);
  if (gap.unit !== "month" && !/\dM/.test(gap.text)) return gap;
  throw invalid("MAX GAP is a fixed length. Write 1m for a minute, or days, such as 30d.", gap.offset);
}

function readNow(token: IToken): number {
  const nowMs = parseIsoTime(unquote(token));
  if (nowMs !== undefined) return nowMs;
  throw invalid("NOW takes an ISO 8601 time, such as '2026-01-31T12:00:00Z'.", token.startOffset);
}

function readFill({ image, startOffset }: IToken): Fill {
  const word = image.toLowerCase();
  if (word === "null" || word === "previous" || word === "linear") return word;
  throw new SqlError("sql_syntax", `Expected ${fills}, found "${excerpt(image)}".`, startOffset);
}

function readLimit({ image, startOffset }: IToken): number {
  if (Number.isInteger(Number(image))) return Number(image);
  throw invalid("LIMIT takes a whole number.", startOffset);
}

function readNullsFirst({ image, startOffset }: IToken): boolean {
  if (/^(first|last)$/i.test(image)) return image.toUpperCase() === "FIRST";
  throw new SqlError("sql_syntax", `Expected FIRST or LAST, found ${excerpt(image)}.`, startOffset);
}
