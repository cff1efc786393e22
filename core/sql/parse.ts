import { EOF, type IRecognitionException, type IToken } from "chevrotain";
import { limits } from "../protocol/limits.ts";
import { namePattern } from "../protocol/names.ts";
import { excerpt, SqlError } from "./error.ts";
import type { Expression } from "./expression.ts";
import { QueryGrammar } from "./query-grammar.ts";
import type { Clause, Statement } from "./statement.ts";
import { createVocabulary, tokenize, type Vocabulary } from "./tokens.ts";

/** WINDOW may stand anywhere among these. */
const clauseOrder: readonly Clause[] = ["WHERE", "GROUP BY", "HAVING", "ORDER BY", "LIMIT"];

/** Made on first use: analysing the grammar takes milliseconds that a Worker which parses nothing should not pay. */
let shared: { vocabulary: Vocabulary; grammar: QueryGrammar } | undefined;

export function parseStatement(sql: string): Statement {
  const statement = parse(sql, (grammar) => grammar.statement(sql));
  checkClauseOrder(statement);
  const { name, offset } = statement.from;
  if (!namePattern.test(name)) {
    const rule = "up to 64 of A-Z, a-z, 0-9, _, . and -, and starts with neither of the last two";
    throw new SqlError("sql_invalid", `"${excerpt(name)}" cannot name a stream. A name has ${rule}.`, offset);
  }
  return statement;
}

export function parseExpression(text: string): Expression {
  return parse(text, (grammar) => grammar.expression());
}

/** Where the last clause of a statement ends, before any semicolon or comment. */
export function statementEnd(sql: string): number {
  const { vocabulary } = parser();
  return tokenize(sql, vocabulary).findLast(({ tokenType }) => tokenType !== vocabulary.semicolon)!.endOffset! + 1;
}

function parser() {
  if (!shared) {
    const vocabulary = createVocabulary();
    shared = { vocabulary, grammar: new QueryGrammar(vocabulary) };
  }
  return shared;
}

function parse<Tree>(text: string, start: (grammar: QueryGrammar) => Tree): Tree {
  if (text.length > limits.sqlCharactersMax) {
    const message = `SQL has at most ${limits.sqlCharactersMax} characters; this has ${text.length}.`;
    throw new SqlError("sql_limit", message, limits.sqlCharactersMax);
  }
  const { vocabulary, grammar } = parser();
  const tokens = tokenize(text, vocabulary);
  grammar.input = tokens;
  const tree = start(grammar);
  const [failure] = grammar.errors;
  if (failure) throw explain(failure, tokens, vocabulary);
  return tree;
}

function explain({ token, message: expected }: IRecognitionException, tokens: IToken[], kinds: Vocabulary): SqlError {
  if (token.tokenType === EOF) {
    return new SqlError("sql_syntax", `Expected ${expected}, found the end.`, (tokens.at(-1)?.endOffset ?? -1) + 1);
  }
  const index = tokens.indexOf(token);
  const unsupported = findUnsupported(tokens, index);
  if (unsupported) return unsupported;

  const found =
    token.tokenType === kinds.text || token.tokenType === kinds.quotedName ? token.image : `"${token.image}"`;
  const problem =
    expected === "the end" ? `Unexpected ${excerpt(found)}.` : `Expected ${expected}, found ${excerpt(found)}.`;
  const couldBeField = expected.startsWith("a value") && /^\w/.test(token.image);
  const hint = couldBeField ? " A field of that name needs double quotes." : "";
  return new SqlError("sql_syntax", problem + hint, token.startOffset);
}

/** Recognises SQL that is right elsewhere, near the token at which parsing stopped. */
function findUnsupported(tokens: IToken[], stoppedAt: number): SqlError | undefined {
  // As far ahead as the JOIN of "AS a LEFT OUTER JOIN".
  for (let index = stoppedAt; index < Math.min(stoppedAt + 5, tokens.length); index++) {
    const word = tokens[index]!.image.toUpperCase();
    const before = tokens[index - 1]?.image.toUpperCase();
    const refuse = (message: string) => new SqlError("sql_unsupported", message, tokens[index]!.startOffset);
    if (/^(JOIN|UNION|INTERSECT|EXCEPT)$/.test(word))
      return refuse(`${word} is not supported: a query reads one stream.`);
    if (word === "SELECT" && before === "(") return refuse("Subqueries are not supported.");
    if (word === "DISTINCT" && before === "SELECT") return refuse("SELECT DISTINCT is not supported. Use GROUP BY.");
  }
  return undefined;
}

function checkClauseOrder({ clauses }: Statement): void {
  for (const [index, { name, offset }] of clauses.entries()) {
    for (const { name: earlier } of clauses.slice(0, index)) {
      if (earlier === name) throw new SqlError("sql_syntax", `A query has only one ${name}.`, offset);
      if (name !== "WINDOW" && clauseOrder.indexOf(earlier) > clauseOrder.indexOf(name)) {
        throw new SqlError("sql_syntax", `${name} must come before ${earlier}.`, offset);
      }
    }
  }
}
