import type { ChildProcess } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";
import { readFileSync } from "node:fs";

const msPerTick = 10;
const children: ChildProcess[] = [];

// Miniflare does not show its child.
subscribe("child_process", (message) => children.push((message as { process: ChildProcess }).process));

/** Reads the processor time, in ms, of the workerd that was started last. Only Linux tells; elsewhere it is NaN. */
export function serverClock(): () => number {
  const { pid } = children.findLast(({ spawnargs }) => spawnargs.some((word) => word.startsWith("--socket-addr")))!;
  return () => {
    if (process.platform !== "linux") return Number.NaN;
    const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(" ").slice(13, 15);
    return (Number(user) + Number(system)) * msPerTick;
  };
}
