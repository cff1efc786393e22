import { encodeLogSegment } from "../../../core/archive/log-segment.ts";
import { hullOf, overlap, type TimeSpan } from "../../../core/archive/spans.ts";
import { sizes } from "../../../core/protocol/limits.ts";
import type { RequestOf } from "../../../core/protocol/messages/messages.ts";
import { Cache } from "../../../runtime/cache/cache.ts";
import { weigh } from "../../../runtime/cache/weight.ts";
import type { Log, PackedEntry } from "../log/log.ts";

/** One call looks at no more than this, however little of it is wanted. */
const lookedAtMax = {
  usual: { entries: 8192, bytes: 4 * sizes.messageBytes },
  background: { entries: 64, bytes: sizes.batchBytes },
};

/** The times of the accepted readings in the entries up to `through`. */
interface Stretch {
  through: number;
  span: TimeSpan | null;
}

/** Reads, for scans, the part of a leaf's log that is in no segment yet. */
export class LogReader {
  readonly #log: Log;
  readonly #start: number;
  /** By the sequence that each follows. A scan asks for the same range once for each slice of time. */
  readonly #stretches = new Cache<Stretch>();

  /** The sequences up to `start` are in no archive. */
  constructor(log: Log, start: number) {
    this.#log = log;
    this.#start = start;
  }

  /** See `readLog`. If only the start of the range has been trimmed, `through` says where that part ends. */
  read(range: Omit<RequestOf<"cell", "readLog">, "directoryVersion">): { bytes: Uint8Array | null; through: number } {
    const most = lookedAtMax[range.background ? "background" : "usual"];
    const after = Math.max(range.after, this.#start);
    const stretch = this.#knownToMiss(after, range);
    const entries: PackedEntry[] = [];
    const looked = { entries: 0, bytes: 0, keptBytes: 0 };
    const from = stretch.through;
    for (const entry of from < range.through ? this.#log.packedAfter(from) : []) {
      if (entry.after > stretch.through) return { bytes: null, through: Math.min(entry.after, range.through) };
      stretch.through = entry.through;
      stretch.span = hullOf([stretch.span, entry.span]);
      if (entry.span && overlap(entry.span, range.span)) {
        entries.push(entry);
        looked.keptBytes += entry.bytes.length;
      }
      looked.bytes += entry.bytes.length;
      const full = looked.keptBytes >= sizes.messageBytes || looked.bytes >= most.bytes;
      if (full || ++looked.entries >= most.entries || entry.through >= range.through) break;
    }
    if (stretch.through === from && from < range.through) return { bytes: null, through: range.through };
    this.#stretches.set(`${after}`, stretch, weigh(`${after}`, stretch));
    return { bytes: encodeLogSegment(entries), through: Math.min(stretch.through, range.through) };
  }

  /** As much of the log after this sequence as earlier calls show to have nothing in the range's span. */
  #knownToMiss(after: number, range: { span: TimeSpan; through: number }): Stretch {
    let missed: Stretch = { through: after, span: null };
    while (missed.through < range.through) {
      const next = this.#stretches.get(`${missed.through}`);
      if (!next || next.through === missed.through || (next.span && overlap(next.span, range.span))) break;
      missed = { through: next.through, span: hullOf([missed.span, next.span]) };
    }
    return missed;
  }
}
