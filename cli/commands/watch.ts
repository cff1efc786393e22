import type { Command } from "commander";
import { addConnectionOptions, wholeNumber } from "./options.ts";

export function defineWatch(program: Command): void {
  const command = program
    .command("watch")
    .description("print results or readings as they come")
    .argument("<sql-or-name>", "SQL, the name of a query, or that of a stream for all its readings")
    .option("--where <condition>", "only the rows of each result for which this holds")
    .option("--from <time>", "start with what is stored from this time, such as -6h or 2026-01-31")
    .option("--closed", "only closed results")
    .option("--count <number>", "stop after this many results or readings", wholeNumber(1))
    .option("--json", "print a result or a reading a line")
    .addHelpText(
      "after",
      `
Examples:
  bridgenet watch "SELECT * FROM fridge WHERE temp > -15"
  bridgenet watch "SELECT site, AVG(temp) AS mean FROM fridge GROUP BY site WINDOW 1m"
  bridgenet watch fridge --from -6h
  bridgenet watch rooms --where "site = 'oslo'" --closed --count 1 --json`,
    )
    .action(async (target, options) => (await import("../actions/watch.ts")).watch(target, options));
  addConnectionOptions(command);
}
