import { amendDirectory, type DirectoryHolder } from "../../../cluster/directory/editor.ts";
import { hullOf, type TimeSpan } from "../../../core/archive/spans.ts";
import type { Directory } from "../../../core/protocol/metadata/directory.ts";
import { never } from "../../../core/protocol/time.ts";
import type { Port } from "../../../runtime/port.ts";
import type { PumpWork } from "../../../runtime/pump.ts";

/** Keeps the directory's `unarchived` as wide as the rendezvous knows it to be, so that the leaves learn of it. */
export function unarchivedAnnouncer(port: Port, holder: DirectoryHolder, known: () => TimeSpan | null): PumpWork {
  const widened = (directory: Directory): Directory => {
    const { unarchived: listed, version } = directory;
    const unarchived = hullOf([listed, known()]);
    const same = listed !== undefined && listed?.from === unarchived?.from && listed?.to === unarchived?.to;
    return same ? directory : { ...directory, unarchived, version: version + 1, configVersion: version + 1 };
  };
  return {
    dueAt: () => (widened(holder.directory) === holder.directory ? never : 0),
    send: () => amendDirectory(port, holder, widened),
  };
}
