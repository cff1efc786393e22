import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { ObjectRole } from "../../core/protocol/messages/messages.ts";

/*
 * A database's file never shrinks, and a running workerd has it locked. So its pages in use, which are what is billed,
 * are read from its header, of which the write-ahead log may have a newer copy: https://sqlite.org/fileformat2.html
 */
const header = { pageBytes: 16, pages: 28, freePages: 36 } as const;
const log = { bytes: 32, pageBytes: 8, salt: 16 } as const;
const frame = { bytes: 24, salt: 8 } as const;

/** The bytes in all the databases of one role, whether or not any tree still lists their objects. */
export function storedBytes(dataDirectory: string, role: ObjectRole): number {
  const folder = readdirSync(dataDirectory).find((name) => name.toLowerCase().includes(`-${role}`));
  if (!folder) return 0;
  return readdirSync(join(dataDirectory, folder))
    .filter((name) => /^[0-9a-f]+\.sqlite$/.test(name))
    .reduce((bytes, name) => bytes + bytesInUse(join(dataDirectory, folder, name)), 0);
}

function bytesInUse(path: string): number {
  const page = newestFirstPage(read(`${path}-wal`)) ?? read(path);
  if (page.length === 0) return 0;
  const pages = page.readUInt32BE(header.pages) - page.readUInt32BE(header.freePages);
  // An object that has been erased leaves a file with no tables.
  return pages === 1 ? 0 : pages * page.readUInt16BE(header.pageBytes);
}

function newestFirstPage(bytes: Buffer): Buffer | undefined {
  if (bytes.length < log.bytes) return undefined;
  const step = frame.bytes + bytes.readUInt32BE(log.pageBytes);
  let page: Buffer | undefined;
  for (let at = log.bytes; at + step <= bytes.length; at += step) {
    // Frames with another salt are left over from before the last checkpoint.
    if (bytes.readBigUInt64BE(at + frame.salt) !== bytes.readBigUInt64BE(log.salt)) break;
    if (bytes.readUInt32BE(at) === 1) page = bytes.subarray(at + frame.bytes, at + step);
  }
  return page;
}

/** Returns an empty buffer if the file is missing, as the log is once its object has been closed. */
function read(path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
    return Buffer.alloc(0);
  }
}
