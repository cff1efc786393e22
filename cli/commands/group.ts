import type { Command } from "commander";
import type { Options } from "../api.ts";
import { addConnectionOptions, checkedName } from "./options.ts";

interface Resource {
  noun: string;
  descriptions: { list: string; show: string };
  /** Shows the one that is named, or else lists them all. */
  show(name: string | undefined, options: Options): Promise<void>;
}

/** Gives a group, such as `streams`, its `list` and `show`. Returns a function that adds a command which takes a name. */
export function startGroup(group: Command, { noun, descriptions, show }: Resource): (verb: string) => Command {
  group
    .command("list")
    .description(descriptions.list)
    .action((options) => show(undefined, options));
  group
    .command("show", { isDefault: true })
    .description(`${descriptions.show}; the default`)
    .argument("[name]", `the ${noun}'s name; with none, list them`, checkedName)
    .action(show);
  return (verb) => group.command(verb).argument("<name>", `the ${noun}'s name`, checkedName);
}

/** Gives a group's commands their examples, `--json` and the server's flags. */
export function finishGroup(group: Command, examples: Record<string, string[]>): void {
  addExamples(group, examples);
  for (const command of group.commands) addConnectionOptions(command.option("--json", "print one JSON value a line"));
}

/** The group's help shows all the examples, and a command's own help those that call it. */
export function addExamples(group: Command, examples: Record<string, string[]>): void {
  const helpOf = (lines: string[]) =>
    ["\nExamples:", ...lines.map((line) => `  bridgenet ${group.name()} ${line}`)].join("\n");
  group.addHelpText("after", helpOf(Object.values(examples).flat()));
  for (const command of group.commands) command.addHelpText("after", helpOf(examples[command.name()]!));
}
