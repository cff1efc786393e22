import type { IToken } from "chevrotain";
import { SqlError } from "../error.ts";
import { CallGrammar, type Rule } from "./call-grammar.ts";
import { castOf } from "./calls/cast.ts";
import { onTime } from "./calls/time-calls.ts";
import { isMeantAsDuration } from "./durations.ts";
import type { Expression } from "./expression.ts";
import { intervalNode, readBareInterval, readInterval } from "./intervals.ts";
import { unquote } from "./lexer.ts";
import { call, literal, numeral, reference, signed } from "./nodes.ts";

/** Each nests the value before it, without passing through `nested`. */
const suffixesMax = 8;

/** The operands of operators: constants, fields and calls. */
export abstract class ValueGrammar extends CallGrammar {
  protected readonly factor: Rule = this.RULE("factor", () => {
    const withSign = () => {
      const { image, startOffset } = this.CONSUME(this.kinds.sign);
      const operand = this.nested(() => this.SUBRULE(this.factor));
      return this.ACTION(() => signed(image, operand, startOffset));
    };
    return this.OR({ DEF: [{ ALT: () => this.SUBRULE(this.suffixed) }, { ALT: withSign }], ERR_MSG: "a value" });
  });

  private readonly suffixed: Rule = this.RULE("suffixed", () => {
    let value = this.SUBRULE(this.primary);
    const cast = () => {
      this.CONSUME(this.kinds.cast);
      const type = this.SUBRULE(this.type);
      return this.ACTION(() => castOf(value, type, value.offset));
    };
    const zoned = () => {
      this.CONSUME(this.words.AT);
      this.CONSUME(this.words.TIME);
      this.CONSUME(this.words.ZONE);
      const zone = this.text();
      return this.ACTION(() => onTime("AT TIME ZONE", value, [], zone));
    };
    let count = 0;
    this.MANY({
      GATE: () => this.isAt("::") || this.isAt("AT", "TIME"),
      DEF: () => {
        value = this.OR([{ ALT: cast }, { ALT: zoned }]);
        if (++count > suffixesMax)
          throw new SqlError("sql_limit", `A value takes at most ${suffixesMax} casts in a row.`, value.offset);
      },
    });
    return value;
  });

  private readonly primary: Rule = this.RULE("primary", () => {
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
    const duration = () => {
      const { image, startOffset } = this.CONSUME(this.kinds.duration);
      return this.ACTION(() => intervalNode(readBareInterval(image, startOffset), startOffset));
    };
    return this.OR({
      DEF: [
        { ALT: () => this.SUBRULE(this.named) },
        { ALT: number },
        { ALT: () => this.text() },
        { ALT: () => literal(null, this.CONSUME(this.words.NULL).startOffset) },
        { ALT: () => literal(true, this.CONSUME(this.words.TRUE).startOffset) },
        { ALT: () => literal(false, this.CONSUME(this.words.FALSE).startOffset) },
        { ALT: () => this.SUBRULE(this.choice) },
        { ALT: bracketed },
        { GATE: () => isMeantAsDuration(this.LA(1).image), ALT: duration },
      ],
      ERR_MSG: "a value",
    });
  });

  /** A field, a function if a bracket follows, or a type if a constant does. */
  private readonly named: Rule = this.RULE("named", () => {
    const token = this.CONSUME(this.kinds.name);
    const interval = this.OPTION({
      GATE: () => /^interval$/i.test(token.image),
      DEF: () => this.SUBRULE(this.interval, { ARGS: [token] }),
    });
    const typed = this.OPTION1({
      GATE: () => /^(date|timestamp|timestamptz)$/i.test(token.image),
      DEF: () => {
        const text = this.text();
        return this.ACTION(() => castOf(text, { name: token.image, offset: token.startOffset }, token.startOffset));
      },
    });
    const called = this.OPTION2({
      GATE: () => !interval && !typed,
      DEF: () => this.SUBRULE(this.called, { ARGS: [token] }),
    });
    return this.ACTION(() => interval ?? typed ?? called ?? reference(unquote(token), token.startOffset));
  });

  /** What follows INTERVAL: `'5 minutes'`, `'5' MINUTE`, `5 MINUTES` or `5m`. */
  private readonly interval = this.RULE("interval", (keyword: IToken): Expression => {
    const amount = this.OR([
      { ALT: () => this.CONSUME(this.kinds.text) },
      { ALT: () => this.CONSUME(this.kinds.number) },
      { ALT: () => this.CONSUME(this.kinds.duration) },
    ]);
    const unit = this.OPTION({
      GATE: () => !/[a-z:]/i.test(amount.image),
      DEF: () => this.CONSUME(this.kinds.plainName),
    });
    return this.ACTION(() => {
      const text = unit ? `${unquote(amount)} ${unit.image}` : unquote(amount);
      return intervalNode(readInterval(text, amount.startOffset), keyword.startOffset);
    });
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

  protected text(): Expression {
    const token = this.CONSUME(this.kinds.text);
    return this.ACTION(() => literal(unquote(token), token.startOffset));
  }
}
