import type { EdgeContext } from "../context.ts";
import { presentedToken } from "./presented-token.ts";

/** Matches an issued token, or the start of one that a message quotes. All have the same JWT header. */
const issuedPattern = /eyJhbGciOi[\w.-]*/g;
/** A shorter token could occur in a message by chance, so it is not redacted. */
const tokenCharactersMin = 8;
/** A token that is quoted only in part is recognised by this many leading characters. */
const headCharacters = 16;

/**
 * Redacts tokens, since messages quote input and a token may have been sent in the wrong place. It looks for the
 * request's own token, not the admin token: otherwise a reply would show whether a guess contains the admin token.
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
