import type { Segment, Selection } from "../../core/protocol/data/archive.ts";
import type { RequestOf } from "../../core/protocol/messages/messages.ts";
import type { DroppedRepeats, Rewritten } from "../../core/protocol/messages/scanner.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import type { Caller } from "../../runtime/port.ts";
import { askScanner } from "./scanners.ts";

/**
 * Has one scanner write the readings of these segments, but for those that `without` picks, as new Parquet files. They
 * must fit in its memory together. An attempt that fails may leave files for the sweep. Throws a `Failure`.
 */
export async function rewrite(
  caller: Caller,
  directory: Directory,
  segments: Segment[],
  without?: Selection,
  fileReadings = caller.tunables.fileReadings,
): Promise<Rewritten> {
  const reply = await askScanner(caller, directory, "rewriting", (scanner, deadlineMs) =>
    caller.call("scanner", scanner, "rewrite", { segments, without, fileReadings }, deadlineMs),
  );
  return { segments: reply.segments, removed: reply.removed, spans: reply.spans };
}

/** As `rewrite`, for one segment and without the readings that it repeats. */
export function dropRepeats(
  caller: Caller,
  directory: Directory,
  request: RequestOf<"scanner", "dropRepeats">,
): Promise<DroppedRepeats> {
  return askScanner(caller, directory, "rewriting", (scanner, deadlineMs) =>
    caller.call("scanner", scanner, "dropRepeats", request, deadlineMs),
  );
}
