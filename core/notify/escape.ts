/*
 * Makes text from a reading inert in a message that people read: it stays on its line, and is no markup, mention or
 * link.
 */

const valueCharactersMax = 500;
const zeroWidthSpace = "\u200b";

/** Ends with an ellipsis if it had to be cut, and never in half a character. */
export function cut(text: string, charactersMax: number): string {
  return text.length <= charactersMax ? text : `${text.slice(0, charactersMax - 1).replace(/[\ud800-\udbff]$/, "")}…`;
}

/** Chat programs make links of `https://a`, `a.com`, `@a` and `#a` by themselves. An invisible space stops that. */
export function escapePlain(text: string): string {
  return cut(text, valueCharactersMax)
    .replace(/[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu, " ")
    .replace(/[@#]|[.:](?![\d\s\u200b])/g, `$&${zeroWidthSpace}`);
}

/** `_` inside a word formats nothing. */
const formatting = /[*~`|]|(?<![a-z\d])_|_(?![a-z\d])/gi;
const lookAlikes: Record<string, string> = { "*": "∗", _: "＿", "~": "∼", "`": "ˋ", "|": "∣" };
const entities: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;" };

/**
 * Slack has no escape for its formatting characters, so they become look-alikes.
 * An escaped `>` still makes a quotation at the start of a line.
 */
export function escapeSlack(text: string): string {
  return escapePlain(text)
    .replace(formatting, (character) => lookAlikes[character]!)
    .replace(/^\s*>/, `${zeroWidthSpace}$&`)
    .replace(/[&<>]/g, (character) => entities[character]!);
}

/** A backslash does not escape a backtick inside a template's code span, so that becomes a look-alike. */
export function escapeDiscord(text: string): string {
  return escapePlain(text)
    .replaceAll("`", lookAlikes["`"]!)
    .replace(/[\\*_~|<>[\]()#]|(?<=^\s*)-|(?<=^\s*\d+)\.(?= )/g, "\\$&");
}

const brackets: Record<string, string> = { "<": "‹", ">": "›", "[": "［", "]": "］" };

/** For a receiver that could be any chat program. They share no escape, so all their markup becomes look-alikes. */
export function escapeAnyChat(text: string): string {
  return escapePlain(text)
    .replace(formatting, (character) => lookAlikes[character]!)
    .replace(/[<>[\]]/g, (character) => brackets[character]!)
    .replace(/&(?=\w+;)/g, `&${zeroWidthSpace}`)
    .replace(/^\s*([-+]|\d+[.)]) /, `${zeroWidthSpace}$&`);
}

/** For part of a URL. It leaves only letters, digits and hyphens as they are, so it is inert in every format. */
export function percentEncode(text: string): string {
  const encodeByte = (byte: number) => `%${byte.toString(16).toUpperCase().padStart(2, "0")}`;
  return cut(text, valueCharactersMax).replace(/[^A-Za-z\d-]+/g, (run) =>
    Array.from(new TextEncoder().encode(run), encodeByte).join(""),
  );
}
