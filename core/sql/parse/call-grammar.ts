import { EmbeddedActionsParser, type IParserErrorMessageProvider, type IToken, type ParserMethod } from "chevrotain";
import { limits } from "../../protocol/limits.ts";
import { SqlError } from "../error.ts";
import type { WrittenCall, WrittenType } from "./calls/written-call.ts";
import { childrenOf, type Expression } from "./expression.ts";
import { unquote, type Vocabulary } from "./lexer.ts";
import { call, literal } from "./nodes.ts";
import { resolveCall } from "./resolve-call.ts";
import type { Ordering } from "./statement.ts";
import { windowFunctionAdvice } from "./unsupported.ts";

export type Rule = ParserMethod<[], Expression>;

/** Each says only what was expected; `parse` adds what was found. */
const expectations: IParserErrorMessageProvider = {
  buildMismatchTokenMessage: ({ expected }) => expected.LABEL!,
  buildNoViableAltMessage: ({ customUserDescription }) => customUserDescription ?? "something else",
  buildEarlyExitMessage: ({ customUserDescription }) => customUserDescription ?? "something else",
  buildNotAllInputParsedMessage: () => "the end",
};

/**
 * Calls and their parts, and what all the grammars that extend this share. Chevrotain runs each rule once with dummy
 * tokens to learn the grammar, so whatever looks inside a token or a result stands in an ACTION or a GATE, which that
 * run skips.
 */
export abstract class CallGrammar extends EmbeddedActionsParser {
  protected readonly kinds: Vocabulary;
  protected readonly words: Vocabulary["keywords"];
  abstract readonly expression: Rule;
  #depth = 0;

  constructor(vocabulary: Vocabulary) {
    super(vocabulary.all, { maxLookahead: 1, errorMessageProvider: expectations });
    this.kinds = vocabulary;
    this.words = vocabulary.keywords;
  }

  protected readonly called = this.RULE("called", (name: IToken): Expression => {
    const written: WrittenCall = { name: name?.image, offset: name?.startOffset, operands: [] };
    this.CONSUME(this.kinds.open);
    this.OPTION({
      GATE: () => /^extract$/i.test(written.name) && this.LA(2).tokenType === this.words.FROM,
      DEF: () => {
        const part = this.OR([
          { ALT: () => this.CONSUME(this.kinds.name) },
          { ALT: () => this.CONSUME(this.kinds.text) },
        ]);
        this.CONSUME(this.words.FROM);
        this.ACTION(() => written.operands.push(literal(unquote(part), part.startOffset)));
      },
    });
    written.distinct = this.OPTION1(() => this.CONSUME(this.words.DISTINCT)) !== undefined;
    written.star = this.OPTION2(() => this.CONSUME(this.kinds.star)) !== undefined;
    this.OPTION3({
      GATE: () => !written.star,
      DEF: () => this.commaList("a value", () => written.operands.push(this.SUBRULE(this.expression))),
    });
    written.castTo = this.OPTION4(() => {
      this.CONSUME(this.words.AS);
      return this.SUBRULE(this.type);
    });
    this.CONSUME(this.kinds.close);
    written.within = this.OPTION5({
      GATE: () => this.isAt("WITHIN", "GROUP", "("),
      DEF: () => this.SUBRULE(this.within),
    });
    written.filter = this.OPTION6(() => this.SUBRULE(this.filter));
    const over = this.OPTION7({
      GATE: () => this.isAt("OVER", "("),
      DEF: () => this.SUBRULE(this.over, { ARGS: [written] }),
    });
    return this.ACTION(() => over ?? resolveCall(written));
  });

  /** Only LAG takes an OVER, and only one that says what LAG does by itself. */
  private readonly over = this.RULE("over", (written: WrittenCall): Expression => {
    const { startOffset } = this.CONSUME(this.words.OVER);
    const require = (holds: () => boolean) =>
      this.ACTION(() => {
        if (!holds()) throw new SqlError("sql_unsupported", windowFunctionAdvice(written.name), startOffset);
      });
    require(() => /^lag$/i.test(written.name));
    this.CONSUME(this.kinds.open);
    const keys = this.OPTION(() => this.SUBRULE(this.partitionBy)) ?? [];
    require(() => this.isAt("ORDER"));
    const orderBy = this.SUBRULE(this.orderBy);
    require(() => orderBy.length === 1 && !orderBy[0]!.descending && this.isAt(")"));
    this.CONSUME(this.kinds.close);
    return this.ACTION(() => {
      const [column, count = literal(1, startOffset)] = childrenOf(resolveCall(written));
      return call("LAG OVER", [column!, count, orderBy[0]!.expression, ...keys], written.offset);
    });
  });

  protected readonly type = this.RULE("type", (): WrittenType => {
    const { image, startOffset } = this.CONSUME(this.kinds.word);
    this.OPTION({ GATE: () => /^double$/i.test(image), DEF: () => this.CONSUME(this.words.PRECISION) });
    const scale = this.OPTION1(() => {
      this.CONSUME(this.kinds.open);
      this.CONSUME(this.kinds.number);
      const digits = this.OPTION2(() => {
        this.CONSUME(this.kinds.comma);
        return this.CONSUME1(this.kinds.number);
      });
      this.CONSUME(this.kinds.close);
      return Number(digits?.image ?? 0);
    });
    this.OPTION3({
      GATE: () => this.isAt("WITH", "TIME") || this.isAt("WITHOUT", "TIME"),
      DEF: () => {
        this.CONSUME(this.kinds.plainName);
        this.CONSUME(this.words.TIME);
        this.CONSUME(this.words.ZONE);
      },
    });
    return { name: image, offset: startOffset, scale };
  });

  private readonly within = this.RULE("within", (): Ordering => {
    this.CONSUME(this.words.WITHIN);
    this.CONSUME(this.words.GROUP);
    this.CONSUME(this.kinds.open);
    this.CONSUME(this.words.ORDER);
    this.CONSUME(this.words.BY);
    const ordering = this.SUBRULE(this.ordering);
    this.CONSUME(this.kinds.close);
    return ordering;
  });

  private readonly ordering = this.RULE("ordering", (): Ordering => {
    const expression = this.SUBRULE(this.expression);
    const direction = this.OPTION(() =>
      this.OR([{ ALT: () => this.CONSUME(this.words.ASC) }, { ALT: () => this.CONSUME(this.words.DESC) }]),
    );
    const place = this.OPTION1(() => {
      this.CONSUME(this.words.NULLS);
      const places = [{ ALT: () => this.CONSUME(this.words.FIRST) }, { ALT: () => this.CONSUME(this.words.LAST) }];
      return this.OR1({ DEF: places, ERR_MSG: "FIRST or LAST" });
    });
    const descending = direction?.tokenType === this.words.DESC;
    return { expression, descending, nullsFirst: place?.tokenType === this.words.FIRST };
  });

  private readonly filter: Rule = this.RULE("filter", () => {
    this.CONSUME(this.words.FILTER);
    this.CONSUME(this.kinds.open);
    this.CONSUME(this.words.WHERE);
    const condition = this.SUBRULE(this.expression);
    this.CONSUME(this.kinds.close);
    return condition;
  });

  protected readonly partitionBy = this.RULE("partitionBy", (): Expression[] => {
    this.CONSUME(this.words.PARTITION);
    this.CONSUME(this.words.BY);
    return this.SUBRULE(this.values);
  });

  protected readonly values = this.RULE("values", (): Expression[] => {
    const values: Expression[] = [];
    this.commaList("a value", () => values.push(this.SUBRULE(this.expression)));
    return values;
  });

  protected readonly orderBy = this.RULE("orderBy", (): Ordering[] => {
    const orderings: Ordering[] = [];
    this.CONSUME(this.words.ORDER);
    this.CONSUME(this.words.BY);
    this.commaList("a value", () => orderings.push(this.SUBRULE(this.ordering)));
    return orderings;
  });

  /** A rule may call this only once, since Chevrotain needs a distinct method for each repetition in a rule. */
  protected commaList(expected: string, item: () => void): void {
    this.AT_LEAST_ONE_SEP({ SEP: this.kinds.comma, DEF: item, ERR_MSG: expected });
  }

  /** Whether the next tokens are these, which are in upper case. */
  protected isAt(...images: string[]): boolean {
    return images.every((image, index) => this.LA(index + 1).image.toUpperCase() === image);
  }

  /** All recursion passes through here, which bounds the stack of the parser and of whatever walks its trees. */
  protected nested(parse: () => Expression): Expression {
    if (this.#depth > limits.sqlNestingMax) {
      const message = `Expressions nest at most ${limits.sqlNestingMax} deep.`;
      throw new SqlError("sql_limit", message, this.LA(0).startOffset);
    }
    this.#depth++;
    try {
      return parse();
    } finally {
      this.#depth--;
    }
  }
}
