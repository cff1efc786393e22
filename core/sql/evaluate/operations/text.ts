import { limits } from "../../../protocol/limits.ts";
import { toText } from "./casts.ts";
import { operation, strict } from "./operation.ts";

const space = /\p{Zs}/u;

/** Takes off the characters that a second operand lists, or else spaces. */
export function trim(ends: "both" | "left" | "right") {
  const apply = (text: string, listed?: string) => {
    const unwanted = listed === undefined ? undefined : new Set(listed);
    const stays = (character: string) => !(unwanted ? unwanted.has(character) : space.test(character));
    const characters = [...text];
    const from = ends === "right" ? 0 : characters.findIndex(stays);
    const to = ends === "left" ? characters.length : characters.findLastIndex(stays) + 1;
    return from < 0 ? "" : characters.slice(from, to).join("");
  };
  return strict(["text", "text"], "text", apply, 1);
}

/** The length is checked first, since the result can be the product of its operands' lengths. */
export const replace = strict(["text", "text", "text"], "text", (text, sought, replacement) => {
  const pieces = sought === "" ? [text] : text.split(sought);
  const length = text.length + (pieces.length - 1) * (replacement.length - sought.length);
  return length > limits.textBytesMax ? null : pieces.join(replacement);
});

/** Parts count from 1, or from -1 at the end. One that is not there is empty. */
export const splitPart = strict(["text", "text", "number"], "text", (text, separator, position) => {
  const index = Math.trunc(position);
  const parts = separator === "" ? [...text] : text.split(separator);
  return index === 0 ? "" : (parts.at(index > 0 ? index - 1 : index) ?? "");
});

/** `||`. Unlike CONCAT, it is NULL if any operand is. */
export const join = operation([2, Infinity], "any", "text", (evaluators) => (frame) => {
  let text = "";
  for (const evaluate of evaluators) {
    const piece = toText(evaluate(frame));
    if (piece === null || text.length + piece.length > limits.textBytesMax) return null;
    text += piece;
  }
  return text;
});

/** Converts character by character and one for one: "ß" does not become "SS", nor a last "Σ" "ς". */
function caseChanger(convert: (text: string) => string): (text: string) => string {
  const convertPiece = (piece: string) => {
    const converted = convert(piece);
    return converted.length === piece.length ? converted : piece;
  };
  return (text) => text.replace(/[ -~]+|./gsu, convertPiece);
}

export const lowerCase = caseChanger((text) => text.toLowerCase());
export const upperCase = caseChanger((text) => text.toUpperCase());
