import type { IToken } from "chevrotain";
import { SqlError } from "../error.ts";
import { fromQuestUnits } from "./calls/time-calls.ts";
import { isTime } from "./calls/written-call.ts";
import { readDuration } from "./durations.ts";
import { FromGrammar } from "./from-grammar.ts";
import { unquote } from "./lexer.ts";
import { reference } from "./nodes.ts";
import type { FirstPer, Name, Ordering, Sampling } from "./statement.ts";
import { qualifyAdvice } from "./unsupported.ts";
import { readZone } from "./zone-name.ts";

/** Clauses of other systems. `rewrite` turns them into ours. */
export class ForeignGrammar extends FromGrammar {
  /** QuestDB's `SAMPLE BY 1h [FROM a] [TO b]`. */
  protected readonly sampleBy = this.RULE("sampleBy", (): Sampling => {
    this.CONSUME(this.words.SAMPLE);
    this.CONSUME(this.words.BY);
    const { image, startOffset } = this.CONSUME(this.kinds.duration);
    const from = this.OPTION(() => {
      this.CONSUME(this.words.FROM);
      return this.SUBRULE(this.expression);
    });
    const to = this.OPTION1(() => {
      this.CONSUME(this.words.TO);
      return this.SUBRULE1(this.expression);
    });
    return this.ACTION(() => ({ length: readDuration(fromQuestUnits(image), startOffset), from, to }));
  });

  /** QuestDB's `ALIGN TO CALENDAR [TIME ZONE 'x']`. That zone is the windows' alone. */
  protected readonly alignTo = this.RULE("alignTo", (): Name | undefined => {
    this.CONSUME(this.words.ALIGN);
    this.CONSUME(this.words.TO);
    this.#refuseAt(
      ["FIRST"],
      "Windows are aligned to the calendar. To start them elsewhere, write SAMPLE BY 1h FROM 'a time'.",
    );
    this.CONSUME(this.words.CALENDAR);
    const zone = this.OPTION(() => this.SUBRULE(this.timeZone));
    this.#refuseAt(
      ["WITH"],
      "WITH OFFSET is not supported. Write SAMPLE BY 1d FROM 'a time', or GROUP BY time(1d, 6h).",
    );
    return zone;
  });

  protected readonly timeZone = this.RULE("timeZone", (): Name => {
    this.CONSUME(this.words.TIME);
    this.CONSUME(this.words.ZONE);
    return this.#zone();
  });

  /** InfluxQL's `tz('x')`. */
  protected readonly tz = this.RULE("tz", (): Name => {
    this.CONSUME(this.words.TZ);
    this.CONSUME(this.kinds.open);
    const zone = this.#zone();
    this.CONSUME(this.kinds.close);
    return zone;
  });

  /** QuestDB's `LATEST ON time PARTITION BY keys`. */
  protected readonly latestOn = this.RULE("latestOn", (): FirstPer => {
    const offset = this.CONSUME(this.words.LATEST).startOffset;
    this.CONSUME(this.words.ON);
    const column = this.CONSUME(this.kinds.name);
    const keys = this.SUBRULE(this.partitionBy);
    return this.ACTION(() => ({ form: "LATEST ON", keys, orderBy: [newestFirst(column)], offset }));
  });

  /** DuckDB's `QUALIFY row_number() OVER (PARTITION BY keys ORDER BY …) = 1`. */
  protected readonly qualify = this.RULE("qualify", (): FirstPer => {
    const offset = this.CONSUME(this.words.QUALIFY).startOffset;
    const expect = (...images: string[]) =>
      this.ACTION(() => {
        if (!this.isAt(...images)) throw new SqlError("sql_unsupported", qualifyAdvice, offset);
      });
    expect("ROW_NUMBER", "(", ")", "OVER", "(", "PARTITION");
    this.CONSUME(this.kinds.name);
    this.CONSUME(this.kinds.open);
    this.CONSUME(this.kinds.close);
    this.CONSUME1(this.kinds.name);
    this.CONSUME1(this.kinds.open);
    const keys = this.SUBRULE(this.partitionBy);
    const orderBy = this.SUBRULE(this.orderBy);
    expect(")", "=", "1");
    this.CONSUME1(this.kinds.close);
    this.CONSUME(this.kinds.comparison);
    this.CONSUME(this.kinds.number);
    return { form: "QUALIFY", keys, orderBy, offset };
  });

  #zone(): Name {
    const zone = this.CONSUME(this.kinds.text, { ERR_MSG: "a zone in quotes, such as 'Europe/Oslo'" });
    return this.ACTION(() => ({ name: readZone(unquote(zone), zone.startOffset), offset: zone.startOffset }));
  }

  #refuseAt(images: string[], advice: string): void {
    this.ACTION(() => {
      if (this.isAt(...images)) throw new SqlError("sql_unsupported", advice, this.LA(1).startOffset);
    });
  }
}

function newestFirst(column: IToken): Ordering {
  const expression = reference(unquote(column), column.startOffset);
  if (isTime(expression)) return { expression, descending: true, nullsFirst: false };
  throw new SqlError("sql_invalid", "A reading's time is called time. Write LATEST ON time.", column.startOffset);
}
