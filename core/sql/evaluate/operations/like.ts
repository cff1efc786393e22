import { limits } from "../../../protocol/limits.ts";
import { invalid } from "../../error.ts";
import { operation } from "./operation.ts";
import { lowerCase } from "./text.ts";

const { patternCharactersMax } = limits;

type Matcher = (text: string) => boolean;

/** Operands: the text, the pattern and, optionally, the escape character as a literal. Both go through `fold` first. */
const likeAfter = (fold: (text: string) => string) =>
  operation([2, 3], "text", "boolean", ([subject, pattern], [, written, escaping]) => {
    const escapeMark = escaping?.kind === "literal" ? String(escaping.value) : undefined;
    if (escaping && [...escapeMark!].length !== 1) {
      throw invalid("ESCAPE takes one character, such as '!'.", escaping.offset);
    }
    let latest = { pattern: "", matches: matcher("", escapeMark, fold) };
    if (written?.kind === "literal" && typeof written.value === "string") {
      latest = { pattern: written.value, matches: matcher(written.value, escapeMark, fold) };
      if (!latest.matches) {
        const message = `A LIKE pattern has at most ${patternCharactersMax} characters, and cannot end in its ESCAPE character.`;
        throw invalid(message, written.offset);
      }
    }
    return (frame) => {
      const text = subject!(frame);
      const current = pattern!(frame);
      if (typeof text !== "string" || typeof current !== "string") return null;
      if (current !== latest.pattern) latest = { pattern: current, matches: matcher(current, escapeMark, fold) };
      return latest.matches?.(fold(text)) ?? null;
    };
  });

export const like = likeAfter((text) => text);
export const likeInAnyCase = likeAfter(lowerCase);

/**
 * The pieces between `%` signs have fixed lengths, so taking the earliest place for each is never wrong. Each piece
 * is a regular expression with no repetition, and so nothing backtracks.
 */
function matcher(pattern: string, escapeMark: string | undefined, fold: (text: string) => string): Matcher | undefined {
  if (pattern.length > patternCharactersMax) return undefined;
  const parsed = parsePattern(pattern, escapeMark);
  if (!parsed) return undefined;
  const pieces = [""];
  for (const { character, isWildcard } of parsed) {
    if (isWildcard && character === "%") pieces.push("");
    else pieces[pieces.length - 1] += isWildcard ? "." : `\\u{${fold(character).codePointAt(0)!.toString(16)}}`;
  }
  pieces[pieces.length - 1] += "$";
  const searches = pieces.map((source, index) => new RegExp(source, index === 0 ? "suy" : "sug"));
  return (text) => {
    let position = 0;
    for (const search of searches) {
      search.lastIndex = position;
      if (!search.test(text)) return false;
      position = search.lastIndex;
    }
    return true;
  };
}

/** The characters of a LIKE pattern, with its escapes resolved. Undefined if it ends in the escape character. */
export function parsePattern(pattern: string, escapeMark: string | undefined) {
  const parsed: { character: string; isWildcard: boolean }[] = [];
  let escaped = false;
  for (const character of pattern) {
    const isWildcard = !escaped && (character === "%" || character === "_");
    escaped = !escaped && character === escapeMark;
    if (!escaped) parsed.push({ character, isWildcard });
  }
  return escaped ? undefined : parsed;
}
