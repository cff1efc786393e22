import { createInterface } from "node:readline";
import type { Readable } from "node:stream";

/** Lines that workerd logs as faults, though nothing is wrong. */
const harmless = [
  // Its scheduler called an object whose alarm had moved, as after a restart. The alarm is run or scheduled anew.
  /^workerd\/io\/\S+: warning: NOSENTRY SQLite alarm (overdue|handler canceled)/,
  // It wrote to a client that had hung up.
  /^workerd\/server\/\S+: error: .*: disconnected: ::write.*: (Broken pipe|Connection reset by peer)$/,
];

/** Passes what workerd prints to this process's console, a line at a time. */
export function relayLog(stdout: Readable, stderr: Readable): void {
  createInterface(stdout).on("line", (line) => console.log(line));
  let isHarmless = false;
  createInterface(stderr).on("line", (line) => {
    // A stack belongs to the line before it.
    if (!line.startsWith("stack: ")) isHarmless = harmless.some((pattern) => pattern.test(line));
    if (!isHarmless) console.error(line);
  });
}
