import { type Command, InvalidArgumentError } from "commander";

export function defineDeploy(program: Command): void {
  program
    .command("deploy")
    .description("put bridgenet on your Cloudflare account, or bring it up to date there")
    .option("--name <name>", "the Worker's name; each name has data of its own (default: bridgenet)", workerName)
    .option("--dry-run", "only build it, which needs no account")
    .option("--json", "print the name, the URL, the bucket and any new token as one line")
    .addHelpText(
      "after",
      `
Wrangler signs you in, or reads CLOUDFLARE_API_TOKEN and CLOUDFLARE_ACCOUNT_ID. Data and the admin token are kept.
The account needs R2, and each name gets a bucket of its own.
A Worker with no admin token gets BRIDGENET_TOKEN, or else a new one that is shown once.

Examples:
  bridgenet deploy --dry-run
  bridgenet deploy --name greenhouse`,
    )
    .action(async (options) => (await import("../deploy/deploy.ts")).deploy(options));
}

function workerName(text: string): string {
  if (/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(text)) return text;
  throw new InvalidArgumentError("A Worker's name is 1 to 63 lowercase letters, digits and inner hyphens.");
}
