import { registerHosts } from "../names.ts";
import type { Reply } from "./reply.ts";

/** A deployment has one watchdog. */
export const watchdogName = `deployment/watchdog@${registerHosts[0]}`;
/** How often the cron trigger of wrangler.toml runs. */
export const cronEveryMs = 10 * 60_000;

export interface WatchdogProtocol {
  /** Pings objects that may have lost an alarm: those of silence alerts every time, and the rest if `hourly`. */
  sweep(request: { hourly: boolean }): Reply;
  /** Writes a row, to test that storage is writable. Without `force`, it does so only once in several minutes. */
  probe(request: { force: boolean }): Reply;
}
