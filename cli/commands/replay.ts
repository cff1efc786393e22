import { type Command, InvalidArgumentError, Option } from "commander";
import { limits } from "../../core/protocol/limits.ts";
import { addConnectionOptions, addParsingOptions, checkedName, duration, wholeNumber } from "./options.ts";

export function defineReplay(program: Command): void {
  const command = program
    .command("replay")
    .description("run a query over recorded files, or play them into a stream")
    .argument("<file...>", "CSV, JSON or line protocol, gzipped or not, in any order of time; - is standard input")
    .option("--sql <query>", "the query to answer; the files stand in for its FROM")
    .option("--stream <name>", "send to this stream and leave the readings there", checkedName)
    .option("--speed <factor>", "with --stream: play live, this many times as fast, shifted to now", speed)
    .addOption(new Option("--no-dedupe", "count a reading again if an earlier file had it too").conflicts("stream"))
    .addOption(
      new Option("--max-groups <number>", `the groups that a window keeps (default: ${limits.groupsMax})`)
        .argParser(wholeNumber(1, limits.groupsMax))
        .conflicts("stream"),
    )
    .addOption(new Option("--timezone <zone>", "the zone of SQL that names none (default: UTC)").conflicts("stream"))
    .addOption(
      new Option("--max-gap <duration>", "how long a value holds at most (default: 24h)")
        .argParser(duration)
        .conflicts("stream"),
    )
    .option("--json", "print a result or a row a line")
    .addHelpText(
      "after",
      `
Without --stream, nothing is left behind; and unless a URL is set, no server need be running.
With neither --stream nor --sql, it checks the files and lists their fields.

Examples:
  bridgenet replay day/*.csv --sql "SELECT source, AVG(P1) FROM air GROUP BY source WINDOW 1h"
  bridgenet replay quakes.csv.gz --source-field net --sql "SELECT place, mag FROM q WHERE mag > 6"
  bridgenet replay lab.txt --delimiter " " --columns date,time,source,temp --time-field date+time
  bridgenet replay day/*.csv --stream air --speed 60`,
    )
    .action(async (files, options) => (await import("../replay/replay.ts")).replay(files, options));
  addParsingOptions(command);
  addConnectionOptions(command);
}

function speed(text: string): number {
  const factor = Number(text.replace(/x$/, ""));
  if (factor > 0 && Number.isFinite(factor)) return factor;
  throw new InvalidArgumentError("Give a number above 0: 1 is as recorded, 60 is an hour a minute.");
}
