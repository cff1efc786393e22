import type { AlertChange } from "../protocol/metadata/alerts.ts";
import { escapePlain } from "./escape.ts";
import type { Template } from "./template.ts";
import { lineOf, textOf, viewOf } from "./wording.ts";

/**
 * Renders a webhook's template. A tag between quotes gives escaped text, and any other gives a whole JSON value, so no
 * value can change the body's structure. Undefined if the template fails, or its own text does not make JSON.
 */
export function renderJson(template: Template, change: AlertChange): string | undefined {
  let inString = false;
  let afterBackslash = false;
  let broken = false;
  const body = template.render(viewOf(change, lineOf(change, escapePlain)), {
    literal(text) {
      for (const character of text) {
        if (character === '"' && !afterBackslash) inString = !inString;
        afterBackslash = character === "\\" && !afterBackslash;
      }
      return text;
    },
    value(value) {
      // The backslash would undo the escape of a quote at the value's start.
      broken ||= afterBackslash;
      return inString ? JSON.stringify(textOf(value ?? "", String)).slice(1, -1) : JSON.stringify(value ?? null);
    },
  });
  return body !== undefined && !broken && isJson(body) ? body : undefined;
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
