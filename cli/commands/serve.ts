import { type Command, Option } from "commander";
import { defaultDataDirectory, defaultPort } from "../defaults.ts";
import { wholeNumber } from "./options.ts";

export function defineServe(program: Command): void {
  program
    .command("serve")
    .description("run a server on this machine")
    .addOption(
      new Option("--port <number>", "the port on 127.0.0.1; 0 picks a free one")
        .env("PORT")
        .default(defaultPort)
        .argParser((text) => (text === "" ? defaultPort : wholeNumber(0, 65_535)(text))),
    )
    .option("--data <directory>", "where the state is kept", defaultDataDirectory)
    .option("--demo", "feed a synthetic fleet into the stream `demo`")
    .option("--wan", "delay calls between regions, and let a region be cut off")
    .option("--json", "once ready, print one line with the URL and the token")
    .addHelpText(
      "after",
      `
The admin token is BRIDGENET_TOKEN, else one that is made once and kept in the data directory.

Examples:
  bridgenet serve --demo
  bridgenet serve --wan
  BRIDGENET_TOKEN=secret bridgenet serve --port 0 --data /tmp/trial --json`,
    )
    .action(async (options) => (await import("../serve/serve.ts")).serve(options));
}
