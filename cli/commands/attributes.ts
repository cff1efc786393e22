import { type Command, Option } from "commander";
import { finishGroup } from "./group.ts";
import { addConnectionOptions, checkedName, delimiter, encoding, streamCommand, timeHelp } from "./options.ts";

export function defineAttributes(program: Command): void {
  const actions = () => import("../actions/attributes.ts");
  const attributes = program
    .command("attributes")
    .description("give sensors fields that they do not send, such as a site");
  attributes
    .command("list", { isDefault: true })
    .description("print each source's attributes; the default")
    .argument("<stream>", "the stream's name", checkedName)
    .option("--at <time>", `as they were then: ${timeHelp}`)
    .action(async (stream, options) => (await actions()).listAttributes(stream, options));
  attributes
    .command("set")
    .description("set them from a table with a source column; an empty cell or null removes one")
    .argument("<stream>", "created if it does not exist", checkedName)
    .argument("[input...]", "files, JSON, or one source's key=value pairs; - or none is standard input")
    .option("--from <time>", `when the values begin to hold (default: now): ${timeHelp}`)
    .option("--source-field <field>", "the column that names the sensor")
    .option("--columns <a,b,…>", "the columns of CSV that has no header", (names) => names.split(","))
    .option("--delimiter <character>", "what separates CSV cells; \\t is a tab", delimiter)
    .addOption(new Option("--decimal <mark>", "the decimal mark of CSV").choices([".", ","]))
    .option("--encoding <label>", "the text encoding of the input (default: the stream's, or UTF-8)", encoding)
    .action(async (stream, inputs, options) => (await actions()).setAttributes(stream, inputs, options));
  finishGroup(attributes, {
    list: ["fridge"],
    set: [
      "set fridge sensors.csv",
      "set fridge source=f1 site=oslo --from 2026-01-01",
      "set fridge source=f1 site=null",
    ],
  });
}

export function defineState(program: Command): void {
  const command = streamCommand(program, "state")
    .description("show what each sensor says now: the newest value of each field, and its attributes")
    .option("--where <condition>", "only the sensors for whose values this holds")
    .option("--from <time>", `leave out older values: ${timeHelp}`)
    .option("--json", "print a source a line")
    .addHelpText("after", `\nExamples:\n  bridgenet state fridge\n  bridgenet state fridge --where "temp > -15"`)
    .action(async (stream, options) => (await import("../actions/attributes.ts")).showState(stream, options));
  addConnectionOptions(command);
}
