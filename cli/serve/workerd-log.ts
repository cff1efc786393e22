import { createInterface } from "node:readline";
import type { Readable } from "node:stream";

/**
 * What workerd says when its scheduler calls an object whose alarm has moved since, as after a restart. It then runs the
 * alarm or schedules it anew, so nothing is amiss. A failure to schedule one is in other words, and is passed on.
 */
const movedAlarm = /^workerd\/\S+: warning: NOSENTRY SQLite alarm (overdue|handler canceled)/;

/** Passes what workerd prints to this process's console, a line at a time. */
export function relayLog(stdout: Readable, stderr: Readable): void {
  createInterface(stdout).on("line", (line) => console.log(line));
  createInterface(stderr).on("line", (line) => movedAlarm.test(line) || console.error(line));
}
