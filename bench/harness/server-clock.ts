import type { ChildProcess } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";
import { readFileSync } from "node:fs";

const msPerTick = 10;
const children: ChildProcess[] = [];

// Miniflare does not expose its child process.
subscribe("child_process", (message) => children.push((message as { process: ChildProcess }).process));

/** The process id of the workerd that was started last. */
export function serverPid(): number {
  return children.findLast(({ spawnargs }) => spawnargs.some((word) => word.startsWith("--socket-addr")))!.pid!;
}

/** Returns a function that reads a process's processor time in ms. It gives NaN except on Linux. */
export function processClock(pid: number): () => number {
  return () => {
    if (process.platform !== "linux") return Number.NaN;
    const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(" ").slice(13, 15);
    return (Number(user) + Number(system)) * msPerTick;
  };
}
