import { mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { CommandError } from "../errors.ts";
import { interruption } from "../interruption.ts";
import { print, printJson, printStderr, warn } from "../output/terminal.ts";
import { grouped } from "../output/text.ts";
import { newToken } from "../token-file.ts";
import { requireR2 } from "./bucket.ts";
import { stage } from "./stage.ts";
import { Wrangler } from "./wrangler.ts";

const secretKey = "BRIDGENET_TOKEN";
/** Stops a weak token, meant for a local server, from becoming a public server's admin token by accident. */
const strongTokenPattern = /^[!-~]{24,}$/;

interface DeployOptions {
  name?: string;
  dryRun?: boolean;
  json?: boolean;
}

/** What became of the admin token. Only one that was made here is ever shown. */
type AdminToken = { adminToken: "kept" | "given"; token: null } | { adminToken: "made"; token: string };

export async function deploy({ name: askedName, dryRun, json }: DeployOptions): Promise<void> {
  const directory = await mkdtemp(join(tmpdir(), "bridgenet-deploy-"));
  try {
    const { name: stagedName, bucket, accountId } = await stage(directory, askedName);
    const wrangler = new Wrangler(directory, accountId, interruption);
    if (dryRun) {
      const gzippedBytes = await buildOnly(wrangler, join(directory, "out"));
      const line = `${stagedName} is ready to deploy: ${grouped(gzippedBytes)} bytes gzipped. Nothing was uploaded.`;
      return await (json ? printJson([{ name: stagedName, bucket, dryRun, gzippedBytes }]) : print([line]));
    }
    await requireR2(wrangler);
    const { name = stagedName, url } = await wrangler.deploy();
    const admin = await ensureAdminToken(wrangler, name).catch((error) => {
      if (!(error instanceof CommandError)) throw error;
      throw new CommandError(error.message, [
        `${name} is deployed${url ? ` at ${url}` : ""}, but may have no admin token. Run this command again.`,
        ...error.details,
      ]);
    });
    if (!url) warn(["It has no workers.dev address. Give it a route or a domain in Cloudflare's dashboard."]);
    await (json ? printJson([{ name, url: url ?? null, bucket, ...admin }]) : print(linesOf(name, url, bucket, admin)));
    if (admin.token) printStderr("Keep the admin token: it cannot be shown again.");
  } finally {
    await rm(directory, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** Returns the size of the Worker's code. */
async function buildOnly(wrangler: Wrangler, outDirectory: string): Promise<number> {
  await wrangler.dryRun(outDirectory);
  const modules = (await readdir(outDirectory)).filter((file) => file.endsWith(".js"));
  return gzipSync(Buffer.concat(await Promise.all(modules.map((file) => readFile(join(outDirectory, file)))))).length;
}

/** Runs after deploying, since only a Worker that exists has secrets. Without a token the Worker refuses everything. */
async function ensureAdminToken(wrangler: Wrangler, name: string): Promise<AdminToken> {
  if ((await wrangler.secretNames(name)).includes(secretKey)) return { adminToken: "kept", token: null };
  const given = process.env.BRIDGENET_TOKEN?.trim() ?? "";
  const token = strongTokenPattern.test(given) ? given : newToken();
  if (given && token !== given)
    warn(["BRIDGENET_TOKEN is not used: it needs 24 or more ASCII characters, with no space."]);
  await wrangler.putSecret(name, secretKey, token).catch((error) => {
    // The secret may be set though the reply was lost. The next run would then keep a token that nobody knows.
    if (token !== given) printStderr(`If the admin token was set all the same, it is ${token}`);
    throw error;
  });
  return token === given ? { adminToken: "given", token: null } : { adminToken: "made", token };
}

function linesOf(name: string, url: string | undefined, bucket: string, { adminToken, token }: AdminToken): string[] {
  const notes = { kept: "Its admin token is unchanged.", given: "Its admin token is now that of BRIDGENET_TOKEN." };
  return [
    url ? `${name} is deployed at ${url}` : `${name} is deployed.`,
    `Its readings are kept in the R2 bucket ${bucket}.`,
    "",
    ...(url ? [`  export BRIDGENET_URL=${url}`] : []),
    ...(adminToken === "made" ? [`  export BRIDGENET_TOKEN=${token}`] : ["", notes[adminToken]]),
  ];
}
