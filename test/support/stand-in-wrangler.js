// A fake Wrangler. Its account is the JSON file named by ACCOUNT, with `secrets`, `buckets`, `calls` and a `fault`.
import { appendFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";

const { ACCOUNT, WRANGLER_OUTPUT_FILE_PATH, WRANGLER_SEND_METRICS } = process.env;
const account = JSON.parse(readFileSync(ACCOUNT, "utf8"));
const words = process.argv.slice(2);
const command = words[0] === "secret" ? words[1] : words[0];
const config = JSON.parse(readFileSync(words[words.indexOf("--config") + 1], "utf8"));
const assets = readdirSync(config.assets.directory);
account.calls.push({ command, words, config, assets, metrics: WRANGLER_SEND_METRICS, cwd: process.cwd() });

if (account.fault === `${command} fails`) process.exitCode = 1;
else if (account.fault === `${command} babbles`) console.log("Something else.");
else if (command === "r2") {
  if (account.fault === "R2 is not enabled") {
    appendFileSync(WRANGLER_OUTPUT_FILE_PATH, '{"type":"command-failed","version":1,"code":10042}\n');
    process.exitCode = 1;
  }
} else if (command === "deploy") {
  account.buckets = [...new Set([...(account.buckets ?? []), config.r2_buckets[0].bucket_name])];
  const record = { type: "deploy", worker_name: config.name, targets: [`https://${config.name}.example.workers.dev`] };
  appendFileSync(WRANGLER_OUTPUT_FILE_PATH, `{"type":"wrangler-session"}\n${JSON.stringify(record)}\n`);
  console.log("Uploaded.");
} else if (command === "list") {
  const secrets = Object.keys(account.secrets).map((name) => ({ name, type: "secret_text" }));
  console.log(`A notice.\n${JSON.stringify(secrets, null, 2)}`);
} else {
  account.secrets[words[2]] = readFileSync(0, "utf8");
  if (account.fault === "put goes unanswered") process.exitCode = 1;
}
writeFileSync(ACCOUNT, JSON.stringify(account));
