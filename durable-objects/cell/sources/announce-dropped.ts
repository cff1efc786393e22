import { amendDirectory, type DirectoryHolder } from "../../../cluster/directory/editor.ts";
import type { Port } from "../../../runtime/port.ts";
import type { SourcePages } from "./source-pages.ts";

/**
 * If a leaf has had no room for some records, has the directory say so, and returns whether it could. A leaf must do
 * this once it has passed its records on and before it gives up their slots, since it may then retire.
 */
export async function announceDropped(port: Port, holder: DirectoryHolder, pages: SourcePages): Promise<boolean> {
  if (!pages.overflowed || holder.directory.sourcesDropped) return true;
  return amendDirectory(port, holder, (current) =>
    current.sourcesDropped ? current : { ...current, version: current.version + 1, sourcesDropped: true },
  );
}
