import { createHash } from "node:crypto";
import { CommandError } from "../errors.ts";
import { type Wrangler, WranglerError } from "./wrangler.ts";

/** The name of both the Worker and its bucket in the wrangler.toml that comes with the package. */
const defaultName = "bridgenet";
const bucketNameLengthMax = 63;
const r2NotEnabled = 10042;

/**
 * The bucket of the Worker called `name`, given the two names in wrangler.toml. No other Worker gets the same one. An
 * upgrade finds its files by this rule, so it must never change.
 */
export function bucketNameOf(name: string, configured: { name: string; bucket: string }): string {
  const owner = configured.bucket === defaultName ? defaultName : configured.name;
  if (name === owner) return configured.bucket;
  const whole = `${configured.bucket}-${name}`;
  if (whole.length <= bucketNameLengthMax) return whole;
  const hash = createHash("sha256").update(whole).digest("hex").slice(0, 12);
  return `${whole.slice(0, bucketNameLengthMax - hash.length - 1)}-${hash}`;
}

/** Fails unless the account can use R2. It only reads, so it goes before anything is uploaded. */
export async function requireR2(wrangler: Wrangler): Promise<void> {
  try {
    await wrangler.listBuckets();
  } catch (error) {
    if (!(error instanceof WranglerError)) throw error;
    if (error.apiCode !== r2NotEnabled) {
      throw new CommandError(error.message, [
        "Nothing was changed. If you use an API token, it needs the permission Workers R2 Storage: Edit.",
      ]);
    }
    throw new CommandError("This Cloudflare account has not enabled R2, where bridgenet keeps its readings.", [
      "Nothing was changed. Open R2 Object Storage at https://dash.cloudflare.com and enable it, then run this again.",
      "Cloudflare asks for a payment method, though the first 10 GB are free.",
    ]);
  }
}
