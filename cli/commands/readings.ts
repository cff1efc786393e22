import { type Command, InvalidArgumentError, Option } from "commander";
import { addExamples } from "./group.ts";
import { addConnectionOptions, checkedName, timeHelp, wholeNumber } from "./options.ts";

const examples = {
  list: ["fridge --from -1h --source f1", "fridge --order desc --limit 10"],
  export: ["export fridge --output fridge.parquet", `export fridge --from -1d --where "temp > -15" --format ndjson`],
  delete: [`delete fridge --where "temp = 85" --dry-run`, "delete fridge --source f9"],
};

export function defineReadings(program: Command): void {
  const actions = () => import("../actions/readings.ts");
  const readings = program.command("readings").description("list, export and delete stored readings");
  const selecting = (verb: string) =>
    readings
      .command(verb, { isDefault: verb === "list" })
      .argument("<stream>", "the stream's name", checkedName)
      .option("--from <time>", `only from then on: ${timeHelp}`, once)
      .option("--to <time>", "only before then", once)
      .option("--source <id>", "only this sensor's; may be repeated", sources)
      .option("--where <condition>", "only those for which this holds", once);
  const reading = (verb: string) =>
    selecting(verb)
      .option("--fields <a,b,…>", "only these fields, besides source and time", (names) => names.split(","))
      .addOption(new Option("--order <order>", "desc is newest first").choices(["asc", "desc"]));

  reading("list")
    .description("print readings by time and then source; the default")
    .option("--limit <number>", "stop after this many", wholeNumber(1))
    .option("--json", "print a reading a line")
    .action(async (stream, options) => (await actions()).listReadings(stream, options));
  reading("export")
    .description("write readings as CSV, NDJSON or Parquet")
    .option("--output <file>", "it appears only once it is whole (default: standard output)")
    .addOption(
      new Option("--format <format>", "default: by the file's extension, else csv").choices([
        "csv",
        "ndjson",
        "parquet",
      ]),
    )
    .action(async (stream, options) => (await actions()).exportReadings(stream, options));
  selecting("delete")
    .description("delete the readings that meet all the flags given, and revise their windows")
    .option("--dry-run", "only count them")
    .option("--json", "print the count as one JSON value")
    .action(async (stream, options) => (await actions()).deleteReadings(stream, options));

  addExamples(readings, examples);
  for (const command of readings.commands) addConnectionOptions(command);
}

/** An unset shell variable must not widen what is deleted. */
function notEmpty(text: string): string {
  if (text.trim() !== "") return text;
  throw new InvalidArgumentError("It is empty.");
}

/** Nor must a flag that silently replaces an earlier one. */
function once(text: string, earlier: string | undefined): string {
  if (earlier === undefined) return notEmpty(text);
  throw new InvalidArgumentError("The flag is given twice.");
}

function sources(id: string, earlier: string[] = []): string[] {
  return [...earlier, notEmpty(id)];
}
