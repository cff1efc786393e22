import { Cell, Span } from "../../batch/row.ts";
import { CLOSE_BRACE, COLON, COMMA, OPEN_BRACE, QUOTE } from "../ascii.ts";
import { readScalar } from "./object.ts";
import type { JsonScanner } from "./scanner.ts";

/**
 * Reads the object that opens next, and calls `takeValue` for each key, which must consume the key's value. False if
 * `takeValue` returns false or the syntax is broken. The scanner is then somewhere inside the object.
 */
export function readMembers(scanner: JsonScanner, takeValue: (key: string) => boolean): boolean {
  if (!scanner.take(OPEN_BRACE)) return false;
  if (scanner.take(CLOSE_BRACE)) return true;
  do {
    const key = readKey(scanner);
    if (key === undefined || !takeValue(key)) return false;
  } while (scanner.take(COMMA));
  return scanner.take(CLOSE_BRACE);
}

/** Takes a key and its colon. */
export function readKey(scanner: JsonScanner): string | undefined {
  const key = new Span();
  return scanner.peek() === QUOTE && scanner.readString(key) && scanner.take(COLON) ? `${key}` : undefined;
}

/** Takes a string, number or word into a new cell. Undefined if none comes next. */
export function readCell(scanner: JsonScanner): Cell | undefined {
  const cell = new Cell("");
  return readScalar(scanner, scanner.peek(), cell) ? cell : undefined;
}
