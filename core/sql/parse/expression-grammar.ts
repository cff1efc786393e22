import type { TokenType } from "chevrotain";
import type { Rule } from "./call-grammar.ts";
import type { ChainOperator, Expression } from "./expression.ts";
import { unquote } from "./lexer.ts";
import { call, chain } from "./nodes.ts";
import { inPeriod } from "./periods.ts";
import { matchOf } from "./regex.ts";
import { ValueGrammar } from "./value-grammar.ts";

const comparisonSpellings: Record<string, string> = { "!=": "<>", "==": "=" };

/** Operators, from the loosest to the tightest. */
export class ExpressionGrammar extends ValueGrammar {
  /** Where each whole expression and each operand of AND starts and ends, brackets left out. */
  protected readonly extents = new WeakMap<Expression, [start: number, end: number]>();

  readonly expression: Rule = this.RULE("expression", () =>
    this.#measured(() => this.nested(() => this.#chain(this.words.OR, this.conjunction))),
  );

  private readonly conjunction: Rule = this.RULE("conjunction", () => this.#chain(this.words.AND, this.negation));

  private readonly negation: Rule = this.RULE("negation", () => {
    const negated = () => {
      const { startOffset } = this.CONSUME(this.words.NOT);
      const operand = this.nested(() => this.SUBRULE(this.negation));
      return this.ACTION(() => call("NOT", [operand], startOffset));
    };
    return this.#measured(() =>
      this.OR({ DEF: [{ ALT: negated }, { ALT: () => this.SUBRULE(this.isTest) }], ERR_MSG: "a value" }),
    );
  });

  private readonly isTest: Rule = this.RULE("isTest", () => {
    const operands = [this.SUBRULE(this.comparison)];
    const constant = (word: "NULL" | "TRUE" | "FALSE") => ({
      ALT: () => `IS ${this.CONSUME(this.words[word]).image.toUpperCase()}`,
    });
    const distinct = () => {
      this.CONSUME(this.words.DISTINCT);
      this.CONSUME(this.words.FROM);
      operands.push(this.SUBRULE1(this.comparison));
      return "IS DISTINCT FROM";
    };
    const test = this.OPTION(() => {
      this.CONSUME(this.words.IS);
      const not = this.OPTION1(() => this.CONSUME(this.words.NOT));
      const name = this.OR({
        DEF: [constant("NULL"), constant("TRUE"), constant("FALSE"), { ALT: distinct }],
        ERR_MSG: "NULL, TRUE, FALSE or DISTINCT FROM",
      });
      return this.ACTION(() => negatedIf(not !== undefined, call(name, operands, operands[0]!.offset)));
    });
    return test ?? operands[0]!;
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
    const subject = this.SUBRULE(this.joined);
    const operands = [subject];
    const testing = (name: string) => this.ACTION(() => call(name, operands, subject.offset));
    const list = () => {
      this.CONSUME(this.kinds.open);
      this.commaList("a value", () => operands.push(this.SUBRULE(this.expression)));
      this.CONSUME(this.kinds.close);
      return testing("IN");
    };
    const period = () => {
      const text = this.CONSUME1(this.kinds.text);
      return this.ACTION(() => inPeriod(subject, unquote(text), text.startOffset));
    };
    const among = () => {
      this.CONSUME(this.words.IN);
      return this.OR1({ DEF: [{ ALT: list }, { ALT: period }], ERR_MSG: '"("' });
    };
    const between = () => {
      this.CONSUME(this.words.BETWEEN);
      operands.push(this.SUBRULE1(this.joined));
      this.CONSUME(this.words.AND);
      operands.push(this.SUBRULE2(this.joined));
      return testing("BETWEEN");
    };
    const like = () => {
      const { image } = this.OR2([
        { ALT: () => this.CONSUME(this.words.LIKE) },
        { ALT: () => this.CONSUME(this.words.ILIKE) },
      ]);
      operands.push(this.SUBRULE3(this.joined));
      this.OPTION2(() => {
        this.CONSUME(this.words.ESCAPE);
        operands.push(this.text());
      });
      return this.ACTION(() => testing(image.toUpperCase()));
    };
    const matching = () => {
      const { image } = this.CONSUME(this.kinds.match);
      const pattern = this.CONSUME2(this.kinds.text, { ERR_MSG: "a regular expression" });
      return this.ACTION(() => {
        const source = pattern.image.startsWith("/") ? pattern.image.slice(1, -1) : unquote(pattern);
        return negatedIf(image.startsWith("!"), matchOf(subject, source, image.endsWith("*"), pattern.startOffset));
      });
    };
    const test = this.OPTION({
      // Here ILIKE is a column's alias.
      GATE: () => !this.isAt("ILIKE", ",") && !this.isAt("ILIKE", "FROM"),
      DEF: () => {
        const not = this.OPTION1(() => this.CONSUME(this.words.NOT));
        const tests = [{ ALT: among }, { ALT: between }, { ALT: like }, { ALT: matching }];
        const found = this.OR({ DEF: tests, ERR_MSG: "IN, BETWEEN or LIKE" });
        return this.ACTION(() => negatedIf(not !== undefined, found));
      },
    });
    return test ?? subject;
  });

  private readonly joined: Rule = this.RULE("joined", () => {
    const operands = [this.SUBRULE(this.sum)];
    this.MANY(() => {
      this.CONSUME(this.kinds.concatenation);
      operands.push(this.SUBRULE1(this.sum));
    });
    return this.ACTION(() => (operands.length === 1 ? operands[0]! : call("||", operands, operands[0]!.offset)));
  });

  private readonly sum: Rule = this.RULE("sum", () => this.#chain(this.kinds.sign, this.product));

  private readonly product: Rule = this.RULE("product", () => this.#chain(this.kinds.product, this.factor));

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
}

function negatedIf(negated: boolean, test: Expression): Expression {
  return negated ? call("NOT", [test], test.offset) : test;
}
