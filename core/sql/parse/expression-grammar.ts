import { EmbeddedActionsParser, type IParserErrorMessageProvider, type ParserMethod, type TokenType } from "chevrotain";
import { limits } from "../../protocol/limits.ts";
import { SqlError } from "../error.ts";
import type { ChainOperator, Expression } from "./expression.ts";
import { unquote, type Vocabulary } from "./lexer.ts";
import { call, chain, literal, numeral, reference, signed } from "./nodes.ts";
import { resolveCall, type WrittenCall } from "./resolve-call.ts";

type Rule = ParserMethod<[], Expression>;

/** Each says only what was expected; `parse` adds what was found. */
const expectations: IParserErrorMessageProvider = {
  buildMismatchTokenMessage: ({ expected }) => expected.LABEL!,
  buildNoViableAltMessage: ({ customUserDescription }) => customUserDescription ?? "something else",
  buildEarlyExitMessage: ({ customUserDescription }) => customUserDescription ?? "something else",
  buildNotAllInputParsedMessage: () => "the end",
};

const comparisonSpellings: Record<string, string> = { "!=": "<>", "==": "=" };

/**
 * Expressions, from the loosest operator to the tightest. Chevrotain runs each rule once with dummy tokens to learn
 * the grammar, so whatever looks inside a token or a result stands in an ACTION, which that run skips.
 */
export class ExpressionGrammar extends EmbeddedActionsParser {
  protected readonly kinds: Vocabulary;
  protected readonly words: Vocabulary["keywords"];
  /** Where each whole expression and each operand of AND starts and ends, brackets left out. */
  protected readonly extents = new WeakMap<Expression, [start: number, end: number]>();
  #depth = 0;

  constructor(vocabulary: Vocabulary) {
    super(vocabulary.all, { maxLookahead: 1, errorMessageProvider: expectations });
    this.kinds = vocabulary;
    this.words = vocabulary.keywords;
  }

  readonly expression: Rule = this.RULE("expression", () =>
    this.#measured(() => this.#nested(() => this.#chain(this.words.OR, this.conjunction))),
  );

  private readonly conjunction: Rule = this.RULE("conjunction", () => this.#chain(this.words.AND, this.negation));

  private readonly negation: Rule = this.RULE("negation", () => {
    const negated = () => {
      const { startOffset } = this.CONSUME(this.words.NOT);
      const operand = this.#nested(() => this.SUBRULE(this.negation));
      return this.ACTION(() => call("NOT", [operand], startOffset));
    };
    return this.#measured(() =>
      this.OR({ DEF: [{ ALT: negated }, { ALT: () => this.SUBRULE(this.nullTest) }], ERR_MSG: "a value" }),
    );
  });

  private readonly nullTest: Rule = this.RULE("nullTest", () => {
    const operand = this.SUBRULE(this.comparison);
    const test = this.OPTION(() => {
      this.CONSUME(this.words.IS);
      const not = this.OPTION1(() => this.CONSUME(this.words.NOT));
      this.CONSUME(this.words.NULL);
      return this.ACTION(() => predicate("IS NULL", [operand], not !== undefined));
    });
    return test ?? operand;
  });

  private readonly comparison: Rule = this.RULE("comparison", () => {
    const left = this.SUBRULE(this.membership);
    const test = this.OPTION(() => {
      const { image } = this.CONSUME(this.kinds.comparison);
      const right = this.SUBRULE1(this.membership);
      return this.ACTION(() => call(comparisonSpellings[image] ?? image, [left, right], left.offset));
    });
    return test ?? left;
  });

  private readonly membership: Rule = this.RULE("membership", () => {
    const operands = [this.SUBRULE(this.sum)];
    const among = () => {
      this.CONSUME(this.words.IN);
      this.CONSUME(this.kinds.open);
      this.commaList("a value", () => operands.push(this.SUBRULE(this.expression)));
      this.CONSUME(this.kinds.close);
      return "IN";
    };
    const between = () => {
      this.CONSUME(this.words.BETWEEN);
      operands.push(this.SUBRULE1(this.sum));
      this.CONSUME(this.words.AND);
      operands.push(this.SUBRULE2(this.sum));
      return "BETWEEN";
    };
    const like = () => {
      this.CONSUME(this.words.LIKE);
      operands.push(this.SUBRULE3(this.sum));
      this.OPTION2(() => {
        this.CONSUME(this.words.ESCAPE);
        operands.push(this.#text());
      });
      return "LIKE";
    };
    const test = this.OPTION(() => {
      const not = this.OPTION1(() => this.CONSUME(this.words.NOT));
      const name = this.OR({ DEF: [{ ALT: among }, { ALT: between }, { ALT: like }], ERR_MSG: "IN, BETWEEN or LIKE" });
      return this.ACTION(() => predicate(name, operands, not !== undefined));
    });
    return test ?? operands[0]!;
  });

  private readonly sum: Rule = this.RULE("sum", () => this.#chain(this.kinds.sign, this.product));

  private readonly product: Rule = this.RULE("product", () => this.#chain(this.kinds.product, this.factor));

  private readonly factor: Rule = this.RULE("factor", () => {
    const withSign = () => {
      const { image, startOffset } = this.CONSUME(this.kinds.sign);
      const operand = this.#nested(() => this.SUBRULE(this.factor));
      return this.ACTION(() => signed(image, operand, startOffset));
    };
    const bracketed = () => {
      this.CONSUME(this.kinds.open);
      const inner = this.SUBRULE(this.expression);
      this.CONSUME(this.kinds.close);
      return inner;
    };
    const number = () => {
      const { image, startOffset } = this.CONSUME(this.kinds.number);
      return this.ACTION(() => numeral(image, startOffset));
    };
    return this.OR({
      DEF: [
        { ALT: () => this.SUBRULE(this.named) },
        { ALT: number },
        { ALT: () => this.#text() },
        { ALT: () => literal(null, this.CONSUME(this.words.NULL).startOffset) },
        { ALT: () => literal(true, this.CONSUME(this.words.TRUE).startOffset) },
        { ALT: () => literal(false, this.CONSUME(this.words.FALSE).startOffset) },
        { ALT: () => this.SUBRULE(this.choice) },
        { ALT: withSign },
        { ALT: bracketed },
      ],
      ERR_MSG: "a value",
    });
  });

  /** A field, or a function if a bracket follows. */
  private readonly named: Rule = this.RULE("named", () => {
    const token = this.CONSUME(this.kinds.name);
    const called = this.OPTION(() => {
      const written: WrittenCall = { name: token.image, offset: token.startOffset, operands: [] };
      this.CONSUME(this.kinds.open);
      written.distinct = this.OPTION1(() => this.CONSUME(this.words.DISTINCT)) !== undefined;
      written.star = this.OPTION2(() => this.CONSUME(this.kinds.star)) !== undefined;
      this.OPTION3({
        GATE: () => !written.star,
        DEF: () => this.commaList("a value", () => written.operands.push(this.SUBRULE(this.expression))),
      });
      written.castTo = this.OPTION4(() => {
        this.CONSUME(this.words.AS);
        const { image, startOffset } = this.CONSUME(this.kinds.word);
        return { name: image, offset: startOffset };
      });
      this.CONSUME(this.kinds.close);
      written.filter = this.OPTION5(() => this.SUBRULE(this.filter));
      return this.ACTION(() => resolveCall(written));
    });
    return this.ACTION(() => called ?? reference(unquote(token), token.startOffset));
  });

  private readonly filter: Rule = this.RULE("filter", () => {
    this.CONSUME(this.words.FILTER);
    this.CONSUME(this.kinds.open);
    this.CONSUME(this.words.WHERE);
    const condition = this.SUBRULE(this.expression);
    this.CONSUME(this.kinds.close);
    return condition;
  });

  private readonly choice: Rule = this.RULE("choice", () => {
    const { startOffset } = this.CONSUME(this.words.CASE);
    const subject = this.OPTION(() => this.SUBRULE(this.expression));
    const operands = subject ? [subject] : [];
    const branch = () => {
      this.CONSUME(this.words.WHEN);
      operands.push(this.SUBRULE1(this.expression));
      this.CONSUME(this.words.THEN);
      operands.push(this.SUBRULE2(this.expression));
    };
    this.AT_LEAST_ONE({ DEF: branch, ERR_MSG: "WHEN" });
    const otherwise = this.OPTION1(() => {
      this.CONSUME(this.words.ELSE);
      return this.SUBRULE3(this.expression);
    });
    operands.push(otherwise ?? literal(null, startOffset));
    this.CONSUME(this.words.END);
    return this.ACTION(() => call(subject ? "CASE" : "CASE WHEN", operands, startOffset));
  });

  /** A rule may call this only once, since Chevrotain needs a distinct method for each repetition in a rule. */
  protected commaList(expected: string, item: () => void): void {
    this.AT_LEAST_ONE_SEP({ SEP: this.kinds.comma, DEF: item, ERR_MSG: expected });
  }

  #text(): Expression {
    const token = this.CONSUME(this.kinds.text);
    return this.ACTION(() => literal(unquote(token), token.startOffset));
  }

  #chain(operator: TokenType, operand: Rule): Expression {
    const operators: ChainOperator[] = [];
    const operands = [this.SUBRULE(operand)];
    this.MANY(() => {
      operators.push(this.CONSUME(operator).image.toUpperCase() as ChainOperator);
      operands.push(this.SUBRULE1(operand));
    });
    return this.ACTION(() => chain(operators, operands));
  }

  #measured(parse: () => Expression): Expression {
    const start = this.ACTION(() => this.LA(1).startOffset);
    const expression = parse();
    this.ACTION(() => {
      if (!this.extents.has(expression)) this.extents.set(expression, [start, this.LA(0).endOffset! + 1]);
    });
    return expression;
  }

  /** All recursion passes through here, which bounds the stack of the parser and of whatever walks its trees. */
  #nested(parse: () => Expression): Expression {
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

function predicate(name: string, operands: readonly Expression[], negated: boolean): Expression {
  const test = call(name, operands, operands[0]!.offset);
  return negated ? call("NOT", [test], test.offset) : test;
}
