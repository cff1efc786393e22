import { randomBytes } from "node:crypto";
import { open, realpath, rename, rm, stat, writeFile } from "node:fs/promises";
import { CommandError, reasonOf } from "../errors.ts";
import { showProgress } from "./terminal.ts";
import { counted } from "./text.ts";

/**
 * Writes beside `path`, and gives the file that name only once `chunks` have ended well. Until then an earlier file of
 * that name stays as it was. Returns the number of bytes.
 */
export async function writeWhole(path: string, chunks: AsyncIterable<Uint8Array>): Promise<number> {
  let bytes = 0;
  async function* counting() {
    for await (const chunk of chunks) {
      bytes += chunk.length;
      showProgress(undefined, counted(bytes, "byte"));
      yield chunk;
    }
  }
  try {
    const existing = await stat(path).catch(() => undefined);
    // A pipe or a device must not be replaced.
    if (existing && !existing.isFile()) await writeFile(path, counting());
    else await replace(existing ? await realpath(path) : path, counting(), existing?.mode);
    return bytes;
  } catch (error) {
    if (!(error as NodeJS.ErrnoException).syscall) throw error;
    throw new CommandError(`Cannot write ${path}: ${reasonOf(error)}.`);
  }
}

async function replace(path: string, chunks: AsyncIterable<Uint8Array>, mode: number | undefined): Promise<void> {
  const partialPath = `${path}.${randomBytes(4).toString("hex")}.partial`;
  const file = await open(partialPath, "wx", mode);
  try {
    await writeFile(file, chunks);
    await file.sync();
    await file.close();
    await rename(partialPath, path);
  } finally {
    await file.close();
    await rm(partialPath, { force: true });
  }
}
