/*
 * The process between a command and workerd. A command that gets SIGKILL cannot stop workerd, but its channel to this
 * process closes, and this process then stops workerd.
 */
import type { ChildProcess } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";
import { once } from "node:events";
import { accessSync, constants, mkdirSync } from "node:fs";
import { createServer } from "node:net";
import { CommandError, reasonOf } from "../errors.ts";
import { type LocalServer, startLocalServer } from "../local-server.ts";
import { ensureToken, newToken } from "../token-file.ts";
import { startCron } from "./cron.ts";
import { lockDirectory } from "./lock.ts";

export interface HostRequest {
  port: number;
  /** If omitted, the state is temporary. */
  dataDirectory?: string;
  /** If omitted, the token in the data directory is used, or a new one is made. */
  token?: string;
  wan?: boolean;
}

export type HostMessage =
  | { type: "spawned"; workerdPid: number }
  | { type: "ready"; url: string; token: string }
  | { type: "failed"; message: string };

const cleanupMsMax = 1000;

let server: LocalServer | undefined;
let stopCron: (() => void) | undefined;
let ending = false;

if (!process.connected) process.exit();
process.once("disconnect", () => end());
process.once("message", (request: HostRequest) => start(request).catch((error) => end(explain(error))));

// Miniflare does not expose its workerd process, and does not notice when it dies.
subscribe("child_process", (message) => {
  const child = (message as { process: ChildProcess }).process;
  child.once("spawn", () => {
    if (!child.spawnargs.some((argument) => argument.startsWith("--socket-addr"))) return;
    void sendToParent({ type: "spawned", workerdPid: child.pid! });
    child.once("exit", (code, signal) => server && end(`workerd stopped unexpectedly (${signal ?? `code ${code}`}).`));
  });
});

async function start({ port, dataDirectory, token: givenToken, wan }: HostRequest): Promise<void> {
  const token = dataDirectory === undefined ? (givenToken ?? newToken()) : await claim(dataDirectory, givenToken);
  await checkPort(port);
  server = await startLocalServer({ port, dataDirectory, token, wan });
  await sendToParent({ type: "ready", url: server.url, token });
  if (!ending) stopCron = startCron(server.miniflare);
}

/** Creates and locks the data directory. Returns the token to serve with. */
async function claim(directory: string, givenToken: string | undefined): Promise<string> {
  try {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    accessSync(directory, constants.W_OK);
    if (await lockDirectory(directory)) return givenToken ?? ensureToken(directory);
  } catch (error) {
    throw new CommandError(`Cannot keep data in ${directory}: ${reasonOf(error)}.`);
  }
  throw new CommandError(`Another server is using ${directory}. Stop it, or give this one its own --data.`);
}

/** Gives a clear message for a port that cannot be used, where workerd would print a stack trace. */
async function checkPort(port: number): Promise<void> {
  const probe = createServer((socket) => socket.destroy());
  try {
    await once(probe.listen(port, "127.0.0.1"), "listening");
  } catch (error) {
    const inUse = (error as NodeJS.ErrnoException).code === "EADDRINUSE";
    const fault = inUse ? "is in use. Stop what has it, or choose" : `cannot be used: ${reasonOf(error)}. Choose`;
    throw new CommandError(`Port ${port} ${fault} another --port.`);
  }
  await once(probe.close(), "close");
}

function explain(error: Error): string {
  return error instanceof CommandError ? error.message : `The server could not start: ${error.message}`;
}

async function end(failure?: string): Promise<void> {
  if (ending) return;
  ending = true;
  stopCron?.();
  process.exitCode = failure ? 1 : 0;
  if (failure) await sendToParent({ type: "failed", message: failure });
  // While the server is starting, it is Miniflare's own exit hook that stops workerd.
  if (!server) process.exit();
  await server.stop().catch(() => {});
  // Miniflare is still deleting its temporary files, so the process gets some time to exit by itself.
  setTimeout(() => process.exit(), cleanupMsMax).unref();
}

function sendToParent(message: HostMessage): Promise<void> {
  return new Promise((resolve) => process.send!(message, () => resolve()));
}
