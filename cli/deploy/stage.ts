import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parse } from "smol-toml";
import { buildDashboard } from "../dashboard.ts";
import { bucketNameOf } from "./bucket.ts";

const root = fileURLToPath(new URL("../../", import.meta.url));

export interface Staged {
  name: string;
  bucket: string;
  /** The account that wrangler.toml names, if any. */
  accountId: string | undefined;
}

/**
 * Fills `directory` with the dashboard and a copy of wrangler.toml that points to it, since Wrangler writes beside its
 * configuration and the package's own folder may be read-only.
 */
export async function stage(directory: string, askedName: string | undefined): Promise<Staged> {
  const { build: _, ...config } = parse(await readFile(join(root, "wrangler.toml"), "utf8"));
  const name = askedName ?? String(config.name);
  const buckets = config.r2_buckets as { binding: string; bucket_name: string }[];
  const binding = buckets.find(({ binding }) => binding === "BUCKET")!;
  // Cloudflare's own builds deploy under the name in this variable.
  const deployedName = process.env.WRANGLER_CI_OVERRIDE_NAME || name;
  binding.bucket_name = bucketNameOf(deployedName, { name: String(config.name), bucket: binding.bucket_name });
  const staged = {
    ...config,
    name,
    main: join(root, String(config.main)),
    assets: { ...(config.assets as object), directory: join(directory, "assets") },
    // Keeps the variables that the owner has set in Cloudflare's dashboard.
    keep_vars: true,
  };
  await buildDashboard(staged.assets.directory);
  await writeFile(join(directory, "wrangler.json"), JSON.stringify(staged));
  return { name, bucket: binding.bucket_name, accountId: config.account_id as string | undefined };
}
