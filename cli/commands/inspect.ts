import type { Command } from "commander";
import { addConnectionOptions, duration, streamCommand } from "./options.ts";

export function defineTree(program: Command): void {
  const command = streamCommand(program, "tree")
    .description("show a stream's cells, their load, and why they split and merged")
    .option("--abandon <cell>", "give up a deposed leaf that will not come back, with the readings that only it holds")
    .option("--dry-run", "with --abandon, only say what would be lost")
    .option("--json", "print the tree as one JSON value")
    .addHelpText("after", "\nExamples:\n  bridgenet tree fridge\n  bridgenet tree fridge --abandon cell-1 --dry-run")
    .action(async (stream, options) => (await import("../actions/tree.ts")).showTree(stream, options));
  addConnectionOptions(command);
}

export function defineSources(program: Command): void {
  const command = streamCommand(program, "sources")
    .description("list a stream's sensors, when each was last heard, and its last problem")
    .argument("[id]", "only this source, with its last reading")
    .option("--silent <duration>", "only those with no accepted reading for this long", duration)
    .option("--forget", "forget the source that is named; its readings still count")
    .option("--json", "print a source a line")
    .addHelpText(
      "after",
      `
Examples:
  bridgenet sources fridge --silent 15m
  bridgenet sources fridge f7 --forget`,
    )
    .action(async (stream, id, options) => (await import("../actions/sources.ts")).showSources(stream, id, options));
  addConnectionOptions(command);
}
