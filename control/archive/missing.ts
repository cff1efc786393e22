import { readDirectory } from "../../cluster/directory/client.ts";
import { askRendezvous } from "../../cluster/failure-detection/failover-client.ts";
import { aligned, hullOf, overlap, spanHolding, type TimeSpan } from "../../core/archive/spans.ts";
import type { Tally } from "../../core/protocol/data/parcel.ts";
import { tuningOf } from "../../core/protocol/metadata/settings.ts";
import { dayMs, earliestMs, foreverMs, formatTime } from "../../core/protocol/time.ts";
import { isFenced, type Reader } from "./view.ts";

/** The times at which a stream had readings that are not stored. */
export interface Missing {
  /** Whether some of them may lie in this span. */
  touches(span: TimeSpan): boolean;
  /** What to tell a reader of this span. */
  warnings(span: TimeSpan): string[];
}

/** Asks the rendezvous what the stream has taken in, and what of that is no longer there to be read. */
export async function describeArchive(reader: Reader): Promise<{ tally: Tally; missing: Missing }> {
  const { caller, directory } = reader;
  const { tally, archive } = await askRendezvous(caller, directory, "describe", {});
  const known = directory.unarchived === undefined ? await readDirectory(caller, directory.incarnation) : directory;
  // Until the rendezvous of an upgraded stream has worked it out, any of its readings may be from before.
  const unarchived = known?.unarchived === undefined ? spanHolding(tally) : known.unarchived;
  const mayExpire = tuningOf(directory.settings).readingRetentionMs < foreverMs || archive.from !== unarchived?.to;
  const expired = archive.from !== null && mayExpire ? { from: earliestMs, to: archive.from } : null;
  // The ends of `unarchived` are the times of readings, which may lie outside a fence.
  const lacking = hullOf([unarchived && isFenced(reader) ? aligned(unarchived, dayMs) : unarchived, expired]);

  const touches = (span: TimeSpan) => lacking !== null && span.from < span.to && overlap(lacking, span);
  const causes = [expired && "have passed its readingRetention", unarchived && "came before it stored readings"];
  const warning = () =>
    `Stream ${directory.stream} has all its readings only from ${formatTime(lacking!.to)}. ` +
    `This range lacks earlier ones that ${causes.filter(Boolean).join(", or that ")}.`;
  return { tally, missing: { touches, warnings: (span) => (touches(span) ? [warning()] : []) } };
}
