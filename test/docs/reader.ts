import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";
import { Webhook } from "standardwebhooks";
import { expect } from "vitest";
import { Run } from "../support/cli.ts";
import { directoryWith, root } from "../support/fixtures.ts";
import { eventually } from "../support/server.ts";

const csv = "source,time,temp,P1\ns7,2024-01-31 15:04:05,21.5,12\n";

/** The files that examples take for granted. */
const files = {
  ...Object.fromEntries(["monday", "today", "log"].map((name) => [`${name}.csv`, csv])),
  "tuesday.csv.gz": gzipSync(csv),
  "readings.ndjson": '{"source": "s7", "temp": 21.5}\n',
  account: '{"secrets": {}, "calls": []}',
};

/** An HTTP error fails `curl`, `npm` runs the checkout's scripts, and `tail -f` ends where the file does. */
const shell = `set -eo pipefail
curl() { command curl --silent --show-error --fail-with-body --noproxy '*' "$@"; }
npm() { command npm --prefix "$ROOT" "$@"; }
bridgenet() { node "$ROOT/cli/bridgenet.js" "$@"; }
tail() { cat "\${@: -1}"; }
`;

/** Someone who tries a page's examples in order, in a directory of their own. */
export class Reader {
  /** What stands in an example, and what to run in its place. */
  substitutes = [];
  #assignments = "";

  constructor(env) {
    this.cwd = directoryWith(files);
    mkdirSync(join(this.cwd, "day"));
    writeFileSync(join(this.cwd, "day/1.csv"), csv);
    symlinkSync(join(root, "node_modules"), join(this.cwd, "node_modules"));
    const standIn = join(root, "test/support/stand-in-wrangler.js");
    this.env = { ROOT: root, PORT: "0", ACCOUNT: join(this.cwd, "account"), BRIDGENET_WRANGLER: standIn, ...env };
  }

  /** Returns what it printed. A server is left running until the test ends, and a `watch` is stopped once it watches. */
  async command(text) {
    const command = this.#local(text.replace(/ {2,}# .*$/, ""));
    const env = command.includes("--dry-run") ? { ...this.env, BRIDGENET_WRANGLER: "" } : this.env;
    const run = new Run("bash", ["-c", shell + this.#assignments + command], { cwd: this.cwd, env });
    if (/^(export )?\w+=/.test(command)) this.#assignments += `${command}\n`;
    if (/^npm start|bridgenet serve/.test(command)) await until(run, text, () => run.stdout.includes("Ctrl-C"));
    else if (/bridgenet (-- )?watch/.test(command))
      await stop(await until(run, text, () => /Watching/.test(run.stderr)));
    else expect((await run.ended).code, `${text}\n${run.stdout}${run.stderr}`).toBe(0);
    return run.stdout;
  }

  /** One that subscribes must print something, and any other must end well. */
  async program(text) {
    const { outputFiles } = await build({
      stdin: { contents: this.#local(text), loader: "ts" },
      banner: { js: this.#globals() },
      alias: { "bridgenet/client": join(root, "client/node.ts") },
      external: ["ws", "standardwebhooks", "@influxdata/*"],
      bundle: true,
      write: false,
      format: "esm",
      platform: "node",
    });
    writeFileSync(join(this.cwd, "example.mjs"), outputFiles[0].text);
    const run = new Run(process.execPath, ["example.mjs"], { cwd: this.cwd, env: this.env });
    if (/subscribe/.test(text)) await stop(await until(run, text, () => run.stdout !== ""));
    else expect((await run.ended).code, `${text}\n${run.stderr}`).toBe(0);
  }

  /** The names that examples use without defining them. */
  #globals() {
    const [secret, body, now] = [`whsec_${btoa("a key for the example")}`, '{"type": "alert"}', new Date()];
    const headers = {
      "webhook-id": "1",
      "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
      "webhook-signature": new Webhook(secret).sign("1", now, body),
    };
    const values = { url: this.env.URL, token: this.env.TOKEN, secret, body, headers };
    return `Object.assign(globalThis, ${JSON.stringify(values)}, await import("eventsource"));`;
  }

  /** No example may lead this test off the machine. */
  #local(text) {
    const local = this.substitutes.reduce((so, [written, real]) => so.replaceAll(written, real), text);
    expect(local).not.toMatch(/https?:\/\/(?!127\.0\.0\.1:(?!8787\b))/);
    expect(local).not.toMatch(/\bwrangler\b/);
    return local;
  }
}

async function until(run, text, holds) {
  let hasEnded = false;
  run.ended.then(() => (hasEnded = true));
  await eventually(() => expect(hasEnded || holds(), text).toBe(true));
  expect(holds(), `${text}\n${run.stdout}${run.stderr}`).toBe(true);
  return run;
}

async function stop(run) {
  if (run.child.exitCode === null) run.signalGroup("SIGTERM");
  await run.ended;
}
