import { dayMs } from "./time.ts";

/** A resource of the deployment has run out, so that trying again at once cannot help. */
export interface Exhaustion {
  code: "quota_exceeded" | "storage_full" | "storage_read_only";
  message: string;
}

const storageRetryMs = 30_000;

/** Which resource has run out, if the error is one of Cloudflare's or SQLite's that says so. */
export function exhaustionIn(error: unknown): Exhaustion | undefined {
  const text = String(error);
  const quota = /Exceeded allowed ([a-z ]{1,40}?) in Durable Objects free tier/i.exec(text)?.[1];
  if (quota) {
    const message = `The free plan's daily quota of ${quota} is used up. It is renewed at 00:00 UTC, and the Workers Paid plan has none.`;
    return { code: "quota_exceeded", message };
  }
  if (text.includes("SQLITE_FULL")) return { code: "storage_full", message: "The server's storage is full." };
  if (text.includes("SQLITE_READONLY"))
    return { code: "storage_read_only", message: "The server's storage is read-only." };
  return undefined;
}

/** How long a client should wait. A daily quota is renewed at midnight UTC. */
export function retryAfterMs({ code }: Exhaustion, now: number): number {
  return code === "quota_exceeded" ? dayMs - (now % dayMs) : storageRetryMs;
}
