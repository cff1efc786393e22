import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { root } from "../support/fixtures.ts";

export const pages = [
  "README.md",
  "CHANGELOG.md",
  "CONTRIBUTING.md",
  ...readdirSync(join(root, "docs"), { recursive: true })
    .filter((file) => file.endsWith(".md"))
    .map((file) => `docs/${file}`),
];

export const textOf = (page) => readFileSync(join(root, page), "utf8");

export function blocksOf(page) {
  const markdown = textOf(page);
  return [...markdown.matchAll(/^ *```(\w*)\n(.*?)^ *```$/gms)].map(({ 1: language, 2: text, index }) => ({
    page,
    language,
    text,
    line: markdown.slice(0, index).split("\n").length,
  }));
}

/** The same, but each command of a shell block is an example of its own. */
export function examplesOf(page) {
  return blocksOf(page).flatMap((block) =>
    block.language === "sh" ? commandsOf(block.text).map((text) => ({ ...block, text })) : block,
  );
}

/** A command goes on past the end of a line for as long as the shell finds it unfinished. */
function commandsOf(script) {
  const commands = [];
  let held = "";
  for (const line of script.split("\n")) {
    held += `${line}\n`;
    // A here-document that has not ended gets only a warning.
    if (line.endsWith("\\") || spawnSync("bash", ["-n"], { input: held }).stderr.length > 0) continue;
    if (!/^\s*(#.*\s*)?$/.test(held)) commands.push(held.trim());
    held = "";
  }
  return held === "" ? commands : [...commands, held];
}
