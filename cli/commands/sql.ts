import { type Command, Option } from "commander";
import { addConnectionOptions, timeHelp } from "./options.ts";

export function defineSql(program: Command): void {
  const command = program
    .command("sql")
    .description("ask one question of stored readings, or of queries' results")
    .argument("<sql>", "with a WINDOW, every window; without, aggregates over the whole range, or readings")
    .option("--from <time>", `only from then on: ${timeHelp}`)
    .option("--to <time>", "only before then")
    .addOption(new Option("--csv", "print one table as CSV").conflicts("json"))
    .option("--json", "print a result or a row a line")
    .addHelpText(
      "after",
      `
If the answer may lack readings, it says so and exits with 1.

Examples:
  bridgenet sql "SELECT source, MAX(temp) FROM fridge GROUP BY source WINDOW 1d" --from -7d
  bridgenet sql "SELECT COUNT(*), AVG(temp) FROM fridge" --csv
  bridgenet sql "SELECT temp FROM fridge ORDER BY temp DESC LIMIT 10"`,
    )
    .action(async (sql, options) => (await import("../actions/sql.ts")).askSql(sql, options));
  addConnectionOptions(command);
}
