import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import * as z from "zod";
import { CommandError } from "../errors.ts";

const deployRecord = z.object({
  type: z.literal("deploy"),
  worker_name: z.string().nullish(),
  targets: z.array(z.string()).nullish(),
});
const failureRecord = z.object({ type: z.literal("command-failed"), code: z.number() });
const secretList = z.array(z.object({ name: z.string() }));

export class WranglerError extends CommandError {
  /** The error code of Cloudflare's API, if that is what refused. */
  readonly apiCode: number | undefined;

  constructor(message: string, apiCode: number | undefined) {
    super(message);
    this.apiCode = apiCode;
  }
}

/** Runs Wrangler on the configuration in one directory, where its working files go too. It prints to standard error. */
export class Wrangler {
  readonly #directory: string;
  readonly #accountId: string | undefined;
  readonly #signal: AbortSignal;

  constructor(directory: string, accountId: string | undefined, signal: AbortSignal) {
    this.#directory = directory;
    this.#accountId = accountId;
    this.#signal = signal;
  }

  /** Bundles the Worker into `outDirectory`, without contacting Cloudflare. */
  async dryRun(outDirectory: string): Promise<void> {
    await this.#run(["deploy", "--dry-run", "--outdir", outDirectory]);
  }

  /** The list goes to the terminal, since Wrangler signs the user in only if its output does. */
  async listBuckets(): Promise<void> {
    await this.#run(["r2", "bucket", "list"]);
  }

  /** Makes the bucket if it is missing. Returns the name that was deployed, which Cloudflare's builds may override. */
  async deploy(): Promise<{ name: string | undefined; url: string | undefined }> {
    await this.#run(["deploy"]);
    const record = await this.#lastRecord(deployRecord);
    // Wrangler exits with 0 when the user answers "no" to one of its prompts, and then records no targets.
    if (!record?.targets) throw new CommandError("Wrangler ended without deploying.");
    return { name: record.worker_name ?? undefined, url: record.targets.find((url) => url.startsWith("https://")) };
  }

  /** Throws if Wrangler prints no valid list. */
  async secretNames(name: string): Promise<string[]> {
    const output = await this.#run(["secret", "list", "--name", name, "--format", "json"], { capture: true });
    // A notice, such as that of a proxy, may come first.
    const secrets = parsed(secretList, output.slice(Math.max(0, output.search(/^\[/m))));
    if (!secrets) throw new CommandError("`wrangler secret list` printed no list.");
    return secrets.map((secret) => secret.name);
  }

  /** The value goes by standard input, since other users can see a process's arguments. */
  async putSecret(name: string, key: string, value: string): Promise<void> {
    await this.#run(["secret", "put", key, "--name", name], { input: value });
  }

  get #recordsPath(): string {
    return join(this.#directory, "records.ndjson");
  }

  async #lastRecord<Value>(schema: z.ZodType<Value>): Promise<Value | undefined> {
    const lines = (await readFile(this.#recordsPath, "utf8").catch(() => "")).split("\n");
    return lines.map((line) => parsed(schema, line)).findLast(Boolean);
  }

  async #run(words: string[], { input, capture }: { input?: string; capture?: boolean } = {}): Promise<string> {
    const given = process.env.BRIDGENET_WRANGLER;
    // Not the package's `bin`, which exits with 0 when its child is killed.
    const script = given ? resolve(given) : createRequire(import.meta.url).resolve("wrangler");
    const config = join(this.#directory, "wrangler.json");
    const child = spawn(process.execPath, ["--no-warnings", script, ...words, "--config", config], {
      cwd: this.#directory,
      signal: this.#signal,
      // With the terminal as its input, Wrangler can sign the user in and ask which account to use.
      stdio: [input === undefined ? "inherit" : "pipe", capture ? "pipe" : 2, 2],
      env: {
        ...process.env,
        // Listing buckets does not read the configuration.
        ...(this.#accountId && { CLOUDFLARE_ACCOUNT_ID: this.#accountId }),
        WRANGLER_SEND_METRICS: "false",
        WRANGLER_SEND_ERROR_REPORTS: "false",
        // The banner looks for a newer version.
        WRANGLER_HIDE_BANNER: "true",
        // Keeps the account that was chosen for the later commands, which cannot ask.
        WRANGLER_CACHE_DIR: join(this.#directory, "cache"),
        WRANGLER_OUTPUT_FILE_PATH: this.#recordsPath,
      },
    });
    let output = "";
    child.stdout?.setEncoding("utf8").on("data", (text) => (output += text));
    child.stdin?.on("error", () => {}).end(input);
    const [code, killedBy] = await once(child, "close");
    if (code === 0) return output;
    const command = words.slice(0, { r2: 3, secret: 2 }[words[0]!] ?? 1).join(" ");
    const message = `\`wrangler ${command}\` failed (${killedBy ?? `code ${code}`}).`;
    throw new WranglerError(message, (await this.#lastRecord(failureRecord))?.code);
  }
}

function parsed<Value>(schema: z.ZodType<Value>, text: string): Value | undefined {
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}
