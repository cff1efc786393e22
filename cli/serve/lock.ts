import { createHash } from "node:crypto";
import { once } from "node:events";
import { constants, openSync, realpathSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

/** Long enough for a server whose parent was killed to notice and exit. */
const waitMsMax = 3000;
const retryMs = 50;
/** The BSDs' flag to lock a file as it is opened, for which Node has no name. */
const O_EXLOCK = 0x20;

/**
 * Locks a directory until this process ends. False if another process holds the lock.
 *
 * The kernel holds the lock, so it is released however the process dies. A file with a process id in it would outlive
 * a crash, and the id might by then belong to another process.
 */
export async function lockDirectory(directory: string): Promise<boolean> {
  for (const deadline = Date.now() + waitMsMax; Date.now() < deadline; await sleep(retryMs)) {
    try {
      await claim(realpathSync.native(directory));
      return true;
    } catch (error) {
      if (!["EADDRINUSE", "EAGAIN"].includes((error as NodeJS.ErrnoException).code ?? "")) throw error;
    }
  }
  return false;
}

async function claim(directory: string): Promise<void> {
  if (process.platform !== "linux" && process.platform !== "win32") {
    openSync(join(directory, "lock"), constants.O_CREAT | constants.O_RDWR | constants.O_NONBLOCK | O_EXLOCK);
    return;
  }
  const name = `bridgenet-${createHash("sha256").update(directory).digest("hex")}`;
  const address = process.platform === "linux" ? `\0${name}` : `\\\\.\\pipe\\${name}`;
  const listener = createServer((socket) => socket.destroy());
  await once(listener.listen(address).unref(), "listening");
}
