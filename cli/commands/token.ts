import { type Command, Option } from "commander";
import { regions } from "../../core/protocol/regions.ts";
import { addConnectionOptions, checkedName, duration } from "./options.ts";

const createExamples = `
  bridgenet token create attic --write home --source attic
  bridgenet token create lobby-screen --queries rooms,floors --expires-in 30d
  bridgenet token create oslo --read fridge --history fridge --where "site = 'oslo'"`;
const listExample = "\n  bridgenet token list --json";
const revokeExample = "\n  bridgenet token revoke 5f0c2a9e41d7b83c6a1e90f2";

export function defineToken(program: Command): void {
  const token = program
    .command("token")
    .description("create, list and revoke tokens that open only what they name")
    .addHelpText("after", `\nThese need the admin token.\n\nExamples:${createExamples}${listExample}${revokeExample}`);

  const create = token
    .command("create")
    .description("print a new token; it cannot be shown again")
    .argument("[name]", "a label for the list")
    .option("--write <streams>", "may send readings to these", names)
    .option("--read <streams>", "may subscribe to these streams' readings, and run ad-hoc SQL on them", names)
    .option("--history <streams>", "may read back, export and ask about these streams' stored readings", names)
    .option("--queries <queries>", "may read these named queries' results", names)
    .option("--source <id>", "the sensor of all that it sends, whatever the body says")
    .option("--where <condition>", "it reads only what meets this condition")
    .addOption(new Option("--region <region>", "where its bearer is").choices(regions))
    .option("--expires-in <duration>", "how long it lasts (default: until it is revoked)", duration)
    .option("--json", "print the token with its id and scopes as one JSON value")
    .addHelpText(
      "after",
      `\nA scope takes names with commas between, and may be repeated.\n\nExamples:${createExamples}`,
    )
    .action(async (name, options) => (await import("../actions/tokens.ts")).createToken(name, options));

  const list = token
    .command("list")
    .description("list the tokens in force, oldest first")
    .option("--json", "print a token's id and scopes a line")
    .addHelpText("after", `\nExample:${listExample}`)
    .action(async (options) => (await import("../actions/tokens.ts")).listTokens(options));

  const revoke = token
    .command("revoke")
    .description("end a token within 30 seconds, with its open subscriptions")
    .argument("<id>", "its id, as the list shows it")
    .option("--json", "print the id as one JSON value")
    .addHelpText("after", `\nExample:${revokeExample}`)
    .action(async (id, options) => (await import("../actions/tokens.ts")).revokeToken(id, options));

  for (const command of [create, list, revoke]) addConnectionOptions(command);
}

function names(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...text.split(",").map((name) => checkedName(name.trim()))];
}
