import { randomBytes } from "node:crypto";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export const tokenPath = (dataDirectory: string) => join(dataDirectory, "token");

/** Hexadecimal, so that it needs no quoting in a shell or a URL. */
export const newToken = () => randomBytes(24).toString("hex");

export function readToken(dataDirectory: string): string | undefined {
  try {
    return readFileSync(tokenPath(dataDirectory), "utf8").trim() || undefined;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw error;
  }
}

/** The caller holds the directory's lock. */
export function ensureToken(dataDirectory: string): string {
  const kept = readToken(dataDirectory);
  if (kept) return kept;
  const token = newToken();
  // An empty file would keep its own mode.
  rmSync(tokenPath(dataDirectory), { force: true });
  writeFileSync(tokenPath(dataDirectory), `${token}\n`, { mode: 0o600, flush: true });
  return token;
}
