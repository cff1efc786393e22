import type { IToken } from "chevrotain";
import { SqlError } from "../error.ts";

/* Recognises SQL that other systems accept and we do not, and says what to write instead. */

/** These are never aliases: read as one, RIGHT would silently turn a right join into an inner join. */
export const otherJoins = /^(LEFT|RIGHT|FULL|OUTER|NATURAL|SEMI|ANTI|ASOF|POSITIONAL)$/i;

const inSteps = "Save the inner SELECT as a query with a WINDOW, and name that query in FROM.";

export const qualifyAdvice =
  "QUALIFY is supported only as QUALIFY row_number() OVER (PARTITION BY source ORDER BY time DESC) = 1, for the first " +
  "reading of each partition. For more of each, write TOP_K(x, 3) with GROUP BY source.";

/** For `name(…) OVER (…)`. */
export function windowFunctionAdvice(name: string): string {
  const instead = /^(lag|lead)$/i.test(name)
    ? "For the steps between readings, write INCREASE(x) for a counter or DELTA(x), with GROUP BY source and a WINDOW. " +
      "In a query over a query, write LAG(column)."
    : /^(row_number|rank|dense_rank|first_value|last_value)$/i.test(name)
      ? "Write FIRST(x), LAST(x), ARG_MAX(x, y) or TOP_K(x, 3) with GROUP BY source, or ORDER BY with LIMIT."
      : "For a moving aggregate, write it with GROUP BY source and a rolling window, such as WINDOW 1h EVERY 5m.";
  return `OVER is not supported. ${instead}`;
}

const joinAdvice: Record<string, string> = {
  RIGHT: "Swap the two inputs, and write LEFT JOIN.",
  FULL: "Write a LEFT JOIN b, then UNION ALL b LEFT JOIN a WHERE a's key IS NULL.",
  ANTI: "Write LEFT JOIN, with WHERE the right input's key IS NULL.",
  ASOF: "Make a query of each stream with LAST(x) and the same WINDOW, and JOIN those.",
};

/** By the word at which parsing stopped, or which it took for an alias just before. */
const clauseAdvice: Record<string, string> = {
  QUALIFY: qualifyAdvice,
  OVER: windowFunctionAdvice(""),
  OFFSET: "OFFSET is not supported. Page by time instead: WHERE time > the last time that you have.",
  SLIMIT: "SLIMIT is not supported. Pick the series in WHERE, such as source IN ('a', 'b').",
  EXCLUDE: "EXCLUDE is not supported. List the columns that you want.",
  TIMEZONE: "Write TIME ZONE 'Europe/Oslo', as two words.",
  NOTNULL: "Write IS NOT NULL.",
  FETCH: "FETCH FIRST is not supported. Write LIMIT 10.",
  SIMILAR: "SIMILAR TO is not supported. Write LIKE or ILIKE.",
  INTERSECT: "INTERSECT is not supported. Write a JOIN … USING the columns.",
  EXCEPT: "EXCEPT is not supported. Write a LEFT JOIN, with WHERE the right input's key IS NULL.",
};

/** Forms that show in several tokens: those from the one at which parsing stopped, plus `shift`. */
const phraseAdvice: [shift: number, phrase: RegExp, advice: string][] = [
  [-1, /^= > /, "Arguments have no names. Give them by position, as in time_bucket('1 day', time, 'Europe/Oslo')."],
  [0, /^AT TIME ZONE /, "AT TIME ZONE goes after a time. For the zone of the whole query, leave out AT."],
  [-1, /^TIMESTAMP WITH(OUT)? TIME /, "Write TIMESTAMP '2026-01-31 12:00+01', or the text alone."],
  [-1, /^\* \* /, "There is no ** operator. Write POWER(x, y)."],
  [-1, /^\/ \/ /, "There is no // operator. Write TRUNC(x / y)."],
];

/** By the function in whose brackets parsing stopped. */
const argumentAdvice: Record<string, string> = {
  SUBSTRING: "Write SUBSTR(text, start, length).",
  TRIM: "Write TRIM(text, characters), LTRIM or RTRIM.",
  POSITION: "There is no POSITION. Write x LIKE '%-%', or SPLIT_PART(x, '-', 1).",
};
const orderedAggregate =
  "An aggregate takes no ORDER BY. FIRST(x) and LAST(x) go by time, and ARG_MIN(x, y) and ARG_MAX(x, y) by y.";

/** The word before the innermost bracket that is open at a token. */
function callerAt(tokens: IToken[], index: number): string | undefined {
  for (let [at, depth] = [index - 1, 0]; at > 0; at--) {
    const { image } = tokens[at]!;
    if (image === ")") depth++;
    if (image === "(" && depth-- === 0) return tokens[at - 1]!.image.toUpperCase();
  }
  return undefined;
}

/** Looks near the token at which parsing stopped. */
export function findUnsupported(tokens: IToken[], stoppedAt: number, expected: string): SqlError | undefined {
  const wordAt = (index: number) => tokens[index]?.image.toUpperCase() ?? "";
  const refuse = (index: number, message: string) =>
    new SqlError("sql_unsupported", message, tokens[index]!.startOffset);
  const word = wordAt(stoppedAt);
  if (expected === "ALL") return refuse(stoppedAt - 1, "UNION is not supported. Use UNION ALL, which keeps repeats.");
  if (word === "WITH" && expected === "SELECT")
    return refuse(stoppedAt, `WITH is not supported. ${inSteps} There, LAG(column) reads the window before.`);
  if (word !== "LEFT" && otherJoins.test(word) && [1, 2].some((ahead) => wordAt(stoppedAt + ahead) === "JOIN")) {
    const instead = joinAdvice[word] ?? "Use JOIN … USING, JOIN … ON, LEFT JOIN or CROSS JOIN.";
    return refuse(stoppedAt, `${word} JOIN is not supported. ${instead}`);
  }
  for (const index of [stoppedAt, stoppedAt - 1]) {
    const advice = clauseAdvice[wordAt(index)];
    if (advice) return refuse(index, advice);
  }
  for (const [shift, phrase, advice] of phraseAdvice) {
    const from = stoppedAt + shift;
    if (phrase.test([0, 1, 2].map((ahead) => `${wordAt(from + ahead)} `).join(""))) return refuse(from, advice);
  }
  const caller = callerAt(tokens, stoppedAt);
  if (caller && argumentAdvice[caller]) return refuse(stoppedAt, argumentAdvice[caller]);
  if (caller && word === "ORDER" && expected === '")"') return refuse(stoppedAt, orderedAggregate);
  if (word === "," && [1, 2, 3].some((back) => wordAt(stoppedAt - back - 1) === "FROM")) {
    return refuse(stoppedAt, "A comma does not join. Use JOIN … USING, JOIN … ON or CROSS JOIN.");
  }
  const subquery = [stoppedAt, stoppedAt + 1].find((index) => wordAt(index - 1) === "(" && wordAt(index) === "SELECT");
  return subquery === undefined ? undefined : refuse(subquery, `Subqueries are not supported. ${inSteps}`);
}
