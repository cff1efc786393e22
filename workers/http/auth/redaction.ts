import type { EdgeContext } from "../context.ts";
import { presentedToken } from "./presented-token.ts";

/** An issued token, or as much of one as a message has quoted. They all begin with the same header. */
const issuedPattern = /eyJhbGciOi[\w.-]*/g;
/** Text shorter than this may be part of a message by chance. */
const tokenCharactersMin = 8;
/** A quotation that is cut short is known by this much of the token. */
const headCharacters = 16;

/**
 * Messages quote what was sent, and a token may have been sent in the wrong place. The request's own token is sought
 * and not the admin token, or the answer would tell a guesser whether a text holds that.
 */
export function withoutTokens(context: EdgeContext, text: string): string {
  const plain = text.replace(issuedPattern, "[token]");
  const token = presentedToken(context) ?? "";
  if (token.length < tokenCharactersMin) return plain;
  const [before, ...pieces] = plain.split(token.slice(0, headCharacters));
  const rest = token.slice(headCharacters);
  return [before, ...pieces.map((piece) => piece.slice(sharedLength(piece, rest)))].join("[token]");
}

function sharedLength(left: string, right: string): number {
  let length = 0;
  while (length < left.length && left[length] === right[length]) length++;
  return length;
}
