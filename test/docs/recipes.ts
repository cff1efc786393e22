import { blocksOf } from "./markdown.ts";

/** The SQL that the page of examples gives under this name. */
export function recipe(name) {
  return blocksOf("docs/examples.md").find(({ text }) => text.startsWith(`-- ${name}\n`)).text;
}
