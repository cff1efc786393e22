import { access, constants, statfs } from "node:fs/promises";
import { Response } from "miniflare";

/** With less than this, SQLite cannot be sure to open one more database and its log. */
const freeBytesMin = 256 * 1024;

/** The Worker's DISK binding. It answers with SQLite's name for what is wrong with the directory, or with nothing. */
export function diskCheck(directory: string): () => Promise<Response> {
  return async () => new Response(await faultOf(directory));
}

async function faultOf(directory: string): Promise<string> {
  try {
    await access(directory, constants.W_OK);
    const { bavail, bsize, files, ffree } = await statfs(directory);
    return bavail * bsize < freeBytesMin || (files > 0 && ffree === 0) ? "SQLITE_FULL" : "";
  } catch (error) {
    return ["EROFS", "EACCES", "EPERM"].includes((error as NodeJS.ErrnoException).code ?? "") ? "SQLITE_READONLY" : "";
  }
}
