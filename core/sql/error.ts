/** A mistake in a query. It unwinds the compiler, and `compile` returns it as data. */
export class SqlError extends Error {
  readonly code: SqlErrorCode;
  /** Where in the text, in UTF-16 units. */
  readonly offset: number;

  constructor(code: SqlErrorCode, message: string, offset: number) {
    super(message);
    this.code = code;
    this.offset = offset;
  }
}

export type SqlErrorCode =
  "sql_syntax" | "sql_invalid" | "sql_unknown_function" | "sql_unknown_column" | "sql_unsupported" | "sql_limit";

/** The error for SQL that parses but makes no sense. */
export function invalid(message: string, offset: number): SqlError {
  return new SqlError("sql_invalid", message, offset);
}

/** Refuses a list that is longer than `countMax`, pointing at the first item too many. */
export function checkCount(items: readonly { offset: number }[], countMax: number, message: string): void {
  const excess = items[countMax];
  if (excess) throw new SqlError("sql_limit", message, excess.offset);
}

/** Both count from 1; a column counts code points. */
export function locate(text: string, offset: number): { line: number; column: number } {
  const lines = text.slice(0, offset).split(/\r\n?|\n/);
  return { line: lines.length, column: [...lines.at(-1)!].length + 1 };
}

/** A user's text for a message, cut short if it is long. */
export function excerpt(text: string): string {
  return text.length > 80 ? `${text.slice(0, 80)}…` : text;
}
