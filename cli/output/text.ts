import { formatDuration } from "../../core/protocol/time.ts";

/** Controls, line separators, and the marks that reorder the text around them. */
const harmfulPattern = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;
const shortEscapes: Record<string, string> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

/** Escapes the characters with which a sender's text could control a terminal or forge a line. */
export function escapeControls(text: string): string {
  return text.replace(
    harmfulPattern,
    (character) => shortEscapes[character] ?? `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** "1 reading", "24,520 readings". */
export function counted(count: number, noun: string): string {
  return `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function grouped(count: number): string {
  return count.toLocaleString("en-US");
}

/** "15s ago", for an ISO time. */
export function ago(time: string): string {
  return `${formatDuration(Math.max(0, Math.round((Date.now() - Date.parse(time)) / 1000) * 1000))} ago`;
}

/** Quotes text as one word of a POSIX shell. */
export function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}
