import { fork } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import type { Endpoint } from "../endpoint.ts";
import { CommandError } from "../errors.ts";
import type { HostMessage, HostRequest } from "./host.ts";

export interface RunningServer extends Endpoint {
  /** Rejects when the server has ended, for whatever reason. */
  ended: Promise<never>;
  workerdPid: number;
  /** Returns once its port and directory are free. */
  stop(): Promise<void>;
}

/** Starts a server that stops when this process ends or `signal` aborts. `isNoise` picks log lines to leave out. */
export async function launchServer(
  request: HostRequest,
  signal: AbortSignal,
  isNoise?: (line: string) => boolean,
): Promise<RunningServer> {
  signal.throwIfAborted();
  const host = fork(new URL("start-host.js", import.meta.url), {
    execArgv: [],
    // The Worker's log goes to standard error: standard output is the command's own.
    stdio: ["ignore", isNoise ? "pipe" : 2, 2, "ipc"],
  });
  if (isNoise) createInterface(host.stdout!).on("line", (line) => isNoise(line) || process.stderr.write(`${line}\n`));
  let workerdPid = 0;
  let failure: string | undefined;

  const ready = new Promise<Endpoint>((resolve) => {
    host.on("message", (message: HostMessage) => {
      if (message.type === "spawned") workerdPid = message.workerdPid;
      else if (message.type === "failed") failure = message.message;
      else resolve({ url: message.url, token: message.token });
    });
  });
  const ended = Promise.all([once(host, "exit"), once(host, "disconnect")]).then(([[code, killedBy]]) => {
    if (killedBy && workerdPid) killOrphan(workerdPid);
    throw new CommandError(failure ?? `The server stopped unexpectedly (${killedBy ?? `code ${code}`}).`);
  });
  const stop = async () => {
    if (host.connected) host.disconnect();
    await ended.catch(() => {});
  };
  signal.addEventListener("abort", stop);
  host.send(request, () => {});
  return { ...(await Promise.race([ready, ended])), ended, workerdPid, stop };
}

function killOrphan(pid: number): void {
  try {
    process.kill(pid, "SIGKILL");
  } catch {
    // It has already exited.
  }
}
