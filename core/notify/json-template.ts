import type { AlertChange } from "../protocol/metadata/alerts.ts";
import { escapeAnyChat } from "./escape.ts";
import type { Template } from "./template.ts";
import { encodedTextOf, lineOf, textOf, viewOf } from "./wording.ts";

/**
 * Renders a webhook's template. No value can change the body's structure. A tag that is a whole JSON value, with or
 * without quotes, is data and stays exact. One among other text is likely to be shown in a chat, so it is made inert,
 * as `summary` always is. Undefined if the template fails, or its own text does not make JSON.
 */
export function renderJson(template: Template, change: AlertChange): string | undefined {
  const summary = lineOf(change, escapeAnyChat);
  const pieces: string[] = [];
  let place: "outside" | "stringStart" | "string" = "outside";
  let afterBackslash = false;
  let broken = false;
  /** If the last piece is a tag that starts a string: what to put instead, should the string end there. */
  let exact: string | undefined;

  const rendered = template.render(viewOf(change, summary), {
    literal(text) {
      if (exact !== undefined && text.startsWith('"')) pieces[pieces.length - 1] = exact;
      exact = undefined;
      for (const character of text) {
        if (character === '"' && !afterBackslash) place = place === "outside" ? "stringStart" : "outside";
        else if (place === "stringStart") place = "string";
        afterBackslash = character === "\\" && !afterBackslash;
      }
      pieces.push(text);
      return text;
    },
    value(given, encoded) {
      // The backslash would undo the escape of a quote at the value's start.
      broken ||= afterBackslash;
      const value = encoded ? encodedTextOf(given) : given;
      if (place === "outside") pieces.push(JSON.stringify(value ?? null));
      else {
        pieces.push(inString(textOf(value ?? "", encoded || value === summary ? String : escapeAnyChat)));
        exact = place === "stringStart" && typeof value === "string" ? inString(value) : undefined;
        place = "string";
      }
      // This only counts towards the limit on the output.
      return exact ?? pieces.at(-1)!;
    },
  });
  if (rendered === undefined || broken) return undefined;
  const body = pieces.join("");
  return isJson(body) ? body : undefined;
}

const inString = (text: string) => JSON.stringify(text).slice(1, -1);

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
