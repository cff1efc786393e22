// Installs the dependencies of a checkout if they are missing or older than the lock file. Plain JavaScript with no
// imports of its own to install, since it runs first.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

const root = new URL("../", import.meta.url);
const stamp = new URL("node_modules/.bridgenet-installed", root);
const wanted = createHash("sha256")
  .update(readFileSync(new URL("package-lock.json", root)))
  .digest("hex");

if (!existsSync(stamp) || readFileSync(stamp, "utf8") !== wanted) {
  console.error("Installing dependencies…");
  // Its output goes to standard error, so that `npm run -s bridgenet -- … --json` still prints only JSON.
  const { status } = spawnSync("npm install --include=dev --no-save --no-audit --no-fund", {
    cwd: fileURLToPath(root),
    shell: true,
    stdio: ["ignore", 2, 2],
  });
  if (status !== 0) process.exit(status ?? 1);
  writeFileSync(stamp, wanted);
}
