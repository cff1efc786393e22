import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parse } from "smol-toml";
import { buildDashboard } from "../dashboard.ts";

const root = fileURLToPath(new URL("../../", import.meta.url));

/**
 * Fills `directory` with the dashboard and a copy of wrangler.toml that points to it, since Wrangler writes beside its
 * configuration and the package's own folder may be read-only. Returns the Worker's name.
 */
export async function stage(directory: string, name: string | undefined): Promise<string> {
  const { build: _, ...config } = parse(await readFile(join(root, "wrangler.toml"), "utf8"));
  const staged = {
    ...config,
    name: name ?? String(config.name),
    main: join(root, String(config.main)),
    assets: { ...(config.assets as object), directory: join(directory, "assets") },
    // Keeps the variables that the owner has set in Cloudflare's dashboard.
    keep_vars: true,
  };
  await buildDashboard(staged.assets.directory);
  await writeFile(join(directory, "wrangler.json"), JSON.stringify(staged));
  return staged.name;
}
