import { execFileSync } from "node:child_process";
import { cpSync, existsSync, readdirSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { expect, onTestFinished, test } from "vitest";
import { blocksOf } from "../docs/markdown.ts";
import { Run } from "../support/cli.ts";
import { directoryWith, root } from "../support/fixtures.ts";
import { eventually } from "../support/server.ts";

const script = `
  import { Bridgenet } from "bridgenet/client";
  const client = new Bridgenet({ url: process.env.URL, token: process.env.TOKEN });
  for await (const message of client.subscribe({ sql: "SELECT * FROM home" })) {
    if (message.type === "subscribed") await client.send("home", { temp: 21.5 });
    else if (message.type === "readings") { console.log(message.readings[0].temp); break; }
  }`;

const typed = `
  import { Bridgenet, type Result } from "bridgenet/client";
  const client = new Bridgenet({ url: "", token: "" });
  export const latest: Result<{ mean: number }> | null = await client.queries.latest<{ mean: number }>("rooms");
  // @ts-expect-error
  await client.streams.put("home", { clock: "sundial" });
  // @ts-expect-error
  (await client.streams.get("home")).nothing;`;

async function succeed(cwd, [command, ...words], env = {}) {
  const { code, stdout, stderr } = await new Run(command, words, { cwd, env }).ended;
  expect(code, `${command} ${words.join(" ")}\n${stdout}${stderr}`).toBe(0);
  return stdout;
}

/** A repository of the working tree as it would be committed, so with nothing built. */
async function freshClone() {
  const clone = directoryWith();
  const files = await succeed(root, ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
  for (const file of files.split("\0"))
    if (file && existsSync(join(root, file))) cpSync(join(root, file), join(clone, file));
  const git = (...words) =>
    succeed(clone, ["git", "-c", "user.name=Test", "-c", "user.email=test@localhost", ...words]);
  await git("init");
  await git("add", ".");
  await git("commit", "--no-gpg-sign", "-m", "All");
  return clone;
}

async function packed(clone) {
  symlinkSync(join(root, "node_modules"), join(clone, "node_modules"));
  return join(clone, (await succeed(clone, ["npm", "pack", "--silent"])).trim());
}

/** Starts a server, and checks that its dashboard loads. */
async function serving(cwd, [command, ...words]) {
  const server = new Run(command, [...words, "--port", "0", "--json"], { cwd });
  await Promise.race([server.ended, new Promise((resolve) => server.child.stdout.once("data", resolve))]);
  expect(server.stdout, server.stderr).not.toBe("");
  const { url, token } = await eventually(() => JSON.parse(server.stdout));
  const page = await (await fetch(url)).text();
  const assets = [...page.matchAll(/(?:src|href)="([^"]+)"/g)].map(([, path]) => new URL(path, url));
  expect(assets.filter(({ pathname }) => pathname.endsWith(".js"))).not.toEqual([]);
  for (const asset of assets) expect((await fetch(asset)).status).toBe(200);
  return { URL: url, TOKEN: token };
}

async function checkTypes(home) {
  const examples = blocksOf("docs/client.md").filter(({ language }) => language === "ts");
  const known = 'declare const client: import("bridgenet/client").Bridgenet, url: string, token: string;';
  writeFileSync(join(home, "known.d.ts"), known);
  for (const { line, text } of examples) writeFileSync(join(home, `example-${line}.ts`), `${text}\nexport {};`);
  for (const [module, moduleResolution] of [
    ["nodenext", "nodenext"],
    ["preserve", "bundler"],
  ]) {
    const compilerOptions = { module, moduleResolution, target: "es2022", strict: true, noEmit: true, types: [] };
    writeFileSync(join(home, "tsconfig.json"), JSON.stringify({ compilerOptions, include: ["*.ts"] }));
    await succeed(home, [join(root, "node_modules/.bin/tsc"), "-p", "."]);
  }
}

test.each([
  ["npm pack", packed],
  ["a git URL", (clone) => `git+file://${clone}`],
])("installed from %s into an empty folder, all of it works", async (_, specifierOf) => {
  const home = directoryWith({
    "package.json": '{"type": "module"}',
    "day.csv": "source,time,temp\na,1,20\na,2,22\n",
    "script.js": script,
    "typed.ts": typed,
  });
  await succeed(home, [
    "npm",
    "install",
    "--no-audit",
    "--no-fund",
    "--prefer-offline",
    await specifierOf(await freshClone()),
  ]);
  const installed = join(home, "node_modules/bridgenet");
  execFileSync("chmod", ["-R", "a-w", installed]);
  onTestFinished(() => void execFileSync("chmod", ["-R", "u+w", installed]));
  // Root may write whatever the mode is, so the files are compared too.
  const listing = () =>
    readdirSync(installed, { recursive: true }).map((file) => [file, statSync(join(installed, file)).mtimeMs]);
  const before = listing();
  const bridgenet = join(home, "node_modules/.bin/bridgenet");

  const sql = "SELECT AVG(temp) AS mean FROM day WINDOW 1h";
  const replayed = await succeed(home, [bridgenet, "replay", "day.csv", "--json", "--sql", sql]);
  expect(JSON.parse(replayed).rows).toEqual([{ mean: 21 }]);
  expect(await succeed(home, [bridgenet, "deploy", "--dry-run"])).toContain("ready to deploy");
  expect(await succeed(home, ["node", "script.js"], await serving(home, [bridgenet, "serve"]))).toBe("21.5\n");
  await checkTypes(home);
  const browser = { bundle: true, write: false, metafile: true, format: "esm", absWorkingDir: home };
  const { metafile } = await build({ ...browser, entryPoints: ["script.js"] });
  expect(Object.keys(metafile.inputs).filter((file) => !file.includes("bridgenet/dist/client"))).toEqual(["script.js"]);
  expect(listing()).toEqual(before);
});

test("in a fresh clone, npm start installs and serves, and npm test runs", async () => {
  const clone = await freshClone();
  await serving(clone, ["npm", "start", "--silent", "--"]);
  await succeed(clone, ["npm", "test", "--", "test/core/protocol"]);
  expect(await succeed(clone, ["git", "status", "--porcelain"])).toBe("");
});
