import {
  CLOSE_BRACE,
  CLOSE_BRACKET,
  COLON,
  COMMA,
  isLineBreak,
  LINE_FEED,
  OPEN_BRACE,
  OPEN_BRACKET,
  QUOTE,
  SPACE,
  TAB,
} from "../../core/formats/ascii.ts";
import { stringEnd } from "../../core/formats/json/brackets.ts";
import { JsonScanner } from "../../core/formats/json/scanner.ts";
import { type Cutter, nothing } from "./cutter.ts";

const arrayOpening = Uint8Array.of(OPEN_BRACKET);
const arrayClosing = Uint8Array.of(CLOSE_BRACKET);

/**
 * Cuts JSON between top-level values, or between the elements of a top-level array. It only follows brackets. The
 * decoder cannot do this job, since it treats a record that has not fully arrived as broken.
 */
export class JsonCutter implements Cutter {
  opening = nothing;
  readonly #keepsArraysWhole: boolean;

  /** A SenML pack must stay whole: its records build on earlier ones, and any two may belong to one reading. */
  constructor(keepsArraysWhole: boolean) {
    this.#keepsArraysWhole = keepsArraysWhole;
  }

  cut(bytes: Uint8Array, eager: boolean) {
    const open = [...this.opening];
    // Among objects, a line that starts with a bracket is a broken record, and must not become the start of a body.
    const holdsArrays = open.length > 0 || new JsonScanner(bytes).peek() === OPEN_BRACKET;
    let previous = open.length > 0 ? COMMA : SPACE;
    let last: { at: number; closing: Uint8Array } | undefined;

    for (let at = 0; at < bytes.length; at++) {
      const byte = bytes[at]!;
      if (eager && byte === LINE_FEED && open.length === 0 && previous !== SPACE)
        last = { at: at + 1, closing: nothing };
      if (byte <= SPACE) continue;
      if (byte === QUOTE) {
        at = stringEnd(bytes, at);
        // An unclosed string ends before its line break, which the next turn must see.
        if (isLineBreak(bytes[at]!)) at--;
      } else if (byte === CLOSE_BRACE || byte === CLOSE_BRACKET) open.pop();
      else if (byte === COMMA && holdsArrays && open.length === 1 && open[0] === OPEN_BRACKET) {
        if (!this.#keepsArraysWhole) last = { at: at + 1, closing: arrayClosing };
      } else if (byte === OPEN_BRACE || byte === OPEN_BRACKET) {
        // A line that starts where no value can stand shows that the record before it was cut short.
        if (isLineBreak(bytes[at - 1]!) && !takesValue(previous, open.at(-1))) open.length = 0;
        const startsRecord = open.length === 0 && (byte === OPEN_BRACE || holdsArrays);
        if (startsRecord && followsRecord(bytes, at, previous)) last = { at, closing: nothing };
        open.push(byte);
      }
      previous = byte;
    }
    if (last) this.opening = last.closing === arrayClosing ? arrayOpening : nothing;
    return last;
  }
}

function takesValue(previous: number, container: number | undefined): boolean {
  return previous === COLON || previous === OPEN_BRACKET || (previous === COMMA && container === OPEN_BRACKET);
}

/** An object in the middle of a line of other text is no record, and a cut before it would make it one. */
function followsRecord(bytes: Uint8Array, at: number, previous: number): boolean {
  if (previous === SPACE) return false;
  let before = at - 1;
  while (bytes[before] === SPACE || bytes[before] === TAB || bytes[before] === COMMA) before--;
  return isLineBreak(bytes[before]!) || bytes[before] === (bytes[at] === OPEN_BRACE ? CLOSE_BRACE : CLOSE_BRACKET);
}
