import { spanHolding } from "../../../core/archive/spans.ts";
import { keyMark } from "../../../core/dedupe/marks.ts";
import type { RangeMarks } from "../../../core/protocol/data/marks.ts";
import { packTimes } from "../../../core/protocol/data/marks.ts";
import { hashText } from "../../../core/protocol/hash.ts";
import { Verdict } from "../../../core/protocol/messages/messages.ts";
import { never } from "../../../core/protocol/time.ts";
import { slotOf } from "../../../core/tree/slots.ts";
import { sourceIndexOf } from "../../../ingest/source-index.ts";
import type { LogEntry } from "../log/log.ts";

/** Clocks differ by this much without being wrong, and a takeover takes longer. */
const skewMs = 4000;
/** Past this many in one range, a source that runs ahead marks its slot. */
const aheadMax = 256;

/** Gathers the marks of a range of the log. */
export class MarksBuilder {
  readonly #slots = new Map<number, number>();
  readonly #ahead = new Map<string, RangeMarks["ahead"][number]>();
  readonly #keys = new Set<number>();
  #shared: true | undefined;
  readonly #times = { oldest: never, newest: -never };

  /** Adds the accepted and unsure rows in [from, to). */
  add({ batch, verdicts, region, key, acceptedAt, shared, settled }: LogEntry, from = 0, to = verdicts.length): this {
    if (!batch) return this;
    // Another leaf may have accepted a settled reading since the cut that it was compared with.
    this.#shared ||= shared || settled;
    const { sources, sourceOfRow } = sourceIndexOf(batch);
    const newest = new Float64Array(sources.length).fill(-never);
    this.#times.oldest = Math.min(this.#times.oldest, findNewest(batch.times, verdicts, sourceOfRow, from, to, newest));
    const firstSlot = slotOf(region, 0);
    for (let index = 0; index < sources.length; index++) {
      const time = Math.ceil(newest[index]!);
      if (time === -never) continue;
      if (time > this.#times.newest) this.#times.newest = time;
      const slot = firstSlot + sources[index]!.bucket;
      if (time > acceptedAt + skewMs && this.#markAhead(slot, sources[index]!.id, time)) continue;
      if (time > (this.#slots.get(slot) ?? -never)) this.#slots.set(slot, time);
    }
    if (key !== undefined) this.#keys.add(keyMark(key, region));
    return this;
  }

  finish(): RangeMarks {
    const span = spanHolding(this.#times);
    return {
      span,
      slots: packTimes(this.#slots),
      ahead: [...this.#ahead.values()],
      keys: [...this.#keys],
      shared: this.#shared,
    };
  }

  /** False if there is no room. */
  #markAhead(slot: number, source: string, time: number): boolean {
    const name = `${slot} ${source}`;
    const known = this.#ahead.get(name);
    if (!known && this.#ahead.size === aheadMax) return false;
    this.#ahead.set(name, [slot, hashText(source), Math.max(time, known?.[2] ?? time)]);
    return true;
  }
}

/** Raises `newest` to each source's newest time, and returns the oldest time of all. */
function findNewest(
  times: Float64Array,
  verdicts: Uint8Array,
  sourceOfRow: Uint16Array,
  from: number,
  to: number,
  newest: Float64Array,
): number {
  let oldest = never;
  for (let row = from; row < to; row++) {
    if (verdicts[row] !== Verdict.accepted && verdicts[row] !== Verdict.unsure) continue;
    const time = times[row]!;
    if (time < oldest) oldest = time;
    if (time > newest[sourceOfRow[row]!]!) newest[sourceOfRow[row]!] = time;
  }
  return oldest;
}
