import { registerHosts } from "../names.ts";
import type { Reply } from "./reply.ts";

/** A deployment has one. */
export const watchdogName = `deployment/watchdog@${registerHosts[0]}`;
/** How often the cron trigger of wrangler.toml runs. */
export const cronEveryMs = 10 * 60_000;

export interface WatchdogProtocol {
  /** Calls the objects that may have lost an alarm. Those of silence alerts are called each time, and the rest `hourly`. */
  sweep(request: { hourly: boolean }): Reply;
  /** Writes a row, to find out whether that can be done. Unless `force`d, it does so once in several minutes. */
  probe(request: { force: boolean }): Reply;
}
