import { spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";

interface Peer {
  /** Holds all its files, and is removed when it stops. */
  directory: string;
  /** What it prints to standard error once it is serving. */
  readyText: string;
  env?: NodeJS.ProcessEnv;
}

/** Starts another system's server. It is killed when this process exits, if it has not been stopped by then. */
export async function startPeer(command: string, words: string[], { directory, readyText, env = process.env }: Peer) {
  const child = spawn(command, words, { env, stdio: ["ignore", "ignore", "pipe"] });
  const remove = () => {
    child.kill("SIGKILL");
    rmSync(directory, { recursive: true, force: true, maxRetries: 3 });
  };
  process.once("exit", remove);
  await new Promise<void>((resolve, reject) => {
    let log = "";
    child.stderr.on("data", (text) => {
      log += text;
      if (log.includes(readyText)) resolve();
    });
    child.once("close", () => reject(new Error(`${command} stopped:\n${log}`)));
  });
  return {
    pid: child.pid!,
    async stop() {
      process.off("exit", remove);
      remove();
      if (child.exitCode === null && child.signalCode === null) await once(child, "exit");
    },
  };
}
