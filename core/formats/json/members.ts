import { Span } from "../../batch/row.ts";
import { CLOSE_BRACE, COLON, COMMA, OPEN_BRACE, QUOTE } from "../ascii.ts";
import type { JsonScanner } from "./scanner.ts";

/**
 * Takes the object that opens next, for formats that give its keys a meaning. `takeValue` must take the key's value.
 * False if that says so or the syntax is broken; the scanner is then somewhere inside the object.
 */
export function readMembers(scanner: JsonScanner, takeValue: (key: string) => boolean): boolean {
  if (!take(scanner, OPEN_BRACE)) return false;
  if (take(scanner, CLOSE_BRACE)) return true;
  do {
    const key = readKey(scanner);
    if (key === undefined || !takeValue(key)) return false;
  } while (take(scanner, COMMA));
  return take(scanner, CLOSE_BRACE);
}

/** Takes a key and its colon. */
export function readKey(scanner: JsonScanner): string | undefined {
  const key = new Span();
  return scanner.peek() === QUOTE && scanner.readString(key) && take(scanner, COLON) ? `${key}` : undefined;
}

/** Takes the next byte if it is this one. */
export function take(scanner: JsonScanner, byte: number): boolean {
  if (scanner.peek() !== byte) return false;
  scanner.at++;
  return true;
}
