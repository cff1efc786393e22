import type { Mistake } from "./check.ts";

/** Together the pieces are the whole text. */
export interface Piece {
  text: string;
  kind: "comment" | "literal" | "keyword" | "call" | "plain";
  wrong: boolean;
}

const keywords =
  /^(select|from|where|as|distinct|and|or|not|null|true|false|case|when|then|else|end|group|by|window|every|having|order|asc|desc|limit|filter|is|in|between|like|join|inner|cross|using|on|union|all|left|outer|zone|fill|ilike|interval)$/i;

/** Unlike the compiler's lexer, this accepts any text, finished or not. */
const piecePattern = /--.*|\/\*[\s\S]*?(?:\*\/|$)|'(?:[^']|'')*'?|"(?:[^"]|"")*"?|[\p{L}\p{M}\p{N}_.]+|[\s\S]/gu;

export function highlight(sql: string, mistake: Mistake | undefined): Piece[] {
  const wrongAt = mistake && offsetOf(sql, mistake);
  const pieces: Piece[] = [];
  // The space gives a mistake at the very end something to mark, and a last empty line its height.
  for (const { 0: text, index } of `${sql} `.matchAll(piecePattern)) {
    const wrong = wrongAt !== undefined && index <= wrongAt && wrongAt < index + text.length;
    if (wrong && text === "\n") pieces.push({ text: " ", kind: "plain", wrong }, { text, kind: "plain", wrong: false });
    else pieces.push({ text, kind: kindOf(text, sql[index + text.length]), wrong });
  }
  return pieces;
}

/** A mistake's offset in UTF-16 units. Its column counts code points. */
export function offsetOf(sql: string, { line, column }: Mistake): number {
  const lines = sql.split("\n");
  const before = lines.slice(0, line - 1).reduce((length, text) => length + text.length + 1, 0);
  return Math.min(sql.length, before + [...(lines[line - 1] ?? "")].slice(0, column - 1).join("").length);
}

function kindOf(text: string, next: string | undefined): Piece["kind"] {
  if (/^(--|\/\*)/.test(text)) return "comment";
  if (/^['\d]/.test(text)) return "literal";
  if (keywords.test(text)) return "keyword";
  return next === "(" && /^\w/.test(text) ? "call" : "plain";
}
